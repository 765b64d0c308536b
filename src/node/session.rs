//! Runs a session's calls.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::{Either, Object};
use napi_derive::napi;

use super::feed::Feed;
use super::handles::{NativeSession, NativeStore};
use super::journal_calls::JournalCall;
use super::reply::{Answer, Reply, Value};
use super::session_calls::SessionCall;
use super::{calls, handles, schedule};
use crate::base::{Result, Text};
use crate::store::Session;

/// Which list a call is from.
#[napi(string_enum = "camelCase")]
#[derive(Clone, Copy)]
pub enum Subject {
    Session,
    Journal,
}

pub(super) fn answer(
    session: &mut Session,
    subject: Subject,
    call: &str,
    entries: Vec<String>,
) -> Result<Reply> {
    match subject {
        Subject::Session => calls::parse::<SessionCall>(call)?.answer(session, entries),
        Subject::Journal => calls::parse::<JournalCall>(call)?.answer(&mut session.journal()),
    }
}

#[napi]
impl NativeSession {
    /// Answers on this thread, or returns null having done nothing. A plain value comes as its JSON, which is
    /// quicker to hand over than a `Reply`.
    #[napi]
    #[allow(clippy::needless_pass_by_value, reason = "napi passes strings by value")]
    pub fn call_now(
        &self,
        subject: Subject,
        call: String,
        entries: Vec<String>,
    ) -> Option<Either<String, Reply>> {
        let mut session = self.session.try_lock()?;
        let session = session.as_mut()?;
        let attempt =
            || session.without_waiting(|session| answer(session, subject, &call, entries)).transpose();
        Some(match schedule::catch_panic(attempt).unwrap_or_else(|error| Some(Reply::failure(&error)))? {
            Reply::Value { json } => Either::A(json),
            reply => Either::B(reply),
        })
    }

    /// Answers on another thread.
    #[napi(ts_return_type = "Promise<Reply>")]
    pub fn call<'env>(
        &self,
        env: &'env Env,
        store: &NativeStore,
        waited_ms: f64,
        subject: Subject,
        call: String,
        entries: Vec<String>,
    ) -> napi::Result<Object<'env>> {
        let shared = Arc::clone(&self.session);
        schedule::promise(env, &store.workers, waited_ms, move || {
            handles::with_session(&shared, |session| answer(session, subject, &call, entries))
        })
    }

    /// Reads the path to an entry into `feed`, leaf first, on another thread. The id is given as JSON.
    #[napi(ts_return_type = "Promise<Reply>")]
    pub fn read_path<'env>(
        &self,
        env: &'env Env,
        store: &NativeStore,
        waited_ms: f64,
        id: String,
        is_live: bool,
        feed: &Feed,
    ) -> napi::Result<Object<'env>> {
        let (shared, feed) = (Arc::clone(&self.session), feed.clone());
        schedule::promise(env, &store.workers, waited_ms, move || {
            scopeguard::defer!(feed.end());
            let id: Text = calls::parse(&id)?;
            handles::with_session(&shared, |session| {
                session.read_path(&id, is_live, &mut |entry| feed.push(entry))
            })?;
            <Value<()> as Answer>::reply(())
        })
    }

    /// Closes it on this thread, or returns false. Its store, which the caller must hold, keeps the database open.
    #[napi]
    pub fn close_now(&self) -> bool {
        self.session
            .try_lock()
            .and_then(|mut session| session.take_if(|session| !session.has_owners()))
            .is_some()
    }

    #[napi(ts_return_type = "Promise<Reply>")]
    pub fn close<'env>(
        &self,
        env: &'env Env,
        store: &NativeStore,
        waited_ms: f64,
    ) -> napi::Result<Object<'env>> {
        let shared = Arc::clone(&self.session);
        schedule::promise(env, &store.workers, waited_ms, move || {
            *shared.lock() = None;
            <Value<()> as Answer>::reply(())
        })
    }
}

impl Drop for NativeSession {
    /// The last handle on a database closes it, which is no work for the garbage collector's thread.
    fn drop(&mut self) {
        if self.session.try_lock().is_none_or(|session| session.is_some()) {
            schedule::dispose(std::mem::take(&mut self.session));
        }
    }
}
