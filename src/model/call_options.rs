//! The options of single calls on a store or journal.

use serde::Deserialize;

use super::filter::MetadataFilter;
use super::tree::Position;
use crate::base::{Json, Text};

/// Where to fork, and what the fork does not inherit.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct ForkOptions {
    /// The source's by default.
    pub cwd: Option<Text>,
    /// A new UUID by default.
    pub id: Option<Text>,
    /// The source's `path` by default.
    pub parent_session_path: Option<Text>,
    /// An object whose keys replace those of the source's metadata. `null` removes a key.
    pub metadata: Option<Json>,
    /// Take only the live path to this entry, rather than every entry.
    pub entry_id: Option<Text>,
    /// Which side of `entry_id` the fork ends on.
    pub position: Position,
    /// Leave the rest of the session out.
    pub only: Option<Only>,
}

/// The part of a session that a fork takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Only {
    /// The whole path to the leaf, or to `entry_id`, through compactions.
    Branch,
}

/// Roles of messages, or types of other entries. Make one with `"user".into()`, or collect several.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct Roles(pub(crate) Vec<Text>);

impl From<&str> for Roles {
    fn from(role: &str) -> Self {
        Self(vec![role.into()])
    }
}

impl<T: Into<Text>> FromIterator<T> for Roles {
    fn from_iter<I: IntoIterator<Item = T>>(roles: I) -> Self {
        Self(roles.into_iter().map(Into::into).collect())
    }
}

/// Which sessions to list.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct ListOptions {
    /// Only those of exactly this directory.
    pub cwd: Option<Text>,
    /// With `cwd`, also those whose directory is the same folder of this machine, reached through a symbolic link.
    pub follow_links: bool,
    /// With `cwd`, also those in any folder or worktree of its Git repository on this machine.
    pub same_project: bool,
    /// Only those whose id starts with this.
    pub id_prefix: Option<Text>,
    /// Only those whose metadata matches.
    pub metadata: Option<MetadataFilter>,
    /// Those that pi's files no longer hold, in place of the others.
    pub removed: bool,
    /// At most so many.
    pub limit: Option<u32>,
    /// Only those after the summary that had this cursor.
    pub cursor: Option<String>,
}

/// Where to search.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct SearchOptions {
    /// Only in sessions of exactly this directory.
    pub cwd: Option<Text>,
    /// With `cwd`, also those whose directory is the same folder of this machine, reached through a symbolic link.
    pub follow_links: bool,
    /// With `cwd`, also those in any folder or worktree of its Git repository on this machine.
    pub same_project: bool,
    /// Only in this session.
    pub session_id: Option<Text>,
    /// Only in messages of these roles, or other entries of these types. By default all but `system`.
    pub role: Option<Roles>,
    /// Also in what pi keeps from the model: `excludeFromContext` messages, and what a `context_edit` took back.
    pub include_hidden: bool,
    /// Only in sessions whose metadata matches.
    pub metadata: Option<MetadataFilter>,
    /// Only in entries from this moment on, in milliseconds since 1970.
    pub since: Option<i64>,
    /// Only in entries before this moment.
    pub until: Option<i64>,
    /// At most so many hits; 20 by default.
    pub limit: Option<u32>,
}

/// Which sessions to rank.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct SessionSearchOptions {
    /// Only those of exactly this directory.
    pub cwd: Option<Text>,
    /// With `cwd`, also those whose directory is the same folder of this machine, reached through a symbolic link.
    pub follow_links: bool,
    /// With `cwd`, also those in any folder or worktree of its Git repository on this machine.
    pub same_project: bool,
    /// Only in messages of these roles, or other entries of these types. By default all but `system`.
    pub role: Option<Roles>,
    /// Also in what pi keeps from the model: `excludeFromContext` messages, and what a `context_edit` took back.
    pub include_hidden: bool,
    /// Only those whose metadata matches.
    pub metadata: Option<MetadataFilter>,
    /// Only in entries from this moment on, in milliseconds since 1970.
    pub since: Option<i64>,
    /// Only in entries before this moment.
    pub until: Option<i64>,
    /// Only those whose tool calls have read or changed this file. A relative path matches the end of a path. The text may then be empty.
    pub file: Option<Text>,
    /// The session that asks. Of its own entries, only those count that a compaction has taken out of its context.
    pub current_session_id: Option<Text>,
    /// At most so many sessions; 10 by default.
    pub limit: Option<u32>,
}

