//! The one row, besides its entry, that an append rewrites.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::catalog::{self, Identity};
use super::position::{Key, seq_of};
use super::seal::{Sealed, checksum, seed};
use super::tx::Tx;
use crate::entry::Seq;
use crate::state::State;
use crate::time::Micros;
use crate::{Result, Text};

/// Ids wait in the head and enter their index together, which spares most appends a third b-tree.
const MAX_RECENT_IDS: usize = 64;

pub(super) type IdHash = i32;

pub(super) fn id_hash(id: &Text) -> IdHash {
    seq_of(checksum(id.escaped().as_bytes(), 0).cast_signed()).cast_signed()
}

thread_local! {
    /// The head that this thread last saved. While the row still has those bytes, it need not be parsed.
    static LAST_SAVED: RefCell<Option<(Sealed, Head)>> = const { RefCell::new(None) };
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Head {
    pub state: State,
    /// Of the session's last entries, which are not in `entry_ids` yet.
    #[serde(with = "hexadecimal")]
    pub recent_ids: Vec<IdHash>,
}

impl Head {
    /// Fails as not found once the session has been deleted.
    pub fn load(tx: &Tx, session: &Identity) -> Result<Self> {
        let sealed = tx.value("SELECT head FROM logs WHERE key = ?1", [session.key])?;
        match sealed {
            Some(sealed) => match LAST_SAVED.take() {
                Some((saved, head)) if saved == sealed => Ok(head),
                _ => Self::open(&sealed, session),
            },
            None if catalog::is_visible(tx, session.key)? => Err(crate::Error::damaged("its derived state")),
            None => Err(catalog::not_found(&session.id)),
        }
    }

    pub fn open(sealed: &Sealed, session: &Identity) -> Result<Self> {
        sealed.open(seed(session.key, &session.id), "its derived state")
    }

    pub fn seal(&self, session: &Identity) -> Result<Sealed> {
        Sealed::new(self, seed(session.key, &session.id))
    }

    /// Stores the state of a session whose ids are all in their index. `updated` is for a log with no row yet.
    pub fn reset(tx: &Tx, session: &Identity, state: State, updated: Micros) -> Result<()> {
        const SQL: &str = "INSERT INTO logs (key, length, updated_at, loose_from, loose_bytes, head)
                           VALUES (?1, ?2, ?3, ?2, 0, ?4) ON CONFLICT DO UPDATE SET length = ?2, head = ?4";
        let head = Self { state, recent_ids: Vec::new() };
        tx.run(SQL, (session.key, head.state.count, updated, head.seal(session)?)).map(drop)
    }

    /// Lets the next load on this thread skip parsing.
    pub fn remember(self, sealed: Sealed) {
        LAST_SAVED.set(Some((sealed, self)));
    }

    pub fn recent(&self) -> impl Iterator<Item = (IdHash, Seq)> {
        self.recent_ids.iter().rev().copied().zip((0..self.state.count).rev())
    }

    /// Notes the id of the entry that the state has just taken in.
    pub fn note_id(&mut self, tx: &Tx, log: Key, id: &Text) -> Result<()> {
        self.recent_ids.push(id_hash(id));
        if self.recent_ids.len() >= MAX_RECENT_IDS { self.index_recent_ids(tx, log) } else { Ok(()) }
    }

    fn index_recent_ids(&mut self, tx: &Tx, log: Key) -> Result<()> {
        self.recent().try_for_each(|id| index_id(tx, log, id))?;
        self.recent_ids.clear();
        Ok(())
    }

    /// Lets a borrower find every entry that the session has now, even after it is deleted.
    pub fn prepare_to_lend(tx: &Tx, session: &Identity) -> Result<()> {
        let mut head = Self::load(tx, session)?;
        head.index_recent_ids(tx, session.key)?;
        tx.run("UPDATE logs SET head = ?2 WHERE key = ?1", (session.key, head.seal(session)?)).map(drop)
    }
}

pub(super) fn index_id(tx: &Tx, log: Key, (hash, seq): (IdHash, Seq)) -> Result<()> {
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
