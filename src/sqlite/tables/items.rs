//! The items of a storage of pi-durable.

use std::cell::Cell;

use rusqlite::Row;

use crate::base::Result;
use crate::engine::{SessionKey, WaitPolicy};
use crate::model::{Item, ItemQuery, ItemRange};
use crate::sqlite::connection::{Transaction, busy};
use crate::sqlite::encoding::{Checksummed, checksum};

/// The most that is read on a thread that may not block.
const QUICK_BYTES: usize = 64 << 10;

pub(crate) fn find(tx: &Transaction, session: SessionKey, query: &ItemQuery) -> Result<Vec<Item>> {
    macro_rules! select {
        ($rest:literal) => {
            concat!("SELECT bucket, number, value FROM items WHERE session = ?1 AND ", $rest)
        };
    }
    let bytes = Cell::new(0);
    let read = |row: &Row| {
        bytes.set(bytes.get() + row.get_ref(2)?.as_bytes().map_or(0, <[u8]>::len));
        if tx.wait == WaitPolicy::Never && bytes.get() > QUICK_BYTES {
            return Err(busy());
        }
        let (bucket, number): (String, i64) = (row.get(0)?, row.get(1)?);
        let value =
            row.get::<_, Checksummed>(2)?.open(seed(session, &bucket, number), "a record of its storage")?;
        Ok(Item { bucket, number, value })
    };
    match query {
        ItemQuery::At { keys } => keys
            .iter()
            .map(|(bucket, number)| {
                tx.row(select!("bucket = ?2 AND number = ?3"), (session, bucket, number), read)
            })
            .filter_map(Result::transpose)
            .collect(),
        ItemQuery::Within { range: ItemRange { bucket, first, last }, is_descending, limit } => {
            let sql = if *is_descending {
                select!("bucket = ?2 AND number BETWEEN ?3 AND ?4 ORDER BY number DESC LIMIT ?5")
            } else {
                select!("bucket = ?2 AND number BETWEEN ?3 AND ?4 ORDER BY number LIMIT ?5")
            };
            tx.rows(sql, (session, bucket, first, last, limit), read)
        }
        ItemQuery::After { key: (bucket, number), limit } => {
            let sql = select!("(bucket, number) > (?2, ?3) ORDER BY bucket, number LIMIT ?4");
            tx.rows(sql, (session, bucket, number, limit), read)
        }
    }
}

pub(crate) fn save(
    tx: &Transaction,
    session: SessionKey,
    removals: &[ItemRange],
    puts: &[Item],
) -> Result<()> {
    const REMOVE: &str = "DELETE FROM items WHERE session = ?1 AND bucket = ?2 AND number BETWEEN ?3 AND ?4";
    const PUT: &str = "INSERT INTO items VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET value = ?4 WHERE value IS NOT ?4";
    for ItemRange { bucket, first, last } in removals {
        tx.run(REMOVE, (session, bucket, first, last))?;
    }
    for Item { bucket, number, value } in puts {
        tx.run(
            PUT,
            (session, bucket, number, Checksummed::compressed(value, seed(session, bucket, *number))?),
        )?;
    }
    Ok(())
}

fn seed(session: SessionKey, bucket: &str, number: i64) -> i64 {
    checksum(bucket.as_bytes(), session.rotate_left(32) ^ number).cast_signed()
}
