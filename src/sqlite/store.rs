//! A database of sessions.

use std::path::Path;
use std::sync::Arc;

use super::catalog::{self, Debut, Listing};
use super::database::{Database, Pace};
use super::layout::Layout;
use super::link;
use super::session::{Session, in_session};
use super::tx::Tx;
use crate::header::Header;
use crate::state::State;
use crate::{Error, ErrorKind, NewSession, Result, StoreOptions, Text, files, jsonl, time};

/// The key of the session that a database of its own was created for.
const MAIN_SESSION: &str = "main";

/// Many sessions in one SQLite database. Clones share it, and any thread or process may use it at once.
#[derive(Clone)]
pub struct Store {
    pub(super) database: Arc<Database>,
}

impl Store {
    /// Opens the database at `path`, or a private one in memory for `":memory:"`.
    pub fn open(path: impl AsRef<Path>, options: StoreOptions) -> Result<Self> {
        if path.as_ref() == Path::new(":memory:") {
            return Database::open(None, options).map(|database| Self { database });
        }
        let path = files::absolute(path.as_ref())?;
        match path.metadata() {
            Ok(found) if found.is_file() => {}
            Ok(_) => {
                return Err(ErrorKind::NotAStore
                    .because(format!("{} is not a file. Name the database in it", path.display())));
            }
            Err(_) if options.create && !options.read_only => {
                refuse_session_path(&path)?;
                link::create_file(&path)?;
            }
            Err(error) => return Err(Error::io("open", &path, &error)),
        }
        let opened = Database::open(Some(&path), options);
        opened.map(|database| Self { database }).map_err(|error| explain_jsonl(error, &path))
    }

    /// Creates a database that holds one session. Fails if there is any file at `path`.
    pub(crate) fn create_single(
        path: impl AsRef<Path>,
        session: &NewSession,
        options: StoreOptions,
    ) -> Result<Self> {
        let (path, now) = (files::absolute(path.as_ref())?, time::now());
        let header = Header::new(session, now)?;
        if options.read_only {
            return Err(
                ErrorKind::ReadOnly.because(format!("Cannot create {} with `readOnly`", path.display()))
            );
        } else if !link::create_file(&path)? {
            return Err(ErrorKind::AlreadyExists
                .because(format!("{} already exists. Open it, or choose another path", path.display())));
        }
        let created = Self::open(&path, options).and_then(|store| {
            store.write(|tx| tx.set_fact(MAIN_SESSION, create(tx, &header, now)?.key)).map(|()| store)
        });
        // After these two the file is no longer only ours: another process has found it and is using it.
        let is_shared = |error: &Error| matches!(error.kind(), ErrorKind::Busy | ErrorKind::AlreadyExists);
        if created.as_ref().is_err_and(|error| !is_shared(error)) {
            _ = std::fs::remove_file(&path);
        }
        created
    }

    /// The database's absolute path, or `":memory:"`.
    pub fn path(&self) -> &str {
        &self.database.name
    }

    /// Creates an empty session.
    pub fn create(&self, session: &NewSession) -> Result<Session> {
        let now = time::now();
        let header = Header::new(session, now)?;
        self.write(|tx| Session::load(&self.database, tx, &create(tx, &header, now)?))
    }

    /// Opens a session. That reads no entry.
    pub fn session(&self, id: &Text) -> Result<Session> {
        let open = |tx: &Tx| {
            Session::load(&self.database, tx, &Listing::by_id(tx, id)?.ok_or_else(|| catalog::not_found(id))?)
        };
        self.database.read(Pace::Patient, open).map_err(|error| in_session(error, &self.database, id))
    }

    /// Opens the session with this id, or creates it if there is none. Processes that race all get the same one.
    pub fn open_or_create(&self, session: &NewSession) -> Result<Session> {
        let Some(id) = &session.id else { return self.create(session) };
        match self.session(id) {
            Err(error) if error.kind() == ErrorKind::NotFound => match self.create(session) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => self.session(id),
                created => created,
            },
            opened => opened,
        }
    }

    /// The id of the session that [`Store::create_single`] made, or else of the only one there is.
    pub(crate) fn single_id(&self) -> Result<Text> {
        let mut ids: Vec<Text> = self.read(|tx| {
            tx.column(
                "SELECT id FROM sessions WHERE id IS NOT NULL AND key = coalesce(?1, key) LIMIT 2",
                [tx.fact(MAIN_SESSION)?],
            )
        })?;
        match (ids.pop(), ids.is_empty()) {
            (Some(id), true) => Ok(id),
            (Some(_), false) => Err(ErrorKind::InvalidSession
                .because(format!("{0} holds several sessions. Name one as {0}#<id>", self.path()))),
            (None, _) => Err(catalog::not_found(&self.path().into())),
        }
    }

    /// Waits for calls in progress and folds the write-ahead log in. Later calls on the store, its
    /// clones and its sessions fail as closed. Dropping the last of them is as safe.
    pub fn close(&self) {
        self.database.close();
    }

    pub(super) fn read<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.database.read(Pace::Patient, work).map_err(|error| self.locate(error))
    }

    pub(super) fn write<T>(&self, work: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        self.database.write(Pace::Patient, work).map_err(|error| self.locate(error))
    }

    pub(super) fn locate(&self, error: Error) -> Error {
        error.within(|| self.path().to_owned())
    }
}

impl std::fmt::Debug for Store {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Store").field(&self.path()).finish()
    }
}

fn create(tx: &Tx, header: &Header, now: time::Micros) -> Result<Listing> {
    let layout = Layout::own(catalog::reserve(tx, None)?);
    catalog::publish(
        tx,
        Debut { header, layout: &layout, state: State::default(), updated: now, parent_file: None },
    )
}

/// `<database>#<id>` names a session, so a new database by that name is surely a mistake.
fn refuse_session_path(path: &Path) -> Result<()> {
    let name = path.to_string_lossy();
    match name.match_indices('#').map(|(at, _)| &name[..at]).find(|start| Path::new(start).is_file()) {
        Some(database) if link::is_database(Path::new(database)) => Err(ErrorKind::InvalidArgument
            .because(format!("{name} names a session. Open {database}, and then the session by its id"))),
        _ => Ok(()),
    }
}

fn explain_jsonl(error: Error, path: &Path) -> Error {
    if error.kind() != ErrorKind::NotAStore || link::is_database(path) || jsonl::first_header(path).is_err() {
        return error;
    }
    ErrorKind::NotAStore.because(format!(
        "{} is a JSONL session file, not a SQLite store. Import it with importJsonl() or \
         `pi-sessions import`, or open it through a SqliteSessionRepo",
        path.display()
    ))
}
