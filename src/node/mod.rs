//! The Node binding. It only converts and schedules.
//!
//! Requests and replies cross as JSON text, which is faster than object trees and keeps lone
//! surrogates. `lib/native` is the other side, and gives each handle one call at a time, in order.

mod journal;
mod reply;
mod schedule;
mod session;
mod store;

use napi_derive::napi;

/// For the end of the process, where nothing else would fold the write-ahead logs in.
#[napi(catch_unwind)]
#[cfg_attr(test, allow(dead_code, reason = "napi registers nothing in a test build"))]
pub fn close_idle_connections() {
    crate::sqlite::close_idle_connections();
}
