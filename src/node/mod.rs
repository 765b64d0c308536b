//! The Node binding. It only converts and schedules.
//!
//! Arguments and answers cross as JSON text, which is faster than object trees and keeps lone surrogates. The
//! `*_calls` files list every call with its types, and the build generates their TypeScript from that.
//! `lib/native` is the other side, and gives each handle one call at a time, in order.

mod calls;
mod date_calls;
mod declarations;
mod exports;
mod feed;
mod handles;
mod journal_calls;
mod reply;
mod schedule;
mod scope_calls;
mod session;
mod session_calls;
mod store;
mod store_calls;
mod workers;
