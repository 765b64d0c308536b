//! Runs a store's calls.

use std::sync::Arc;

use napi::Env;
use napi::bindgen_prelude::Object;
use napi_derive::napi;

use super::handles::{NativeAbort, NativeSession, NativeStore};
use super::schedule::Listener;
use super::store_calls::{StartCall, StoreCall};
use super::{calls, schedule};
use crate::base::{ErrorKind, Progress};

#[napi]
impl NativeStore {
    #[napi(ts_return_type = "Promise<Reply>")]
    pub fn start(env: &Env, call: String) -> napi::Result<Object<'_>> {
        schedule::promise(env, move || calls::parse::<StartCall>(&call)?.answer())
    }

    /// `source` is the session to fork, if the caller has it open.
    #[napi(ts_return_type = "Promise<Reply>")]
    pub fn call<'env>(
        &self,
        env: &'env Env,
        call: String,
        #[napi(ts_arg_type = "((progress: string) => boolean) | undefined")] listener: Option<Listener>,
        abort: Option<&NativeAbort>,
        source: Option<&NativeSession>,
    ) -> napi::Result<Object<'env>> {
        let store = self.store.clone();
        let abort = abort.map(|abort| abort.handle.clone()).unwrap_or_default();
        let source = source.map(|source| Arc::clone(&source.session));
        schedule::promise(env, move || {
            let store = store.ok_or_else(|| ErrorKind::Closed.because("The store is closed"))?;
            let mut report = |progress: &Progress| schedule::report(listener.as_ref(), progress);
            abort.run(|| calls::parse::<StoreCall>(&call)?.answer(&store, source.as_ref(), &mut report))
        })
    }
}

impl Drop for NativeStore {
    /// The last handle on a database closes it, which is no work for the garbage collector's thread.
    fn drop(&mut self) {
        let store = self.store.take();
        schedule::spawn(move || drop(store));
    }
}
