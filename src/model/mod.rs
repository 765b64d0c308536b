//! What a session is: entries, the tree they form, the state derived from them, and the journal's rules.
//!
//! Nothing here reads or writes storage.

mod call_options;
mod charges;
pub(crate) mod compaction;
pub(crate) mod context;
mod cursor;
mod delta;
pub(crate) mod edits;
pub(crate) mod entry;
mod filter;
mod header;
pub(crate) mod hints;
pub(crate) mod identity;
mod import_report;
mod item;
pub mod journal;
pub(crate) mod limits;
mod message;
pub(crate) mod recovery;
pub(crate) mod redaction;
mod reports;
pub(crate) mod request;
mod retained;
mod search;
mod settings;
mod spend;
mod state;
mod stats;
mod store_options;
pub(crate) mod title;
mod tokens;
pub(crate) mod tree;
mod unreadable;
pub(crate) mod view;
mod visibility;

pub use call_options::{
    CopyOptions, DeleteOptions, Dialect, EventFilter, ExportOptions, ForkOptions, Grouping, ImportOptions,
    ListOptions, Only, PruneOptions, RedactOptions, Roles, SearchOptions, SessionSearchOptions, UsageOptions,
};
pub use compaction::{Compaction, CompactionLimits, CompactionPlan};
pub use context::ContextMessage;
pub use cursor::Cursor;
pub(crate) use delta::DeltaBatch;
pub use delta::{Delta, DeltaKind};
pub use entry::Entry;
pub(crate) use entry::{Original, Seq, id_or_null, retained_tail, short_id};
pub use filter::MetadataFilter;
pub(crate) use filter::{HashedMetadata, Term};
pub(crate) use header::Header;
pub use header::{Metadata, NewSession, SessionUpdate};
pub(crate) use identity::{
    Alignment, Content, Contents, FROM_LANE, Fingerprint, Kind, Lineage, Payments, Tombstone,
    is_unfinished_response, versions,
};
pub use import_report::{Failed, ImportReport, Imported, Skipped, Unchanged, Warning};
pub(crate) use item::{Item, ItemChange, ItemQuery, ItemRange};
pub use journal::{
    CallRef, Checkpoint, Outcome, Record, RecordKey, Records, Run, RunState, RunStatus, ToolCall, ToolStatus,
    Transition, TurnEvent, Unfinished,
};
pub(crate) use journal::{
    JournalBatch, JournalStep, List, Notice, OwnerId, Stage, StoredTransition, current_turn, open_turn,
    tool_call,
};
pub(crate) use message::{CallBlock, Message};
pub use recovery::{RecoveryOptions, Verdict};
pub(crate) use redaction::{Redaction, Redactions};
pub use reports::{
    CheckReport, CopyReport, Exported, Hit, Optimized, Problem, Redacted, SessionMatch, Summary, Uncopied,
    UsageRow,
};
pub(crate) use request::RequestStep;
pub(crate) use search::{
    Clause, Document, Evidence, FileQuery, HITS_PER_SESSION, Lexicon, Lookup, Place, Profile, Query,
    Question, Ranking, Scored, Sighting, Tokenizer, oversize_clauses, role_clause,
};
pub use settings::Settings;
pub(crate) use settings::SettingsSnapshot;
pub(crate) use spend::{EntrySpend, Tally};
pub(crate) use state::{Derived, Edition, Effects, Replay, State, extend_digest, label_of, name_of};
pub(crate) use stats::Spend;
pub use stats::Stats;
pub use store_options::{ConnectOptions, Durability, JournalMode, OnConflict, StoreOptions};
pub use tree::Position;
pub(crate) use tree::{Node, Tree};
pub(crate) use unreadable::CompressedUnreadable;
pub use unreadable::Unreadable;
pub(crate) use view::View;
pub(crate) use visibility::Visibility;
