//! A store's calls.

use std::path::PathBuf;

use napi::Env;
use napi::bindgen_prelude::Object;
use napi_derive::napi;
use serde::Deserialize;

use super::reply::{self, Reply, list, value};
use super::schedule::{self, Listener};
use super::session::handle;
use crate::{
    ErrorKind, ExportOptions, ForkOptions, ImportOptions, ListOptions, NewSession, OnProgress, Result,
    SearchOptions, Store, StoreOptions, Text, UsageOptions,
};

const SUMMARIES_PER_LINE: usize = 200;

/// Calls that need no open store.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Opening {
    Open { path: PathBuf, options: StoreOptions },
    CreateSingle { path: PathBuf, session: NewSession, options: StoreOptions },
    ListRepo { root: PathBuf, cwd: Option<Text> },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request {
    Create(NewSession),
    Session { id: Text },
    OpenOrCreate(NewSession),
    SingleId {},
    List(ListOptions),
    Fork { id: Text, database: Option<PathBuf>, options: ForkOptions },
    Delete { id: Text },
    Prune { cutoff: i64, dry_run: bool },
    Import { path: PathBuf, options: ImportOptions },
    Export { id: Text, file: PathBuf, options: ExportOptions },
    Unreadable { id: Text },
    Search { text: Text, options: SearchOptions },
    Usage(UsageOptions),
    Check { repair: bool },
    Optimize {},
    Backup { file: PathBuf },
    ListRepo { root: PathBuf, cwd: Option<Text> },
    OpenInRepo { id: Text, root: PathBuf },
    DeleteInRepo { id: Text, root: PathBuf },
    RefuseJsonlTwin { id: Text, root: PathBuf },
    OpenJsonl { file: PathBuf, id: Option<Text> },
    DeleteJsonl { file: PathBuf, id: Option<Text> },
    Close {},
}

fn answer(store: &Store, request: &str, on_progress: OnProgress) -> Result<Reply> {
    match reply::request(request)? {
        Request::Create(session) => handle(store.create(&session)?),
        Request::Session { id } => handle(store.session(&id)?),
        Request::OpenOrCreate(session) => handle(store.open_or_create(&session)?),
        Request::SingleId {} => value(store.single_id()?),
        Request::List(options) => list(&store.list(&options)?, SUMMARIES_PER_LINE),
        Request::Fork { id, database, options } => {
            let other = database
                .map(|path| Store::open(path, StoreOptions { read_only: true, ..StoreOptions::default() }));
            handle(store.fork(&other.transpose()?.as_ref().unwrap_or(store).session(&id)?, &options)?)
        }
        Request::Delete { id } => value(store.delete(&id)?),
        Request::Prune { cutoff, dry_run } => list(&store.prune(cutoff, dry_run)?, SUMMARIES_PER_LINE),
        Request::Import { path, options } => value(store.import_jsonl(path, options, on_progress)?),
        Request::Export { id, file, options } => {
            value(store.export_jsonl(&id, file, options, on_progress)?)
        }
        Request::Unreadable { id } => list(&store.unreadable(&id)?, 1),
        Request::Search { text, options } => {
            list(&store.search(&text.to_string_lossy(), &options, on_progress)?, SUMMARIES_PER_LINE)
        }
        Request::Usage(options) => list(&store.usage(options, on_progress)?, SUMMARIES_PER_LINE),
        Request::Check { repair } => value(store.check(repair, on_progress)?),
        Request::Optimize {} => value(store.optimize(on_progress)?),
        Request::Backup { file } => value(store.backup(file)?),
        Request::ListRepo { root, cwd } => {
            list(&Store::list_repo(Some(store), &root, cwd.as_ref())?, SUMMARIES_PER_LINE)
        }
        Request::OpenInRepo { id, root } => handle(store.open_in_repo(&id, &root)?),
        Request::DeleteInRepo { id, root } => value(store.delete_in_repo(&id, &root)?),
        Request::RefuseJsonlTwin { id, root } => value(store.refuse_jsonl_twin(&id, &root)?),
        Request::OpenJsonl { file, id } => handle(store.open_jsonl(&file, id.as_ref())?),
        Request::DeleteJsonl { file, id } => value(store.delete_jsonl(&file, id.as_ref())?),
        Request::Close {} => {
            store.close();
            value(())
        }
    }
}

#[napi]
pub struct NativeStore {
    /// Taken only when dropped.
    store: Option<Store>,
    #[napi(readonly)]
    pub path: String,
}

#[napi]
impl NativeStore {
    #[napi]
    pub fn start(env: &Env, request: String) -> napi::Result<Object<'_>> {
        let opened = |store: Store| Reply::D(Self { path: store.path().to_owned(), store: Some(store) });
        schedule::promise(env, move || match reply::request(&request)? {
            Opening::Open { path, options } => Store::open(path, options).map(opened),
            Opening::CreateSingle { path, session, options } => {
                Store::create_single(path, &session, options).map(opened)
            }
            Opening::ListRepo { root, cwd } => {
                list(&Store::list_repo(None, &root, cwd.as_ref())?, SUMMARIES_PER_LINE)
            }
        })
    }

    #[napi]
    pub fn call<'env>(
        &self,
        env: &'env Env,
        request: String,
        listener: Option<Listener>,
    ) -> napi::Result<Object<'env>> {
        let store = self.store.clone();
        schedule::promise(env, move || {
            let store = store.ok_or_else(|| ErrorKind::Closed.because("The store is closed"))?;
            answer(&store, &request, &mut |progress| schedule::report(listener.as_ref(), progress))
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
