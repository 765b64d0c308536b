//! The bytes of an imported file that gave no entry.

use serde::Serialize;

use crate::sqlite::chunks::{self, PAGE_BYTES};
use crate::sqlite::position::Key;
use crate::sqlite::tx::Tx;
use crate::sqlite::{Store, catalog};
use crate::{Error, Result, Text};

/// Bytes that an import could not take as they were.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unreadable {
    /// The line of the file that they were on.
    pub line: u32,
    /// Exactly as found, after conversion from UTF-16.
    pub bytes: Vec<u8>,
}

impl Store {
    /// What importing this session left over, in the order of the file.
    pub fn unreadable(&self, id: &Text) -> Result<Vec<Unreadable>> {
        self.read(|tx| {
            let key = catalog::key_of(tx, id)?.ok_or_else(|| catalog::not_found(id))?;
            tx.rows(
                "SELECT line, bytes FROM unreadable WHERE session = ?1 ORDER BY line, rowid",
                [key],
                |row| {
                    let bytes = zstd::decode_all(row.get::<_, Vec<u8>>(1)?.as_slice());
                    Ok(Unreadable {
                        line: row.get(0)?,
                        bytes: bytes.map_err(|_| {
                            Error::damaged(format_args!("what session {id} keeps of its file"))
                        })?,
                    })
                },
            )
        })
    }
}

/// Compressed and waiting to be saved.
#[derive(Default)]
pub(super) struct Remains {
    pieces: Vec<(u32, Vec<u8>)>,
    weight: usize,
}

impl Remains {
    /// True when it is time to save.
    pub fn add(&mut self, line: u32, bytes: &[u8]) -> Result<bool> {
        const ROW_WEIGHT: usize = 512;
        let mut frame = chunks::compress(bytes)?;
        frame.shrink_to_fit();
        self.weight += frame.len() + ROW_WEIGHT;
        self.pieces.push((line, frame));
        Ok(self.weight >= PAGE_BYTES)
    }

    pub fn save(&mut self, tx: &Tx, session: Key) -> Result<()> {
        self.weight = 0;
        self.pieces.drain(..).try_for_each(|(line, frame)| {
            tx.run("INSERT INTO unreadable VALUES (?1, ?2, ?3)", (session, line, frame)).map(drop)
        })
    }
}

pub(super) fn forget_from(tx: &Tx, session: Key, line: u32) -> Result<()> {
    tx.run("DELETE FROM unreadable WHERE session = ?1 AND line >= ?2", (session, line)).map(drop)
}
