//! Runs a store's calls.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::Object;
use napi_derive::napi;

use super::handles::{NativeAbort, NativeSession, NativeStore, SharedSession};
use super::reply::{Answer, Reply};
use super::schedule::Listener;
use super::session::Subject;
use super::store_calls::{StartCall, StoreCall};
use super::{calls, schedule, session, workers};
use crate::base::{ErrorKind, Progress, Text};
use crate::model::MetadataFilter;
use crate::store::{Session, Store};

#[napi]
impl NativeStore {
    #[napi(ts_return_type = "Promise<Reply>")]
    pub fn start(env: &Env, call: String, is_remote: bool) -> napi::Result<Object<'_>> {
        schedule::promise(
            env,
            if is_remote { &workers::CONNECTING } else { &workers::LOCAL },
            0.0,
            move || calls::parse::<StartCall>(&call)?.answer(),
        )
    }

    /// `source` is the session to fork, if the caller has it open, and `target` the store to copy to.
    #[napi(ts_return_type = "Promise<Reply>")]
    #[allow(clippy::too_many_arguments, reason = "napi takes a handle only as an argument of its own")]
    pub fn call<'env>(
        &self,
        env: &'env Env,
        waited_ms: f64,
        call: String,
        #[napi(ts_arg_type = "((progress: string) => boolean) | undefined")] listener: Option<Listener>,
        abort: Option<&NativeAbort>,
        source: Option<&NativeSession>,
        target: Option<&NativeStore>,
    ) -> napi::Result<Object<'env>> {
        let store = self.store.clone();
        let target = target.and_then(|target| target.store.clone());
        let abort = abort.map(|abort| abort.handle.clone()).unwrap_or_default();
        let source = source.map(|source| Arc::clone(&source.session));
        schedule::promise(env, &self.workers, waited_ms, move || {
            let store = store.ok_or_else(|| ErrorKind::Closed.because("The store is closed"))?;
            let mut report = |progress: &Progress| schedule::report(listener.as_ref(), progress);
            abort.run(|| {
                calls::parse::<StoreCall>(&call)?.answer(
                    &store,
                    source.as_ref(),
                    target.as_ref(),
                    &mut report,
                )
            })
        })
    }

    /// Opens a session on this thread. Null if that has to wait, or fails. `which` is the JSON of a scope and an id.
    #[napi]
    #[allow(clippy::needless_pass_by_value, reason = "napi passes strings by value")]
    pub fn session_now(&self, which: String) -> Option<Reply> {
        let store = self.store.as_ref()?;
        let open = || {
            let (filter, id): (Option<MetadataFilter>, Text) = calls::parse(&which)?;
            let scope = filter.map_or_else(|| Ok(store.whole()), |filter| store.scope(&filter))?;
            scope.session_without_waiting(&id).map(Session::reply).transpose()
        };
        schedule::catch_panic(open).ok()?
    }

    /// The call `revision` on this thread, which spares each poll the waking of another. Null if it has to wait.
    #[napi]
    pub fn revision_now(&self) -> Option<i64> {
        self.store.as_ref()?.revision_without_waiting()?.try_into().ok()
    }

    /// Answers a call on each session, with one commit. The reply is null for a call that has done nothing, and is to
    /// be made by itself.
    #[napi(ts_return_type = "Promise<(Reply | null)[]>")]
    pub fn write_together<'env>(
        &self,
        env: &'env Env,
        sessions: Vec<&NativeSession>,
        calls: Vec<GroupedCall>,
    ) -> napi::Result<Object<'env>> {
        let store = self.store.clone();
        let sessions: Vec<SharedSession> =
            sessions.into_iter().map(|handle| Arc::clone(&handle.session)).collect();
        schedule::promise_of(env, &self.workers, move || {
            let mut replies: Vec<Option<Reply>> = calls.iter().map(|_| None).collect();
            if let Some(store) = store {
                answer_together(&store, &sessions, calls, &mut replies);
            }
            replies
        })
    }
}

#[napi(object, object_to_js = false)]
pub struct GroupedCall {
    pub subject: Subject,
    pub call: String,
    pub entries: Vec<String>,
}

/// A session that is in use, as the source of a fork, is left out. Waiting for it would hold the others up.
fn answer_together(
    store: &Store,
    sessions: &[SharedSession],
    calls: Vec<GroupedCall>,
    replies: &mut [Option<Reply>],
) {
    let mut locked: Vec<_> = sessions.iter().map(|session| session.try_lock()).collect();
    let (mut open, mut requests) = (Vec::new(), Vec::new());
    for ((session, call), reply) in locked.iter_mut().zip(calls).zip(replies) {
        if let Some(session) = session.as_mut().and_then(|session| session.as_mut()) {
            open.push(session);
            requests.push((call, reply));
        }
    }
    let answers = store.write_together(&mut open, |index, session| {
        let GroupedCall { subject, call, entries } = &mut requests[index].0;
        schedule::catch_panic(|| session::answer(session, *subject, call, std::mem::take(entries)))
    });
    for ((_, reply), answer) in requests.into_iter().zip(answers.unwrap_or_default()) {
        *reply = Some(answer.unwrap_or_else(|error| Reply::failure(&error)));
    }
}

impl Drop for NativeStore {
    /// The last handle on a database closes it, which is no work for the garbage collector's thread.
    fn drop(&mut self) {
        schedule::dispose(self.store.take());
    }
}
