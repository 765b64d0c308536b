//! The kinds of operation amid which the power is cut.

/// A kind of operation. Each is one call of the store's, and so must happen whole or not at all.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    CreateStore,
    CreateSession,
    Append,
    Batch,
    /// An append to each session, through several handles, in one commit.
    Group,
    /// A batch so large that the background thread checkpoints and packs.
    Flood,
    Fork,
    ForkAt,
    Delete,
    Pack,
    Transitions,
    /// The record after which a tool may have its effect.
    ToolStart,
    /// A run's entry, with what the journal gets in the same commit.
    Step,
    /// A run's start or end, which waits for no sync.
    UnsyncedStep,
    /// A turn event, or the host's state.
    HostValue,
    /// It writes the index.
    Search,
    Close,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::CreateStore => "in store creation",
            Self::CreateSession => "in session creation",
            Self::Append => "in appends",
            Self::Batch => "in batches",
            Self::Group => "in group commits",
            Self::Flood => "in 5 MB batches",
            Self::Fork => "in whole forks",
            Self::ForkAt => "in forks at an entry",
            Self::Delete => "in deletes",
            Self::Pack => "in packing",
            Self::Transitions => "in journal transitions",
            Self::ToolStart => "in starts of tools",
            Self::Step => "in steps of a run",
            Self::UnsyncedStep => "in starts and ends of runs",
            Self::HostValue => "in journal values",
            Self::Search => "in indexing",
            Self::Close => "in closing",
        }
    }
}
