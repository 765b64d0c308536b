//! A session's calls.

use serde::Serialize;
use ts_rs::TS;

use super::calls::define_calls as calls;
use super::declarations::Partial;
use super::reply::{Headed, List, Value};
use crate::base::{Json, Result, Text, json};
use crate::model::{
    Compaction, CompactionLimits, CompactionPlan, ContextMessage, Cursor, Edition, Entry, Item, ItemQuery,
    Metadata, RecoveryOptions, Redacted, RequestStep, RunState, Settings, Stats, Transition,
};
use crate::store::{
    Appended, Aside, Attached, Conclusion, Followed, Held, Landing, Link, Manners, Placement, RecoveryPlan,
    RunKind, Session, SessionStorage, Status, Step, StorageCommit, StorageEnd, Taken, Terms, UnfinishedRun,
};

calls! {
    SessionCall(session: &mut Session, entries: Vec<String>) -> SessionAnswers {
        Append { expected_seq: Option<u32>, placement: Option<Placement> } -> Value<AppendOutcome> = {
            let terms = Terms { expected_count: expected_seq, ..Terms::placed(placement.unwrap_or_default()) };
            session.append_on_terms(&parse(entries)?, terms)?.into()
        };
        AppendFields {} -> Value<AppendOutcome> = session.append_fields(entries.first().map_or("", String::as_str))?.into();
        AppendResults { results: Vec<Json> } -> Value<AppendOutcome> = session.append_results(&results)?.into();
        MoveLeaf { id: Option<Text> } -> Value<AppendOutcome> = session.move_leaf(id.as_ref())?.into();
        ReplaceHistory { compaction: Partial<Compaction>, placement: Placement } -> Value<AppendOutcome> =
            session.replace_history_as(&compaction.0, placement)?.into();
        Rewind { id: Text } -> Value<AppendOutcome> = session.rewind(&id)?.into();
        RewindResponse {} -> Value<AppendOutcome> = session.rewind_response()?.into();
        Refresh {} -> Value<()> = session.refresh()?;
        TakeOver {} -> Value<()> = session.take_over()?;
        CatchUp {} -> Value<CaughtUp> = {
            let gains = session.catch_up()?;
            CaughtUp { has_moved: gains.has_entries, gains_context: gains.has_context, edition: session.edition() }
        };
        CurrentEdition {} -> Value<Edition> = session.current_edition()?;
        Redact { id: Text } -> Value<Redacted> = session.redact(&id)?;
        Asides {} -> List<Aside> = session.asides()?;
        SetBranching { is_branching: bool } -> Value<()> = session.set_branching(is_branching);

        Metadata {} -> Value<Metadata> = session.current_metadata()?;
        LeafId {} -> Value<Option<Text>> = session.leaf_id()?;
        CreateEntryId {} -> Value<Text> = session.create_entry_id()?;
        Count {} -> Value<u32> = session.entry_count()?;
        Label { id: Text } -> Value<Option<Text>> = session.label(&id)?;
        Name {} -> Value<Option<Text>> = session.session_name()?;
        Stats {} -> Value<Stats> = session.session_stats()?;
        Settings { id: Option<Text> } -> Value<Settings> = session.settings(id.as_ref())?;

        Entry { id: Text } -> Vec<Entry> = Vec::from_iter(session.entry(&id)?);
        Entries { cursor: Cursor } -> Vec<Entry> = session.entries(cursor)?;
        Find { kind: Text } -> Vec<Entry> = session.find_entries(&kind)?;
        Children { id: Option<Text> } -> Vec<Entry> = session.children(id.as_ref())?;
        History { before: Option<Text>, limit: Option<u32> } -> Vec<Entry> = session.history(before.as_ref(), limit)?;
        Around { id: Text, reach: u32 } -> Vec<Entry> = session.around(&id, reach)?;
        Shown { id: Option<Text>, count: u32 } -> Vec<Entry> = session.shown(id.as_ref(), count)?;
        Abandoned { ids: Vec<Text> } -> Value<Vec<Text>> = session.abandoned(&ids)?;
        WrittenOut { id: Text } -> Vec<Entry> = session.written_out(&id)?;
        Kept { id: Text } -> Vec<Entry> = session.kept_entries(&id)?;
        Context {} -> List<ContextMessage> = session.context()?;
        HasContextOf { id: Option<Text> } -> Value<bool> = session.has_context_of(id.as_ref())?;

        Attach { has_context: bool } -> Headed<Standing, ContextMessage> = {
            let Attached { status, context, landing } = session.attach_with(has_context)?;
            (Standing { status, landing }, context)
        };
        Take { run_id: Text, queues: bool, outer_runs: Vec<Text>, request_id: Option<Text> } -> Value<Taken> =
            session.take_with(&run_id, Manners { queues, outer_runs: &outer_runs, kind: RunKind::Guarded }, request_id.as_ref())?;
        AppendStep { placement: Placement, run_id: Option<Text>, notes: Vec<Transition> } -> Value<AppendOutcome> =
            session.append_step(&parse(entries)?, placement, Step { run_id: run_id.as_ref(), notes: &notes })?.into();
        Note { notes: Vec<Transition> } -> Value<()> = session.note(&notes)?;

        Follow { after: Option<String> } -> Headed<String, Followed> = session.follow(after.as_deref()).map(|(updates, cursor)| (cursor, updates))?;
        AskToStop { only: Option<Vec<Text>> } -> Value<Option<Vec<Text>>> = session.ask_to_stop(only.as_deref())?;
        StillStopping { ids: Vec<Text> } -> Value<Vec<Text>> = session.still_stopping(&ids)?;
        Resume { max_attempts: u32 } -> Value<Option<UnfinishedRun>> = session.resume(max_attempts)?;
        IsUnfinished { run_id: Text } -> Value<bool> = session.is_unfinished(&run_id)?;
        Conclude { conclusion: Conclusion } -> Value<Option<RunState>> = session.conclude(&conclusion)?;

        Hold { hold_id: Text, queues: bool } -> Value<Held> = session.hold(&hold_id, queues)?;
        EndHold { hold_id: Text } -> Value<()> = session.end_hold(&hold_id)?;
        ViewStorage {} -> Value<StorageEnd> = session.view_storage()?;
        CommitToStorage { commit: StorageCommit } -> Value<bool> = session.commit_to_storage(commit, &parse(entries)?)?;
        Items { query: ItemQuery } -> Headed<(), Item> = ((), session.items(&query)?);
        EntriesAt { places: Vec<u32> } -> Vec<Entry> = session.entries_at(&places)?;

        Status {} -> Value<Status> = session.status()?;
        PlanRecovery { options: RecoveryOptions } -> Value<Option<RecoveryPlan>> = session.plan_recovery(&options)?;
        PlanCompaction { limits: CompactionLimits } -> Value<Option<CompactionPlan>> = session.plan_compaction(limits)?;
        CutContext { length: u32 } -> Value<(Vec<Json>, Vec<Json>)> = session.cut_context(length)?;
        PlanRequest { messages: Vec<Json> } -> Value<Vec<RequestStep>> = session.plan_request(&messages)?;
    }
}

