//! The table of sessions.

use rusqlite::{Row, ToSql};
use serde::{Deserialize, Serialize};

use super::metadata_terms;
use crate::base::{Error, Json, Micros, Result, Text, time, unless_damaged};
use crate::engine::{EntryMap, Publication, SessionKey, SessionRecord, SessionRef, WaitPolicy};
use crate::model::{Header, OwnerId};
use crate::sqlite::connection::{Transaction, busy};
use crate::sqlite::encoding::Checksummed;

/// The columns that [`SessionRow::read`] takes, for a query on `sessions`.
pub(crate) const SESSION_COLUMNS: &str = "sessions.key, sessions.header,
    CASE WHEN sessions.parent_file IS NOT NULL THEN (
        SELECT parent.id FROM sources JOIN sessions AS parent ON parent.key = sources.session
        WHERE sources.alias = sessions.parent_file OR sources.origin = sessions.parent_file ORDER BY parent.key LIMIT 1
    ) END";

#[derive(Serialize, Deserialize)]
struct StoredHeader {
    header: Json,
    #[serde(rename = "layout")]
    map_checksum: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<Text>,
    #[serde(default, rename = "removed", skip_serializing_if = "std::ops::Not::not")]
    is_removed: bool,
}

impl StoredHeader {
    fn encode(map: &EntryMap, header: &Header, name: Option<&Text>, is_removed: bool) -> Result<Checksummed> {
        let header = Json::parse(header.fields.as_str())?;
        Checksummed::new(
            &Self { header, map_checksum: map.checksum(), name: name.cloned(), is_removed },
            map.key,
        )
    }
}

/// What a session's `header` column says. False if that is damaged.
pub(crate) fn is_removed(key: SessionKey, header: &Checksummed) -> bool {
    #[derive(Deserialize)]
    struct Flag {
        #[serde(default)]
        removed: bool,
    }
    header.open(key, "a session's header").is_ok_and(|flag: Flag| flag.removed)
}

/// What an append never changes about a session, apart from ending a given name.
pub(crate) struct SessionRow {
    pub record: SessionRecord,
    map_checksum: u64,
}

impl SessionRow {
    pub fn read(row: &Row) -> Result<Self> {
        let key = row.get(0)?;
        let stored: StoredHeader = row.get::<_, Checksummed>(1)?.open(key, "a session's header")?;
        let header = Header::parse(stored.header.as_str().to_owned())?;
        let record = SessionRecord {
            key,
            header,
            imported_parent: row.get(2)?,
            given_name: stored.name,
            is_removed: stored.is_removed,
        };
        Ok(Self { record, map_checksum: stored.map_checksum })
    }

    pub fn by_key(tx: &Transaction, key: SessionKey) -> Result<Option<Self>> {
        let sql = format!("SELECT {SESSION_COLUMNS} FROM sessions WHERE key = ?1 AND id IS NOT NULL");
        tx.row(&sql, [key], Self::read)
    }

    pub fn by_id(tx: &Transaction, id: &Text) -> Result<Option<Self>> {
        match tx.row(&format!("SELECT {SESSION_COLUMNS} FROM sessions WHERE id = ?1"), [id], Self::read)? {
            Some(row) if row.record.header.id != *id => Err(Error::damaged("the index of sessions")),
            found => Ok(found),
        }
    }

    pub fn entry_map(&self, tx: &Transaction) -> Result<EntryMap> {
        let map = EntryMap::load(tx, self.record.key)?;
        if map.checksum() == self.map_checksum {
            Ok(map)
        } else {
            Err(Error::damaged("the record of what it shares with other sessions"))
        }
    }
}

pub(crate) fn key_of(tx: &Transaction, id: &Text) -> Result<Option<SessionKey>> {
    tx.value("SELECT key FROM sessions WHERE id = ?1", [id])
}

pub(crate) fn is_visible(tx: &Transaction, key: SessionKey) -> Result<bool> {
    Ok(tx.value::<SessionKey>("SELECT key FROM sessions WHERE key = ?1 AND id IS NOT NULL", [key])?.is_some())
}

pub(crate) fn exists(tx: &Transaction, session: &SessionRef) -> Result<bool> {
    Ok(key_of(tx, &session.id)? == Some(session.key))
}

