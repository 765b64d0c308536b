//! The items of a storage of pi-durable.

use crate::base::Result;
use crate::engine::SessionKey;
use crate::model::{Item, ItemQuery, ItemRange};
use crate::postgres::connection::{Batch, Row, Sql, Statement, sql};

pub(crate) fn find(sql: &dyn Sql, session: SessionKey, query: &ItemQuery) -> Result<Vec<Item>> {
    const SELECT: &str = "SELECT bucket, number, value FROM @.items WHERE session = $1 AND";
    let statement = match query {
        ItemQuery::At { keys } => {
            let (buckets, numbers): (Vec<String>, Vec<i64>) = keys.iter().cloned().unzip();
            let query = format!(
                "SELECT found.* FROM unnest($2, $3) WITH ORDINALITY AS wanted (name, place, rank),
                 LATERAL ({SELECT} bucket = name AND number = place LIMIT 1) found ORDER BY rank"
            );
            sql!(query, session, buckets, numbers)
        }
        ItemQuery::Within { range: ItemRange { bucket, first, last }, is_descending, limit } => {
            let order = if *is_descending { "DESC" } else { "" };
            let query =
                format!("{SELECT} bucket = $2 AND number BETWEEN $3 AND $4 ORDER BY number {order} LIMIT $5");
            sql!(query, session, bucket.as_str(), *first, *last, i64::from(*limit))
        }
        ItemQuery::After { key: (bucket, number), limit } => {
            let query = format!("{SELECT} (bucket, number) > ($2, $3) ORDER BY bucket, number LIMIT $4");
            sql!(query, session, bucket.as_str(), *number, i64::from(*limit))
        }
    };
    let read = |row: &Row| {
        Ok(Item { bucket: row.get(0)?, number: row.get(1)?, value: row.json(2, "a record of its storage")? })
    };
    sql.rows(statement)?.iter().map(read).collect()
}

pub(crate) fn save<'a>(
    batch: &mut Batch<'a>,
    (home, session): (&'a str, SessionKey),
    removals: &'a [ItemRange],
    puts: &'a [Item],
) {
    if removals.is_empty() && puts.is_empty() {
        return;
    }
    let (emptied, firsts, lasts): (Vec<_>, Vec<_>, Vec<_>) =
        removals.iter().map(|range| (range.bucket.as_str(), range.first, range.last)).collect();
    let (buckets, numbers, values): (Vec<_>, Vec<_>, Vec<_>) =
        puts.iter().map(|item| (item.bucket.as_str(), item.number, item.value.as_str().as_bytes())).collect();
    batch.call("save_items", sql!("", home, session, emptied, firsts, lasts, buckets, numbers, values));
}
