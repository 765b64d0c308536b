//! The crate's public names and signatures are those recorded in `api/rust.txt`.
//!
//! After a change that is meant, record it with `UPDATE=1 cargo test --test project`.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Fields, ImplItem, Item, ItemImpl, Type, Visibility};

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

fn is_hidden(attribute: &Attribute) -> bool {
    attribute.path().is_ident("doc")
        && attribute.parse_args::<syn::Ident>().is_ok_and(|word| word == "hidden")
}

/// Leaves only what a caller can depend on.
struct Outline;

impl VisitMut for Outline {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|attribute| {
            ["derive", "non_exhaustive"].iter().any(|name| attribute.path().is_ident(name))
        });
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        block.stmts.clear();
    }

    fn visit_item_struct_mut(&mut self, item: &mut syn::ItemStruct) {
        let public = item.fields.iter().filter(|field| is_public(&field.vis)).cloned().collect();
        match &mut item.fields {
            Fields::Named(fields) => fields.named = public,
            Fields::Unnamed(fields) => fields.unnamed = public,
            Fields::Unit => {}
        }
        visit_mut::visit_item_struct_mut(self, item);
    }

    fn visit_item_impl_mut(&mut self, item: &mut ItemImpl) {
        item.items.retain(|member| matches!(member, ImplItem::Fn(method) if is_public(&method.vis)));
        visit_mut::visit_item_impl_mut(self, item);
    }
}

/// The name of a public definition, or of the type that an `impl` is for.
fn subject(item: &Item) -> Option<String> {
    let name = match item {
        Item::Struct(item) if is_public(&item.vis) => &item.ident,
        Item::Enum(item) if is_public(&item.vis) => &item.ident,
        Item::Trait(item) if is_public(&item.vis) => &item.ident,
        Item::Type(item) if is_public(&item.vis) => &item.ident,
        Item::Const(item) if is_public(&item.vis) => &item.ident,
        Item::Fn(item) if is_public(&item.vis) => &item.sig.ident,
        Item::Impl(ItemImpl { self_ty, .. }) => match &**self_ty {
            Type::Path(path) => &path.path.segments.last()?.ident,
            _ => return None,
        },
        _ => return None,
    };
    Some(name.to_string())
}

fn items_of(file: &Path) -> Vec<Item> {
    let mut parsed = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap();
    parsed.items.retain(|item| !matches!(item, Item::Impl(block) if block.attrs.iter().any(is_hidden)));
    Outline.visit_file_mut(&mut parsed);
    parsed.items
}

fn print(item: Item) -> String {
    let mut file = syn::parse_file("").unwrap();
    file.items.push(item);
    prettyplease::unparse(&file)
}

#[test]
fn the_public_api_is_as_recorded() {
    let mut exports = String::new();
    for file in ["src/lib.rs", "src/model/journal/mod.rs"] {
        let uses = items_of(file.as_ref()).into_iter();
        exports.extend(["// ", file, "\n"]);
        exports
            .extend(uses.filter(|item| matches!(item, Item::Use(item) if is_public(&item.vis))).map(print));
    }
    let is_exported =
        |name: &String| exports.split(|letter: char| !letter.is_alphanumeric()).any(|word| word == name);

    let mut by_subject = BTreeMap::<String, Vec<String>>::new();
    let files = walkdir::WalkDir::new("src").into_iter().map(|file| file.unwrap().path().to_owned());
    for file in files.filter(|file| file.extension() == Some("rs".as_ref()) && !file.starts_with("src/node"))
    {
        for item in items_of(&file) {
            let is_empty =
                matches!(&item, Item::Impl(block) if block.trait_.is_none() && block.items.is_empty());
            if let Some(name) = subject(&item).filter(|name| is_exported(name) && !is_empty) {
                by_subject.entry(name).or_default().push(print(item));
            }
        }
    }
    let mut record = exports.clone();
    for mut items in by_subject.into_values() {
        items.sort_by_key(|text| (text.starts_with("impl"), text.clone()));
        record.extend(["\n", &items.concat()]);
    }

    if env::var_os("UPDATE").is_some() {
        fs::write("api/rust.txt", &record).unwrap();
    }
    let recorded = fs::read_to_string("api/rust.txt").unwrap();
    let first_change = record.lines().zip(recorded.lines()).find(|(now, then)| now != then);
    assert!(record == recorded, "the API differs from api/rust.txt, first at {first_change:?}");
}
