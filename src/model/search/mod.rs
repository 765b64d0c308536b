//! What search looks at, what counts as a match, and how sessions are ranked.

mod document;
mod file_query;
mod forms;
mod lexicon;
mod profile;
mod query;
mod question;
mod ranking;
mod sieve;
mod term;
mod tokenizer;
mod touch;
mod typed;
mod words;

pub(crate) use document::Document;
pub(crate) use file_query::FileQuery;
pub(crate) use lexicon::Lexicon;
pub(crate) use profile::Profile;
pub(crate) use query::{Clause, Query, oversize_clauses, role_clause};
pub(crate) use question::Question;
pub(crate) use ranking::{Evidence, HITS_PER_SESSION, Place, Ranking, Scored, Sighting};
pub(crate) use term::Lookup;
pub(crate) use tokenizer::Tokenizer;
