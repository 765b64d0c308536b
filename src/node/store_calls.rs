//! A store's calls, and those that need no open store.

use std::path::PathBuf;

use super::calls::define_calls as calls;
use super::declarations::Partial;
use super::handles;
use super::handles::SharedSession;
use super::reply::{BATCH, List, Reply, Value};
use super::scope_calls::ScopeCall;
use crate::base::{OnProgress, Text};
use crate::model::{
    CheckReport, ConnectOptions, DeleteOptions, DeltaBatch, ForkOptions, ImportOptions, ImportReport,
    Metadata, MetadataFilter, NewSession, Optimized, Question, RedactOptions, StoreOptions,
};
use crate::store::{FileStatus, Findings, Polled, Session, Store, SyncOptions, SyncReport};

calls! {
    StartCall() -> StartAnswers {
        Open { path: PathBuf, options: Partial<StoreOptions> } -> Store = Store::open(path, options.0)?;
        Connect { url: String, server: Partial<ConnectOptions>, options: Partial<StoreOptions> } -> Store =
            Store::connect(&url, &server.0, options.0)?;
        CreateSingle { path: PathBuf, session: NewSession, options: Partial<StoreOptions> } -> Store =
            Store::create_single(&path, &session, options.0)?;
        ListRepo { root: PathBuf, cwd: Option<Text> } -> List<Metadata, BATCH> =
            Store::list_repo(None, &root, cwd.as_ref())?;
    }
}

calls! {
    StoreCall(store: &Store, source: Option<&SharedSession>, target: Option<&Store>, on_progress: OnProgress) -> StoreAnswers {
        Create { session: NewSession } -> Session = store.create(&session)?;
        Session { id: Text } -> Session = store.session(&id)?;
        SessionEvenIfRemoved { id: Text } -> Session = store.session_even_if_removed(&id)?;
        MainSessionId {} -> Value<Text> = store.main_session_id()?;
        Fork { id: Text, options: Partial<ForkOptions> } -> Session = match source {
            Some(open) => handles::with_session(open, |open| store.fork_in_repo(open, &options.0))?,
            None => store.fork_in_repo(&store.session(&id)?, &options.0)?,
        };
        Delete { id: Text } -> Value<bool> = store.delete(&id, &DeleteOptions::default())?;
        Within { scope: Option<MetadataFilter>, call: ScopeCall } -> Reply = {
            let scope = scope.map_or_else(|| Ok(store.whole()), |filter| store.scope(&filter))?;
            call.answer(&scope, target.unwrap_or(store), on_progress)?
        };

        Import { path: PathBuf, options: Partial<ImportOptions> } -> Value<ImportReport> =
            store.import_jsonl(path, options.0, on_progress)?;
        Sync { what: Partial<SyncOptions>, options: Partial<ImportOptions> } -> Value<SyncReport> =
            store.sync(&what.0, options.0, on_progress)?;
        FileStatus { file: PathBuf } -> Value<FileStatus> = store.imported_from(&file, None)?;
        SourceFiles { id: Text } -> Value<Vec<String>> = store.source_files(&id)?;
        FindText { text: Text, options: Partial<RedactOptions> } -> Value<Findings> =
            store.find_text(&text, &options.0, true, on_progress)?;
        FilesHolding { text: Text, folders: Vec<PathBuf>, ids: Option<Vec<Text>> } -> Value<Vec<String>> =
            store.files_holding(&text, &folders, ids.as_deref())?;
        WriteExport { file: PathBuf, text: Text, overwrite: bool } -> Value<String> =
            Store::write_export(&file, &text.to_string_lossy(), overwrite)?;
        FileToResume { id: Text } -> Value<Option<String>> = store.file_to_resume(&id)?;
        Snippet { question: Text, text: Text } -> Value<Option<String>> =
            Question::parse(&question.to_string_lossy())?.snippet_of(&text.to_string_lossy());

        Revision {} -> Value<u64> = store.revision()?;
        EntryCounts { keys: Vec<i64> } -> Value<Vec<Option<u32>>> = store.entry_counts(&keys)?;
        PollFollowers { cursors: Vec<String>, checks_owners: bool } -> List<Polled, BATCH> = store.poll_followers(&cursors, checks_owners)?;
        AddDeltas { batches: Vec<DeltaBatch> } -> Value<()> = store.add_deltas(&batches)?;
        AreCancelled { runs: Vec<(i64, Text)> } -> Value<Vec<bool>> = store.are_cancelled(&runs)?;

        Check { repair: bool } -> Value<CheckReport> = store.check(repair, on_progress)?;
        Optimize {} -> Value<Optimized> = store.optimize(on_progress)?;
        Backup { file: PathBuf } -> Value<u64> = store.backup(file)?;
        Close {} -> Value<()> = store.close();

        ListRepo { root: PathBuf, cwd: Option<Text> } -> List<Metadata, BATCH> =
            Store::list_repo(Some(store), &root, cwd.as_ref())?;
        ListByAge { cwd: Option<Text> } -> List<Metadata, BATCH> =
            store.metadata_by_age(cwd.as_ref())?.into_iter().map(|(_, metadata)| metadata).collect();
        OpenInRepo { id: Text, root: PathBuf } -> Session = store.open_in_repo(&id, &root)?;
        DeleteInRepo { id: Text, root: PathBuf } -> Value<()> = store.delete_in_repo(&id, &root)?;
        RefuseJsonlDuplicate { id: Text, root: PathBuf } -> Value<()> = store.refuse_jsonl_duplicate(&id, &root)?;
        OpenJsonl { file: PathBuf, id: Option<Text> } -> Session = store.open_jsonl(&file, id.as_ref())?;
        DeleteJsonl { file: PathBuf, id: Option<Text> } -> Value<()> = store.delete_jsonl(&file, id.as_ref())?;
    }
}
