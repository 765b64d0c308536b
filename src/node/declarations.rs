//! Writes the TypeScript for the types that cross as JSON.

use std::collections::BTreeMap;

use serde::Deserialize;
use ts_rs::{Config, TS, TypeVisitor};

use crate::base::{Json, Text};

pub struct Declarations {
    config: Config,
    by_name: BTreeMap<String, String>,
}

impl Default for Declarations {
    fn default() -> Self {
        Self { config: Config::new().with_large_int("number"), by_name: BTreeMap::new() }
    }
}

impl Declarations {
    /// Declares `T` and the types in it, and returns how TypeScript refers to it.
    pub fn add<T: TS + 'static + ?Sized>(&mut self) -> String {
        let is_named = T::output_path().is_some();
        if !is_named || self.by_name.insert(T::ident(&self.config), T::decl(&self.config)).is_none() {
            T::visit_generics(self);
            T::visit_dependencies(self);
        }
        T::name(&self.config)
    }

    /// Declares an interface that gives the type of each call's answer, under the name that the call has in JSON.
    pub fn add_answers(&mut self, name: &str, answers: &[(&str, String)]) {
        let member = |(call, answer): &(&str, String)| {
            format!("{}{}: {answer};", call[..1].to_lowercase(), &call[1..])
        };
        let members: Vec<String> = answers.iter().map(member).collect();
        self.by_name.insert(name.to_owned(), format!("interface {name} {{\n{}\n}}", members.join("\n")));
    }

    pub fn finish(self) -> String {
        self.by_name
            .into_values()
            .map(|declaration| format!("export {declaration}"))
            .collect::<Vec<_>>()
            .join("\n\n")
    }
}

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        self.add::<T>();
    }
}

/// Options of which JavaScript may leave any out, because each has a default.
#[derive(Deserialize)]
pub struct Partial<T>(pub T);

impl<T: TS + 'static> TS for Partial<T> {
    type WithoutGenerics = Self;
    type OptionInnerType = Self;

    fn name(config: &Config) -> String {
        format!("Partial<{}>", T::name(config))
    }

    fn inline(config: &Config) -> String {
        Self::name(config)
    }

    fn visit_generics(visitor: &mut impl TypeVisitor) {
        visitor.visit::<T>();
    }
}

macro_rules! declare_as {
    ($rust:ty, $typescript:literal) => {
        #[doc(hidden)]
        impl TS for $rust {
            type WithoutGenerics = Self;
            type OptionInnerType = Self;

            fn name(_: &Config) -> String {
                $typescript.to_owned()
            }

            fn inline(config: &Config) -> String {
                Self::name(config)
            }
        }
    };
}

declare_as!(Text, "string");
declare_as!(Json, "unknown");
