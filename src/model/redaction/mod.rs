//! What a redaction makes of an entry, and of the other places where a session has text.

mod blank;
pub(crate) mod copies;
mod document;
mod items;
mod needle;
mod remembered;
mod replace;
mod shape;

pub(crate) use needle::{Needle, spellings};
pub(crate) use remembered::{Redaction, Redactions};
pub(crate) use replace::Replacer;
