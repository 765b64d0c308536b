//! The addon's free functions.

#![cfg_attr(test, allow(dead_code, reason = "napi registers nothing in a test build"))]

use napi_derive::napi;

use super::calls;
use super::date_calls::DateCall;
use super::declarations::Declarations;
use super::journal_calls::JournalCall;
use super::reply::Reply;
use super::scope_calls::ScopeCall;
use super::session_calls::SessionCall;
use super::store_calls::{StartCall, StoreCall};
use crate::base::{Error, Progress, time};
use crate::store::open;

/// For the end of the process, where nothing else would fold the write-ahead logs in.
#[napi(catch_unwind)]
pub fn close_idle_connections() {
    open::close_idle_connections();
}

/// The TypeScript types of every call's arguments and answer, for the build.
#[napi(catch_unwind)]
pub fn declare_calls() -> String {
    let mut declarations = Declarations::default();
    StartCall::declare(&mut declarations);
    StoreCall::declare(&mut declarations);
    ScopeCall::declare(&mut declarations);
    SessionCall::declare(&mut declarations);
    JournalCall::declare(&mut declarations);
    DateCall::declare(&mut declarations);
    declarations.add::<Error>();
    declarations.add::<Progress>();
    declarations.finish()
}

/// Answers at once, so that an age counts from the moment of the call.
#[napi(catch_unwind)]
#[allow(clippy::needless_pass_by_value, reason = "napi passes strings by value")]
pub fn read_dates(call: String) -> Reply {
    let answer = calls::parse::<DateCall>(&call).and_then(|call| call.answer(time::now()));
    answer.unwrap_or_else(|error| Reply::failure(&error))
}

/// How many of a terminal's columns a line takes.
#[napi]
#[allow(clippy::needless_pass_by_value, reason = "napi passes strings by value")]
pub fn terminal_width(text: String) -> u32 {
    unicode_width::UnicodeWidthStr::width(text.as_str()).try_into().unwrap_or(u32::MAX)
}