/// Adds a row that no reader sees yet.
pub(crate) fn reserve(tx: &Transaction, builder: Option<OwnerId>) -> Result<SessionKey> {
    tx.run("INSERT INTO sessions (builder) VALUES (?1)", [builder])?;
    Ok(tx.last_key())
}

/// Makes the reserved session of `map` visible. Its row in `logs` is the caller's to write.
pub(crate) fn publish(tx: &Transaction, map: &EntryMap, publication: &Publication) -> Result<SessionRow> {
    let Publication { header, given_name, is_removed, updated, parent_alias, .. } = publication;
    if key_of(tx, &header.id)?.is_some() {
        return Err(Error::session_exists(&header.id));
    }
    let stored = StoredHeader::encode(map, header, given_name.as_ref(), *is_removed)?;
    metadata_terms::add(tx, map.key, &header.terms())?;
    tx.run(
        "UPDATE sessions SET id = ?2, builder = NULL, cwd = ?3, created_at = ?4, active_at = ?5,
                             parent_file = ?6, header = ?7 WHERE key = ?1",
        (map.key, &header.id, &header.cwd, header.created(), updated, parent_alias, stored),
    )?;
    SessionRow::by_key(tx, map.key)?.ok_or_else(|| Error::session_not_found(&header.id))
}

pub(crate) fn replace_record(tx: &Transaction, map: &EntryMap, record: &SessionRecord) -> Result<()> {
    let stored = StoredHeader::encode(map, &record.header, record.given_name.as_ref(), record.is_removed)?;
    tx.run(
        "UPDATE sessions SET header = ?2, cwd = ?3 WHERE key = ?1",
        (map.key, stored, &record.header.cwd),
    )?;
    metadata_terms::replace(tx, map.key, &record.header.terms())
}

/// Indexes the metadata of the sessions that version 1 stored.
pub(crate) fn backfill_terms(tx: &Transaction) -> Result<()> {
    tx.each("SELECT key, header, NULL FROM sessions NOT INDEXED WHERE id IS NOT NULL", [], |row| {
        if let Some(SessionRow { record, .. }) = unless_damaged(SessionRow::read(row))? {
            metadata_terms::add(tx, record.key, &record.header.terms())?;
        }
        Ok(true)
    })
}

/// Deletes a session in the eyes of every reader, and leaves its rows to be collected as garbage.
pub(crate) fn hide(tx: &Transaction, key: SessionKey) -> Result<()> {
    const SQL: &str =
        "UPDATE sessions SET id = NULL, cwd = NULL, active_at = NULL, parent_file = NULL, header = NULL
                       WHERE key = ?1";
    tx.run(SQL, [key])?;
    metadata_terms::replace(tx, key, &[])?;
    tx.run("UPDATE logs SET head = NULL WHERE key = ?1", [key])?;
    tx.run("UPDATE sources SET session = NULL WHERE session = ?1", [key])?;
    Ok(())
}

/// Moves a session to the top of the list. While it is there already, two indexes are left alone.
pub(crate) fn note_activity(tx: &Transaction, key: SessionKey, now: Micros) -> Result<()> {
    let top = tx.row("SELECT key, active_at FROM sessions ORDER BY active_at DESC LIMIT 1", [], |row| {
        Ok((row.get::<_, SessionKey>(0)?, row.get::<_, Option<Micros>>(1)?.unwrap_or_default()))
    })?;
    if !top.is_some_and(|(top, since)| top == key && now.abs_diff(since) < time::SECOND.unsigned_abs()) {
        tx.run("UPDATE sessions SET active_at = ?2 WHERE key = ?1", (key, now))?;
    }
    Ok(())
}

/// Fails as busy if the transaction may not wait, and the session with this value in `column` has a large header.
pub(crate) fn require_quick_header(tx: &Transaction, column: &str, value: impl ToSql) -> Result<()> {
    let sql = || format!("SELECT octet_length(header) > 65536 FROM sessions WHERE {column} = ?1");
    if tx.wait == WaitPolicy::Never && tx.value(&sql(), [value])? == Some(true) {
        Err(busy())
    } else {
        Ok(())
    }
}
