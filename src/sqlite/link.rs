//! One connection to a database.

use std::fmt::Write;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::checkpoint::WalGauge;
use super::database::Pace;
use super::failure::not_a_store;
use super::tx::Tx;
use super::{schema, waiting};
use crate::{Durability, Error, ErrorKind, Result, StoreOptions, files};

/// What SQLite adds to a database's name for its other files.
pub(super) const SIDE_FILES: [&str; 3] = ["-wal", "-shm", "-journal"];

/// Closing any descriptor of a file drops all of the process's locks on it. So no connection opens
/// while [`create_file`] holds one.
static OPENING: Mutex<()> = Mutex::new(());

pub(super) struct Link {
    connection: Connection,
    /// While set, closing leaves this write-ahead log alone unless it is empty.
    guarded_log: Option<PathBuf>,
    /// It takes no locks and sees no later write, so it must not be kept.
    pub is_snapshot: bool,
}

/// Creates an empty, owner-only file, whose mode SQLite gives its side files too. False if there is one.
pub(super) fn create_file(path: &Path) -> Result<bool> {
    files::create_folder_of(path)?;
    let _no_connection_opens = OPENING.lock();
    match files::create_private(path) {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(Error::io("create", path, &error)),
    }
}

/// Whether a file is a database or a side file of one, found out without disturbing its locks.
pub(super) fn is_database(path: &Path) -> bool {
    let name = path.to_string_lossy();
    let main = SIDE_FILES.iter().find_map(|suffix| name.strip_suffix(suffix)).map_or(path, Path::new);
    let is_foreign = |error: rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::NotADatabase);
    files::size(main) > 1
        && open_snapshot(main)
            .is_ok_and(|connection| !connection.execute_batch("PRAGMA schema_version").is_err_and(is_foreign))
}

fn open_snapshot(path: &Path) -> rusqlite::Result<Connection> {
    let mut uri = "file:".to_owned();
    path.as_os_str().as_encoded_bytes().iter().for_each(|byte| _ = write!(uri, "%{byte:02x}"));
    let _no_file_is_created = OPENING.lock();
    Connection::open_with_flags(
        uri + "?immutable=1",
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )
}

impl Link {
    /// Writes nothing to a file that is not a store of a known format. `gauge` hears the log's length.
    pub fn open(path: Option<&Path>, options: &StoreOptions, gauge: &Arc<WalGauge>) -> Result<Self> {
        let Some(path) = path else { return Self::new(Connection::open_in_memory()?, None, false) };
        let log = files::sibling(path, "-wal");
        // Even a reader opens for writing, since only then does SQLite remove its side files again.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = {
            let _no_file_is_created = OPENING.lock();
            Connection::open_with_flags(path, flags)?
        };
        let mut link = Self::new(connection, Some(log.clone()), false)?;
        let mut version = link.version();
        let lacks_side_files = |error: &Error| matches!(error.kind(), ErrorKind::ReadOnly | ErrorKind::Io);
        if options.read_only && version.as_ref().is_err_and(lacks_side_files) && files::size(&log) == 0 {
            link = Self::new(open_snapshot(path)?, None, true)?;
            version = link.version();
        }
        // SQLite takes a file of one byte for an empty one.
        if version? == 0 && files::size(path) == 1 {
            return Err(not_a_store("it is not a SQLite database"));
        }
        if options.read_only {
            link.tx(Pace::Patient).script("PRAGMA query_only = ON")?;
        } else {
            link.guarded_log = None;
            let gauge = Arc::clone(gauge);
            // This also turns off SQLite's own checkpoints, which would run on the committing thread.
            link.connection.wal_hook(Some(move |_: &mut rusqlite::hooks::Wal, length| {
                gauge.set(length);
                Ok(())
            }))?;
        }
        Ok(link)
    }

    fn new(mut connection: Connection, guarded_log: Option<PathBuf>, is_snapshot: bool) -> Result<Self> {
        connection.busy_handler(Some(|_| waiting::pause()))?;
        connection.set_prepared_statement_cache_capacity(96);
        // Otherwise SQLite plans some statements again for each new value of a parameter.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        Ok(Self { connection, guarded_log, is_snapshot })
    }

    pub fn tx(&self, pace: Pace) -> Tx<'_> {
        Tx::none(&self.connection, pace)
    }

    /// Runs `work` in a transaction, unless a later release has migrated the store meanwhile.
    pub fn transact<T>(&self, pace: Pace, begin: &str, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.tx(pace).within(begin, |tx| schema::refuse_newer(tx).and_then(|()| work(tx)))
    }

    pub fn version(&self) -> Result<usize> {
        self.tx(Pace::Patient).within("BEGIN", schema::version)
    }

    pub fn set_durability(&self, durability: Durability, is_wal: bool) -> Result<()> {
        self.tx(Pace::Patient).script(match (durability, is_wal) {
            (Durability::Process, true) => "PRAGMA synchronous = NORMAL; PRAGMA checkpoint_fullfsync = ON",
            (Durability::Process, false) => "PRAGMA synchronous = FULL",
            (Durability::Power, _) => "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON",
        })?;
        self.tx(Pace::Patient).script("PRAGMA journal_size_limit = 16777216")
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        waiting::until(None);
        if self.guarded_log.as_deref().is_some_and(|log| files::size(log) > 0) {
            _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}
