//! The calls that a store and a scope both have.

use std::path::PathBuf;

use super::calls::define_calls as calls;
use super::declarations::Partial;
use super::reply::{BATCH, List, Value};
use crate::base::{OnProgress, Text};
use crate::model::{
    CopyOptions, CopyReport, DeleteOptions, ExportOptions, Exported, ForkOptions, Hit, ListOptions,
    NewSession, PruneOptions, RedactOptions, Redacted, SearchOptions, SessionMatch, SessionSearchOptions,
    SessionUpdate, Summary, Unreadable, UsageOptions, UsageRow,
};
use crate::store::{Approval, PendingOptions, RunsOptions, Scope, Session, Store, UnfinishedRun};

calls! {
    ScopeCall(within: &Scope, target: &Store, on_progress: OnProgress) -> ScopeAnswers {
        Create { session: NewSession } -> Session = within.create(&session)?;
        Session { id: Text } -> Session = within.session(&id)?;
        OpenOrCreate { session: NewSession } -> Session = within.open_or_create(&session)?;
        Fork { id: Text, options: Partial<ForkOptions> } -> Session = within.fork(&id, &options.0)?;
        Update { id: Text, update: SessionUpdate } -> Value<()> = within.update(&id, &update)?;
        Delete { id: Text, options: Partial<DeleteOptions> } -> Value<bool> = within.delete(&id, &options.0)?;
        Prune { options: Partial<PruneOptions> } -> List<Summary, BATCH> = within.prune(&options.0)?;
        Redact { text: Text, options: Partial<RedactOptions> } -> Value<Redacted> = within.redact(&text, &options.0, on_progress)?;
        Restore { id: Text } -> Value<()> = within.restore(&id)?;

        List { options: Partial<ListOptions> } -> List<Summary, BATCH> = within.list(&options.0)?;
        Search { text: Text, options: Partial<SearchOptions> } -> List<Hit, BATCH> =
            within.search(&text.to_string_lossy(), &options.0, on_progress)?;
        SearchSessions { text: Text, options: Partial<SessionSearchOptions> } -> List<SessionMatch, BATCH> =
            within.search_sessions(&text.to_string_lossy(), &options.0, on_progress)?;
        Usage { options: Partial<UsageOptions> } -> List<UsageRow, BATCH> = within.usage(&options.0, on_progress)?;

        Runs { options: Partial<RunsOptions> } -> List<UnfinishedRun, BATCH> = within.runs(&options.0)?;
        DueRuns { options: Partial<PendingOptions> } -> List<UnfinishedRun, BATCH> = within.due_runs(&options.0)?;
        Approvals { options: Partial<PendingOptions> } -> List<Approval> = within.approvals(&options.0)?;

        Export { id: Text, file: PathBuf, options: Partial<ExportOptions> } -> Value<Exported> =
            within.export_jsonl(&id, file, options.0, on_progress)?;
        Copy { options: Partial<CopyOptions> } -> Value<CopyReport> = within.copy_to(target, &options.0, on_progress)?;
        Unreadable { id: Text } -> Vec<Unreadable> = within.unreadable(&id)?;
    }
}
