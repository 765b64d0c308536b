//! What search looks at, and what counts as a match.

mod document;
mod query;
mod words;

pub(crate) use document::Document;
pub(crate) use query::Query;
pub(crate) use words::for_each_word;
