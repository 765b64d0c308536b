//! A session's calls.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::Object;
use napi_derive::napi;
use parking_lot::Mutex;
use serde::Deserialize;

use super::journal::{self, JournalRequest};
use super::reply::{self, Reply, entries, list, value};
use super::schedule;
use crate::{Appended, Compaction, Cursor, Entry, ErrorKind, Result, Session, SessionStorage, Text, json};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request {
    Append { expected_seq: Option<u32> },
    MoveLeaf { id: Option<Text> },
    ReplaceHistory(Compaction),
    Refresh {},
    LeafId {},
    CreateEntryId {},
    Count {},
    Entry { id: Text },
    Entries(Cursor),
    Find { kind: Text },
    Label { id: Text },
    Name {},
    Stats {},
    Settings { id: Option<Text> },
    LivePath { id: Option<Text> },
    PathToRoot { id: Option<Text> },
    Kept { id: Text },
    Context {},
    Journal(JournalRequest),
}

fn answer(session: &mut Session, request: &str, texts: Vec<String>) -> Result<Reply> {
    match reply::request(request)? {
        Request::Append { expected_seq } => {
            // The texts come straight from `JSON.stringify`.
            let parse =
                |text: String| json::check_limits("The entry", &text).and_then(|()| Entry::of_valid(text));
            let entries = texts.into_iter().map(parse).collect::<Result<Vec<_>>>()?;
            appended(session.append_entries(&entries, expected_seq)?)
        }
        Request::MoveLeaf { id } => appended(session.move_leaf(id.as_ref())?),
        Request::ReplaceHistory(compaction) => appended(session.replace_history(&compaction)?),
        Request::Refresh {} => value(session.refresh()?),
        Request::LeafId {} => value(session.leaf_id()?),
        Request::CreateEntryId {} => value(session.create_entry_id()?),
        Request::Count {} => value(session.entry_count()?),
        Request::Entry { id } => session.entry(&id).map(entries),
        Request::Entries(cursor) => session.entries(cursor).map(entries),
        Request::Find { kind } => session.find_entries(&kind).map(entries),
        Request::Label { id } => value(session.label(&id)?),
        Request::Name {} => value(session.session_name()?),
        Request::Stats {} => value(session.session_stats()?),
        Request::Settings { id } => value(session.settings(id.as_ref())?),
        Request::LivePath { id } => session.path_to_root_or_compaction(id.as_ref()).map(entries),
        Request::PathToRoot { id } => session.path_to_root(id.as_ref()).map(entries),
        Request::Kept { id } => session.kept_entries(&id).map(entries),
        Request::Context {} => list(&session.context()?, 1),
        Request::Journal(request) => journal::answer(&mut session.journal(), request),
    }
}

/// As an array, which JavaScript parses quicker than an object.
fn appended(outcome: Appended) -> Result<Reply> {
    value((
        outcome.added,
        outcome.branched,
        outcome.extends_path,
        outcome.keeps_settings,
        outcome.leaf_id,
        outcome.next_id,
    ))
}

#[napi]
pub struct NativeSession {
    session: Arc<Mutex<Option<Session>>>,
    /// The metadata, and the leaf if it exists, as JSON.
    #[napi(readonly)]
    pub opened: String,
}

pub fn handle(session: Session) -> Result<Reply> {
    let opened = json::encode(&(session.metadata(), session.leaf_id().ok().map(|leaf| [leaf])))?;
    Ok(Reply::C(NativeSession { session: Arc::new(Mutex::new(Some(session))), opened }))
}

#[napi]
impl NativeSession {
    /// Answers on this thread, or returns null having done nothing.
    #[napi]
    #[allow(clippy::needless_pass_by_value, reason = "napi passes strings by value")]
    pub fn call_now(&self, request: String, texts: Vec<String>) -> Option<Reply> {
        let mut session = self.session.try_lock()?;
        let (session, mut is_declined) = (session.as_mut()?, false);
        let reply = schedule::settle(|| {
            let outcome = session.without_waiting(|session| answer(session, &request, texts));
            is_declined = outcome.is_none();
            outcome.unwrap_or_else(|| value(()))
        });
        (!is_declined).then_some(reply)
    }

    #[napi]
    pub fn call<'env>(
        &self,
        env: &'env Env,
        request: String,
        texts: Vec<String>,
    ) -> napi::Result<Object<'env>> {
        let session = Arc::clone(&self.session);
        schedule::promise(env, move || match &mut *session.lock() {
            Some(session) => answer(session, &request, texts),
            None => Err(ErrorKind::Closed.because("The session is closed. Open it again")),
        })
    }

    #[napi]
    pub fn close<'env>(&self, env: &'env Env) -> napi::Result<Object<'env>> {
        let session = Arc::clone(&self.session);
        schedule::promise(env, move || value(session.lock().take().is_some()))
    }
}

impl Drop for NativeSession {
    /// The last handle on a database closes it, which is no work for the garbage collector's thread.
    fn drop(&mut self) {
        let session = std::mem::take(&mut self.session);
        schedule::spawn(move || drop(session));
    }
}