/// The texts come straight from `JSON.stringify`, so they are valid JSON.
fn parse(entries: Vec<String>) -> Result<Vec<Entry>> {
    let parse_one = |text: String| {
        json::check_limits("The entry", &text)?;
        Entry::of_valid(text)
    };
    entries.into_iter().map(parse_one).collect()
}

/// What JavaScript needs of an [`Appended`] to keep its cached leaf, path and settings true.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
struct AppendOutcome {
    added: usize,
    branched: bool,
    extends_path: bool,
    keeps_settings: bool,
    gains_context: bool,
    first: Option<Link>,
    leaf_id: Option<Text>,
    next_id: Text,
    edition: Edition,
}

impl From<Appended> for AppendOutcome {
    fn from(appended: Appended) -> Self {
        let Appended {
            added,
            branched,
            extends_path,
            keeps_settings,
            gains_context,
            first,
            leaf_id,
            next_id,
            edition,
            ..
        } = appended;
        Self {
            added,
            branched,
            extends_path,
            keeps_settings,
            gains_context,
            first,
            leaf_id,
            next_id,
            edition,
        }
    }
}

#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct CaughtUp {
    has_moved: bool,
    gains_context: bool,
    edition: Edition,
}

#[derive(Serialize, TS)]
struct Standing {
    status: Status,
    landing: Landing,
}
