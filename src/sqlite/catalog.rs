//! The table of sessions.

use rusqlite::Row;
use serde::{Deserialize, Serialize};

use super::database::Database;
use super::head::Head;
use super::layout::Layout;
use super::position::Key;
use super::seal::Sealed;
use super::tx::Tx;
use crate::header::Header;
use crate::presence::Token;
use crate::state::State;
use crate::time::{self, Micros};
use crate::{Error, ErrorKind, Json, Metadata, Result, Text};

/// The columns that [`Listing::read`] takes, for a query on `sessions`.
pub(super) const LISTING: &str = "sessions.key, sessions.header,
    CASE WHEN sessions.parent_file IS NOT NULL THEN (
        SELECT parent.id FROM sources JOIN sessions AS parent ON parent.key = sources.session
        WHERE sources.alias = sessions.parent_file ORDER BY parent.key LIMIT 1
    ) END";

#[derive(Debug, Clone)]
pub(super) struct Identity {
    pub key: Key,
    pub id: Text,
}

#[derive(Serialize, Deserialize)]
struct StoredHeader {
    header: Json,
    layout: u64,
}

/// What never changes about a session.
pub(super) struct Listing {
    pub key: Key,
    pub header: Header,
    layout_sum: u64,
    imported_parent: Option<Text>,
}

impl Listing {
    pub fn read(row: &Row) -> Result<Self> {
        let key = row.get(0)?;
        let stored: StoredHeader = row.get::<_, Sealed>(1)?.open(key, "a session's header")?;
        let header = Header::parse(stored.header.as_str().to_owned())?;
        Ok(Self { key, header, layout_sum: stored.layout, imported_parent: row.get(2)? })
    }

    pub fn by_key(tx: &Tx, key: Key) -> Result<Option<Self>> {
        tx.row(
            &format!("SELECT {LISTING} FROM sessions WHERE key = ?1 AND id IS NOT NULL"),
            [key],
            Self::read,
        )
    }

    pub fn by_id(tx: &Tx, id: &Text) -> Result<Option<Self>> {
        match tx.row(&format!("SELECT {LISTING} FROM sessions WHERE id = ?1"), [id], Self::read)? {
            Some(listing) if listing.header.id != *id => Err(Error::damaged("the index of sessions")),
            found => Ok(found),
        }
    }

    pub fn identity(&self) -> Identity {
        Identity { key: self.key, id: self.header.id.clone() }
    }

    pub fn layout(&self, tx: &Tx) -> Result<Layout> {
        let layout = Layout::load(tx, self.key)?;
        if layout.checksum() == self.layout_sum {
            Ok(layout)
        } else {
            Err(Error::damaged("the record of what it shares with other sessions"))
        }
    }

    pub fn metadata(&self, database: &Database) -> Metadata {
        let mut metadata = self.header.metadata(database.session_path(&self.header.id));
        if let Some(parent) = &self.imported_parent {
            metadata.parent_session_path = Some(database.session_path(parent));
        }
        metadata
    }
}

pub(super) fn key_of(tx: &Tx, id: &Text) -> Result<Option<Key>> {
    tx.value("SELECT key FROM sessions WHERE id = ?1", [id])
}

pub(super) fn is_visible(tx: &Tx, key: Key) -> Result<bool> {
    Ok(tx.value::<Key>("SELECT key FROM sessions WHERE key = ?1 AND id IS NOT NULL", [key])?.is_some())
}

pub(super) fn not_found(id: &Text) -> Error {
    ErrorKind::NotFound.because(format!("Session not found: {id}"))
}

pub(super) fn taken(id: &Text) -> Error {
    ErrorKind::AlreadyExists.because(format!("Session {id} already exists. Open it, or choose another id"))
}

pub(super) fn refuse_taken(tx: &Tx, id: &Text) -> Result<()> {
    key_of(tx, id)?.map_or(Ok(()), |_| Err(taken(id)))
}

/// Adds a row that no reader sees yet.
pub(super) fn reserve(tx: &Tx, builder: Option<Token>) -> Result<Key> {
    tx.run("INSERT INTO sessions (builder) VALUES (?1)", [builder])?;
    Ok(tx.last_key())
}

pub(super) struct Debut<'a> {
    pub header: &'a Header,
    pub layout: &'a Layout,
    pub state: State,
    pub updated: Micros,
    pub parent_file: Option<String>,
}

/// Makes a reserved session visible.
pub(super) fn publish(tx: &Tx, debut: Debut) -> Result<Listing> {
    let Debut { header, layout, state, updated, parent_file } = debut;
    let session = Identity { key: layout.key, id: header.id.clone() };
    refuse_taken(tx, &header.id)?;
    let stored = StoredHeader { header: Json::parse(header.fields.as_str())?, layout: layout.checksum() };
    let sealed = Sealed::new(&stored, session.key)?;
    tx.run(
        "UPDATE sessions SET id = ?2, builder = NULL, cwd = ?3, created_at = ?4, active_at = ?5,
                             parent_file = ?6, header = ?7 WHERE key = ?1",
        (session.key, &header.id, &header.cwd, header.created(), updated, parent_file, sealed),
    )?;
    Head::reset(tx, &session, state, updated)?;
    Listing::by_key(tx, session.key)?.ok_or_else(|| not_found(&header.id))
}

/// Moves a session to the top of the list. While it is there already, two indexes are left alone.
pub(super) fn note_activity(tx: &Tx, key: Key, now: Micros) -> Result<()> {
    let top = tx.row("SELECT key, active_at FROM sessions ORDER BY active_at DESC LIMIT 1", [], |row| {
        Ok((row.get::<_, Key>(0)?, row.get::<_, Option<Micros>>(1)?.unwrap_or_default()))
    })?;
    if !top.is_some_and(|(top, since)| top == key && now.abs_diff(since) < time::SECOND.unsigned_abs()) {
        tx.run("UPDATE sessions SET active_at = ?2 WHERE key = ?1", (key, now))?;
    }
    Ok(())
}
