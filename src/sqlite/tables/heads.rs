//! A session's *head*: its derived state, in the one row of `logs` that every append rewrites.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::sessions;
use crate::base::{Error, Micros, Result, Text};
use crate::engine::{SessionKey, SessionRef, source_was_redacted};
use crate::model::{Edition, Seq, State};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, checksum, seed, seq_of};

/// Ids wait in the head and enter their index together, which spares most appends a third b-tree.
const MAX_RECENT_IDS: usize = 64;

pub(crate) type IdHash = i32;

pub(crate) fn id_hash(id: &Text) -> IdHash {
    seq_of(checksum(id.escaped().as_bytes(), 0).cast_signed()).cast_signed()
}

thread_local! {
    /// The head that this thread last saved. While the row still has those bytes, it need not be parsed.
    static LAST_SAVED: RefCell<Option<(Checksummed, Head)>> = const { RefCell::new(None) };
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Head {
    pub state: State,
    /// The hashes of the last entries' ids, which are not in the table `entry_ids` yet.
    #[serde(with = "hexadecimal")]
    pub recent_ids: Vec<IdHash>,
}

impl Head {
    /// Fails as not found once the session has been deleted.
    pub fn load(tx: &Transaction, session: &SessionRef) -> Result<Self> {
        Self::load_if_created(tx, session, None)
    }

    /// The same, and fails as not found if the session with that key is of another time, as after a restore.
    pub fn load_if_created(tx: &Transaction, session: &SessionRef, created: Option<Micros>) -> Result<Self> {
        const SQL: &str = "SELECT head FROM sessions LEFT JOIN logs USING (key)
                           WHERE key = ?1 AND id = ?2 AND (?3 IS NULL OR created_at = ?3)";
        let row = tx
            .row(SQL, (session.key, &session.id, created), |row| Ok(row.get::<_, Option<Checksummed>>(0)?))?;
        let stored = row.ok_or_else(|| Error::session_not_found(&session.id))?;
        let stored = stored.ok_or_else(|| Error::damaged("its derived state"))?;
        match LAST_SAVED.take() {
            Some((saved, head)) if saved == stored => Ok(head),
            _ => Self::decode(&stored, session),
        }
    }

    pub fn decode(stored: &Checksummed, session: &SessionRef) -> Result<Self> {
        stored.open(seed(session.key, &session.id), "its derived state")
    }

    pub fn encode(&self, session: &SessionRef) -> Result<Checksummed> {
        Checksummed::new(self, seed(session.key, &session.id))
    }

    /// Stores the state of a session whose ids are all in their index. `updated` is for a log with no row yet.
    pub fn reset(tx: &Transaction, session: &SessionRef, state: State, updated: Micros) -> Result<()> {
        const SQL: &str = "INSERT INTO logs (key, length, updated_at, loose_from, loose_bytes, head)
                           VALUES (?1, ?2, ?3, ?2, 0, ?4) ON CONFLICT DO UPDATE SET length = ?2, head = ?4";
        let head = Self { state, recent_ids: Vec::new() };
        tx.run(SQL, (session.key, head.state.count, updated, head.encode(session)?)).map(drop)
    }

    /// Lets the next load on this thread skip parsing.
    pub fn remember(self, stored: Checksummed) {
        LAST_SAVED.set(Some((stored, self)));
    }

    pub fn recent(&self) -> impl Iterator<Item = (IdHash, Seq)> {
        self.recent_ids.iter().rev().copied().zip((0..self.state.count).rev())
    }

    /// Moves the recent ids to their index if there are enough of them, and says whether it did.
    pub fn index_ids_if_due(&mut self, tx: &Transaction, log: SessionKey) -> Result<bool> {
        let is_due = self.recent_ids.len() >= MAX_RECENT_IDS;
        if is_due {
            self.index_recent_ids(tx, log)?;
        }
        Ok(is_due)
    }

    fn index_recent_ids(&mut self, tx: &Transaction, log: SessionKey) -> Result<()> {
        self.recent().try_for_each(|id| index_id(tx, log, id))?;
        self.recent_ids.clear();
        Ok(())
    }

    /// Lets a fork find every entry that the session has now, even after it is deleted.
    pub fn prepare_to_share(tx: &Transaction, session: &SessionRef, edition: Edition) -> Result<()> {
        let mut head = Self::load(tx, session)?;
        if head.state.edition != edition {
            return Err(source_was_redacted());
        }
        head.index_recent_ids(tx, session.key)?;
        head.save(tx, session)
    }

    /// Takes the hints of `state`, unless the session has changed or gone since.
    pub fn save_hints(tx: &Transaction, session: &SessionRef, state: &State) -> Result<()> {
        if !sessions::exists(tx, session)? {
            return Ok(());
        }
        let mut head = Self::load(tx, session)?;
        head.state.hints = state.hints.clone();
        if head.state.digest == state.digest { head.save(tx, session) } else { Ok(()) }
    }

    pub fn save(&self, tx: &Transaction, session: &SessionRef) -> Result<()> {
        tx.run("UPDATE logs SET head = ?2 WHERE key = ?1", (session.key, self.encode(session)?)).map(drop)
    }
}

pub(crate) fn index_id(tx: &Transaction, log: SessionKey, (hash, seq): (IdHash, Seq)) -> Result<()> {
    tx.run("INSERT OR IGNORE INTO entry_ids VALUES (?1, ?2, ?3)", (log, hash, seq)).map(drop)
}

/// Eight digits an id, which is far quicker to read and write than an array of numbers.
mod hexadecimal {
    use serde::{Deserialize, Deserializer, Serializer, de};

    use super::IdHash;

    pub fn serialize<S: Serializer>(ids: &[IdHash], serializer: S) -> Result<S::Ok, S::Error> {
        serializer
            .serialize_str(&const_hex::encode(ids.iter().flat_map(|id| id.to_be_bytes()).collect::<Vec<_>>()))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IdHash>, D::Error> {
        let bytes = const_hex::decode(<&str>::deserialize(deserializer)?).map_err(de::Error::custom)?;
        Ok(bytes.as_chunks().0.iter().copied().map(IdHash::from_be_bytes).collect())
    }
}
