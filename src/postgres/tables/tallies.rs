//! The cache of what entries cost, and the tallies that outlive a deleted session's entries.

use std::ops::Range;

use super::encoding::{array_literal, bytes_of};
use crate::base::Result;
use crate::engine::position::Pos;
use crate::engine::{Group, KEPT_SPEND};
use crate::model::{EntrySpend, Fingerprint, Tally};
use crate::postgres::connection::{Sql, Statement, sql};

pub(crate) fn cache<'g>(groups: impl Iterator<Item = &'g Group>) -> Result<Statement<'static>> {
    const SQL: &str = "INSERT INTO @.tallies SELECT pos, tally, hashes::bigint[] FROM unnest($1, $2, $3) AS added (pos, tally, hashes)";
    let row = |Group { pos, entries }: &Group| {
        let fingerprints = array_literal(entries.iter().map(|entry| entry.fingerprint.cast_signed()));
        Ok((*pos, bytes_of(&Tally::sum(entries))?, fingerprints))
    };
    let (positions, tallies, fingerprints): (Vec<_>, Vec<_>, Vec<_>) =
        groups.map(row).collect::<Result<_>>()?;
    Ok(sql!(SQL, positions, tallies, fingerprints))
}

pub(crate) fn keep<'g>(groups: impl Iterator<Item = &'g Group>) -> Result<Statement<'static>> {
    let row =
        |Group { pos, entries }: &Group| Ok((*pos, bytes_of(&Tally::sum(entries))?, bytes_of(entries)?));
    let (positions, tallies, entries): (Vec<_>, Vec<_>, Vec<_>) = groups.map(row).collect::<Result<_>>()?;
    Ok(sql!("INSERT INTO @.kept_spend SELECT * FROM unnest($1, $2, $3)", positions, tallies, entries))
}

/// The `OFFSET` keeps the planner from going through the rows of everybody else, whatever it makes of their statistics.
pub(crate) fn within(sql: &dyn Sql, table: &str, ranges: &[Range<Pos>]) -> Result<Vec<(Pos, Option<Tally>)>> {
    if ranges.is_empty() {
        return Ok(Vec::new());
    }
    let query = format!(
        "SELECT pos, tally FROM unnest($1, $2) AS wanted (low, high),
         LATERAL (SELECT pos, tally FROM @.{table} WHERE pos >= low AND pos < high OFFSET 0) found"
    );
    let (starts, ends): (Vec<Pos>, Vec<Pos>) = ranges.iter().map(|range| (range.start, range.end)).unzip();
    sql.rows(sql!(query, starts, ends))?
        .iter()
        .map(|row| Ok((row.get(0)?, row.json(1, "a tally").ok())))
        .collect()
}

pub(crate) fn fingerprints(sql: &dyn Sql, pos: Pos) -> Result<Option<Vec<Fingerprint>>> {
    let row = sql.row(sql!("SELECT fingerprints FROM @.tallies WHERE pos = $1", pos))?;
    Ok(row
        .and_then(|row| row.get::<Vec<i64>>(0).ok())
        .map(|all| all.into_iter().map(i64::cast_unsigned).collect()))
}

pub(crate) fn kept(sql: &dyn Sql, range: Range<Pos>) -> Result<Vec<Vec<EntrySpend>>> {
    const SQL: &str = "SELECT entries FROM @.kept_spend WHERE pos >= $1 AND pos < $2 ORDER BY pos";
    sql.rows(sql!(SQL, range.start, range.end))?.iter().map(|row| row.json(0, KEPT_SPEND)).collect()
}
