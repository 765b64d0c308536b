//! One connection to a database.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rusqlite::config::DbConfig;

use super::errors::not_a_store;
use super::transaction::Transaction;
use super::wal_gauge::WalGauge;
use super::{database_file, schema, waiting};
use crate::base::{Error, ErrorKind, Result, abort, files};
use crate::engine::WaitPolicy;
use crate::model::{Durability, StoreOptions};

const STEPS_BETWEEN_ABORT_CHECKS: i32 = 10_000;

pub(crate) struct Connection {
    pub(super) sqlite: rusqlite::Connection,
    /// For a migrated copy, what it was made of, and until when that need not be asked for news.
    pub(super) original: Option<(Box<Connection>, Instant)>,
    /// While set, closing does not fold this WAL into the database, which is not ours to change.
    protected_wal: Option<PathBuf>,
    /// It takes no locks and sees no later write, so it must not be kept.
    pub is_immutable: bool,
    /// SQLite's counts of others' commits and of its own changes, when it was last asked for news.
    last_seen: Cell<Option<(i64, u64)>>,
    skips_syncs: Cell<bool>,
}

impl Connection {
    /// Writes nothing to a file that is not a store of a known format. `gauge` hears the WAL's length.
    pub fn open(path: Option<&Path>, options: &StoreOptions, gauge: &Arc<WalGauge>) -> Result<Self> {
        let Some(path) = path else { return Self::new(rusqlite::Connection::open_in_memory()?, None, false) };
        let wal = files::sibling(path, "-wal");
        let connection = database_file::open_shared(path)?;
        let mut connection = Self::new(connection, Some(wal.clone()), false)?;
        let mut version = connection.version();
        let lacks_side_files = |error: &Error| matches!(error.kind(), ErrorKind::ReadOnly | ErrorKind::Io);
        if options.read_only && version.as_ref().is_err_and(lacks_side_files) && files::size(&wal) == 0 {
            connection = Self::new(database_file::open_immutable(path)?, None, true)?;
            version = connection.version();
        }
        // SQLite takes a file of one byte for an empty one.
        if version? == 0 && files::size(path) == 1 {
            return Err(not_a_store("it is not a SQLite database"));
        }
        connection.tx(WaitPolicy::Full).script("PRAGMA secure_delete = ON")?;
        if options.read_only {
            connection.tx(WaitPolicy::Full).script("PRAGMA query_only = ON")?;
        } else {
            connection.protected_wal = None;
            let gauge = Arc::clone(gauge);
            // This also turns off SQLite's own checkpoints, which would run on the committing thread.
            connection.sqlite.wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, length| {
                gauge.set(length);
                Ok(())
            }))?;
        }
        Ok(connection)
    }

    pub(super) fn new(
        mut connection: rusqlite::Connection,
        protected_wal: Option<PathBuf>,
        is_immutable: bool,
    ) -> Result<Self> {
        connection.busy_handler(Some(|_| waiting::pause()))?;
        connection.set_prepared_statement_cache_capacity(96);
        connection.progress_handler(STEPS_BETWEEN_ABORT_CHECKS, Some(abort::is_requested))?;
        // Otherwise SQLite plans some statements again for each new value of a parameter.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Self {
            sqlite: connection,
            original: None,
            protected_wal,
            is_immutable,
            last_seen: Cell::new(None),
            skips_syncs: Cell::new(false),
        })
    }

    pub fn tx(&self, wait: WaitPolicy) -> Transaction<'_> {
        Transaction::autocommit(&self.sqlite, wait)
    }

    /// Runs `work` in a transaction, unless a later release has migrated the store meanwhile.
    pub fn transact<T>(
        &self,
        wait: WaitPolicy,
        begin: &str,
        work: impl FnOnce(&Transaction) -> Result<T>,
    ) -> Result<T> {
        self.tx(wait).within(begin, |tx| schema::refuse_newer(tx).and_then(|()| work(tx)))
    }

    /// Whether anything has been committed since this connection was last asked.
    pub fn has_news(&self) -> Result<bool> {
        let others = self.tx(WaitPolicy::Full).value("PRAGMA data_version", [])?.unwrap_or_default();
        let now = Some((others, self.sqlite.total_changes()));
        Ok(self.last_seen.replace(now) != now)
    }

    /// Whether it is a copy of a database that has been written since.
    pub fn is_outdated(&self) -> bool {
        self.original
            .as_ref()
            .is_some_and(|(original, grace)| Instant::now() >= *grace && original.has_news() != Ok(false))
    }

    pub fn version(&self) -> Result<usize> {
        self.tx(WaitPolicy::Full).within("BEGIN", schema::version)
    }

    pub fn set_durability(&self, durability: Durability, is_wal: bool) -> Result<()> {
        self.tx(WaitPolicy::Full).script(match (durability, is_wal) {
            (Durability::Process, true) => "PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON",
            // FULL does not sync the journal's removal, and a journal that a power cut brought back would be rolled
            // onto a file that has been shortened since.
            (Durability::Process, false) => "PRAGMA synchronous = EXTRA",
            (Durability::Auto | Durability::Power, _) => "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON",
        })?;
        self.tx(WaitPolicy::Full).script("PRAGMA journal_size_limit = 16777216")
    }

    /// Commits without a sync, until it is next lent.
    pub fn skip_syncs(&self) -> Result<()> {
        self.skips_syncs.set(true);
        self.tx(WaitPolicy::Full).script("PRAGMA synchronous = NORMAL")
    }

    pub fn resume_syncs(&self) -> Result<()> {
        if self.skips_syncs.get() {
            self.tx(WaitPolicy::Full).script("PRAGMA synchronous = EXTRA")?;
            self.skips_syncs.set(false);
        }
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        waiting::until(None);
        if self.protected_wal.as_deref().is_some_and(|wal| files::size(wal) > 0) {
            _ = self.sqlite.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}
