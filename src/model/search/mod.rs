//! What search looks at, what counts as a match, and how sessions are ranked.

mod document;
mod forms;
mod lexicon;
mod profile;
mod query;
mod question;
mod ranking;
mod sieve;
mod term;
mod tokenizer;
mod typed;
mod words;

pub(crate) use document::Document;
pub(crate) use lexicon::Lexicon;
pub(crate) use profile::Profile;
pub(crate) use query::{Clause, Query, oversize_clauses, role_clause};
pub(crate) use question::Question;
pub(crate) use ranking::{Evidence, Place, Ranking, Scored, Sighting};
pub(crate) use term::Lookup;
pub(crate) use tokenizer::Tokenizer;