impl SessionSearchOptions {
    pub(crate) fn filters(&self) -> SearchOptions {
        let Self { follow_links, same_project, include_hidden, since, until, .. } = *self;
        let (cwd, role, metadata) = (self.cwd.clone(), self.role.clone(), self.metadata.clone());
        SearchOptions {
            cwd,
            follow_links,
            same_project,
            role,
            include_hidden,
            metadata,
            since,
            until,
            session_id: None,
            limit: None,
        }
    }
}

/// What a usage report has a row for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Grouping {
    /// The day, as `2026-03-02`.
    #[default]
    Day,
    /// `provider/model` of the model that answered, or `unknown` for spend that names none.
    Model,
    /// The session's directory.
    Cwd,
    /// The session's id.
    Session,
    /// The ISO week, which starts on Monday, as `2026-W10`.
    Week,
    /// The month, as `2026-03`.
    Month,
    /// The main folder of the Git repository that the session's directory is in on this machine, or else that directory.
    Project,
}

/// What to report on. Times are in milliseconds since 1970, and compared with entries' timestamps.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct UsageOptions {
    /// What to have a row for.
    pub by: Grouping,
    /// The first moment included.
    pub since: Option<i64>,
    /// The first moment left out.
    pub until: Option<i64>,
    /// Only that of the sessions of exactly this directory.
    pub cwd: Option<Text>,
    /// With `cwd`, also those whose directory is the same folder of this machine, reached through a symbolic link.
    pub follow_links: bool,
    /// With `cwd`, also those in any folder or worktree of its Git repository on this machine.
    pub same_project: bool,
    /// Only what the sessions that match have paid, which is not what a fork inherits.
    pub metadata: Option<MetadataFilter>,
    /// An IANA name such as `Europe/Berlin`; UTC by default.
    pub time_zone: Option<Text>,
    /// The first day included, in that zone, as `2026-03-02`.
    pub first_day: Option<Text>,
    /// The last day included.
    pub last_day: Option<Text>,
}

/// How to delete a session.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct DeleteOptions {
    /// Whether what the session cost stays, under its id and directory. By default it does.
    pub keep_usage: Option<bool>,
}

/// Which sessions to delete. At least one of `cutoff`, `metadata` and `removed` must narrow them down.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct PruneOptions {
    /// Only those last written before this time, in milliseconds since 1970.
    pub cutoff: Option<i64>,
    /// Only those whose metadata matches.
    pub metadata: Option<MetadataFilter>,
    /// Only those that pi's files no longer hold. Otherwise they count like any other.
    pub removed: bool,
    /// Only tell which they are.
    pub dry_run: bool,
    /// Whether what they cost stays. By default it does, unless `metadata` is given or a whole scope is pruned. Then the
    /// spend that was kept of such sessions earlier goes too.
    pub keep_usage: Option<bool>,
}

/// Where to redact a text, and what to put there.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct RedactOptions {
    /// Only in this session and its removed versions.
    pub session_id: Option<Text>,
    /// Only in the sessions whose metadata matches.
    pub metadata: Option<MetadataFilter>,
    /// By default `[redacted]`.
    pub replacement: Option<Text>,
}

/// How to import.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct ImportOptions {
    /// Refuse a file that needs any repair.
    pub strict: bool,
    /// Bring back sessions that were imported and then deleted.
    pub restore_deleted: bool,
}

/// Which program is to read an export.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub enum Dialect {
    /// pi-agent-core's JSONL store. Entries come out byte for byte.
    #[default]
    Harness,
    /// The `pi` command.
    Cli,
}

/// How to export.
#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct ExportOptions {
    /// Which program is to read the file.
    pub dialect: Dialect,
    /// Replace an existing file, unless it is a database.
    pub overwrite: bool,
}

/// Which turn events are meant.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS), ts(optional_fields = nullable))]
pub struct EventFilter {
    /// Only this turn's.
    pub turn_id: Option<Text>,
    /// Only those with a greater `seq`.
    pub after: u32,
    /// Only the first so many.
    pub limit: Option<u32>,
}

/// What to copy to another store.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub struct CopyOptions {
    /// Only these sessions. Without it all are copied, and so is what deleted ones have paid.
    pub ids: Option<Vec<Text>>,
}
