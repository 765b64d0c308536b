//! A search for the tool calls on one file.

use super::query::Clause;
use super::term::Lookup;
use super::tokenizer::file_token;
use super::touch::{Touch, file_name, steps, without_at};
use crate::base::{ErrorKind, Result, Text};

pub(crate) struct FileQuery {
    pub path: String,
}

impl FileQuery {
    pub fn parse(path: &Text) -> Result<Self> {
        let path = without_at(path.to_string_lossy().trim()).to_owned();
        if file_name(&path).is_empty() {
            return Err(
                ErrorKind::InvalidArgument.because("`file` must be the path of a file, such as src/cart.ts")
            );
        }
        Ok(Self { path })
    }

    /// What an index has of every entry that matches.
    pub fn clause(&self) -> Clause {
        vec![Lookup::of([file_token(file_name(&self.path))])]
    }

    /// The whole path of a call's file, if that has the right name.
    pub fn candidate(&self, touch: &Touch, cwd: &Text) -> Option<String> {
        let path = without_at(&touch.path);
        (touch.file_name() == file_name(&self.path)).then(|| {
            if is_rooted(path) { path.to_owned() } else { format!("{}/{path}", cwd.to_string_lossy()) }
        })
    }

    /// A relative path matches the end of a whole one.
    pub fn matches(&self, whole: &str) -> bool {
        let (wanted, found) = (steps(&self.path), steps(whole));
        match (wanted.as_slice(), found.as_slice()) {
            (["~", in_home @ ..], other) | (other, ["~", in_home @ ..]) if other.ends_with(in_home) => true,
            _ if is_rooted(&self.path) => found == wanted,
            _ => found.ends_with(&wanted),
        }
    }
}

fn is_rooted(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/' | b'\\', ..] | [b'~', b'/', ..] | [_, b':', b'/' | b'\\', ..])
}
