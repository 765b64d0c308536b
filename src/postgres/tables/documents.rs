//! The search index: a GIN index finds the `documents` that have some tokens, and their text tells whether in a row.
//! They are ranked as FTS5 ranks.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64;

use super::encoding::array_literal;
use super::sessions;
use crate::base::json::number::float;
use crate::base::{Result, Text};
use crate::engine::position::{Pos, int, log_of};
use crate::engine::{ProfileRow, SessionKey, Step, Within};
use crate::model::{Clause, Lookup};
use crate::postgres::connection::{Batch, Sql, Statement, sql};

/// A hash is known by so many digits of its start. To find the start of any other word, every document in the scope is read.
const HASH_START: usize = 7;

/// The constants of BM25.
const K1: f64 = 1.2;
const B: f64 = 0.75;

pub(crate) fn size(tokens: &str) -> i64 {
    int(tokens.split(' ').count())
}

/// A document's `size`, `keys` and `tokens`.
pub(crate) fn columns(tokens: &str) -> (i64, String, String) {
    let keys = array_literal(tokens.split(' ').map(key).collect::<BTreeSet<_>>().into_iter());
    (size(tokens), keys, format!(" {} ", tokens.replace(' ', "  ")))
}

pub(crate) fn add(batch: &mut Batch, steps: &[Step]) {
    const SQL: &str = "INSERT INTO @.documents SELECT pos, size, keys::integer[], tokens FROM unnest($1, $2, $3, $4) AS added (pos, size, keys, tokens)";
    let documents = steps.iter().flat_map(|step| &step.documents).map(|(pos, tokens)| {
        let (size, keys, tokens) = columns(tokens);
        (*pos, size, keys, tokens)
    });
    let (positions, sizes, keys, tokens): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) = documents.collect();
    batch.push(sql!(SQL, positions, sizes, keys, tokens));
    let rows = steps.iter().flat_map(|step| step.profiles.clone());
    let (logs, positions, profiles, times): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        rows.map(|(pos, profiles, times)| (log_of(pos), pos, profiles, times)).collect();
    batch.push(sql!(
        "INSERT INTO @.profiles SELECT * FROM unnest($1, $2, $3, $4)",
        logs,
        positions,
        profiles,
        times
    ));
}

pub(crate) fn profiles(sql: &dyn Sql, logs: &[SessionKey], with_times: bool) -> Result<Vec<ProfileRow>> {
    const SQL: &str = "SELECT pos, profiles, CASE WHEN $2 THEN times ELSE '' END FROM @.profiles WHERE log = ANY ($1) ORDER BY pos";
    sql.rows(sql!(SQL, logs.to_vec(), with_times))?
        .iter()
        .map(|row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))
        .collect()
}

/// Part of the format.
#[expect(clippy::cast_possible_truncation, reason = "any 32 bits of a hash will do")]
fn key(token: &str) -> i32 {
    xxh3_64(start_of_hash(token).unwrap_or(token.as_bytes())) as i32
}

fn start_of_hash(token: &str) -> Option<&[u8]> {
    token.as_bytes().get(..HASH_START).filter(|start| start.iter().all(u8::is_ascii_hexdigit))
}

/// One or two tokens: their keys, and how a document's text spells them.
#[derive(Clone)]
struct Phrase {
    keys: String,
    text: String,
}

impl Phrase {
    fn all_of(Lookup { tokens, is_prefix }: &Lookup) -> impl Iterator<Item = Self> {
        tokens.windows(tokens.len().clamp(1, 2)).map(move |pair| Self {
            keys: array_literal(
                pair.iter()
                    .filter(|token| !is_prefix || start_of_hash(token).is_some())
                    .map(|token| key(token)),
            ),
            text: format!(" {}{}", pair.join("  "), if *is_prefix { "" } else { " " }),
        })
    }

    fn condition(self) -> Statement<'static> {
        sql!("keys @> $1::integer[] AND strpos(tokens, $2) > 0", self.keys, self.text)
    }
}

fn joined(
    parts: impl Iterator<Item = Statement<'static>>,
    operator: &str,
    if_none: &str,
) -> Statement<'static> {
    let all = parts.reduce(|all, part| all.then(sql!(operator)).then(part));
    sql!("(").then(all.unwrap_or_else(|| sql!(if_none))).then(sql!(")"))
}

/// The documents to look at, for a `FROM`.
fn documents(within: Within<'_>) -> Statement<'_> {
    // The `OFFSET` keeps the planner from going through the rows of everybody else, whatever it makes of their statistics.
    const OF_LOGS: &str = "unnest($1) AS wanted (log),
                           LATERAL (SELECT * FROM @.documents WHERE pos >= log << 32 AND pos < (log + 1) << 32 OFFSET 0) documents";
    const THEIR_LOGS: &str =
        ") SELECT key FROM chosen UNION SELECT pos >> 32 FROM @.loans JOIN chosen ON key = session
                              ) wanted (log) ON pos >= log << 32 AND pos < (log + 1) << 32";
    let condition = match within {
        Within { logs: Some(logs), .. } => return sql!(OF_LOGS, logs.to_vec()),
        Within { session_id: Some(id), .. } => sessions::has_id(id),
        Within { cwds: Some(cwds), .. } => {
            sql!("cwd = ANY ($1)", cwds.iter().map(Text::escaped).collect::<Vec<_>>())
        }
        _ => return sql!("@.documents"),
    };
    sql!("@.documents JOIN (WITH chosen AS (SELECT key FROM @.sessions WHERE")
        .then(condition)
        .then(sql!(THEIR_LOGS))
}

fn from_where<'a>(clauses: &[Clause], within: Within<'a>) -> Statement<'a> {
    let all = |lookup: &Lookup| joined(Phrase::all_of(lookup).map(Phrase::condition), "AND", "false");
    let any = |clause: &Clause| joined(clause.iter().map(all), "OR", "false");
    sql!("FROM").then(documents(within)).then(sql!("WHERE")).then(joined(
        clauses.iter().map(any),
        "AND",
        "false",
    ))
}

pub(crate) fn matches(sql: &dyn Sql, clauses: &[Clause], within: Within, limit: usize) -> Result<Vec<Pos>> {
    let query =
        sql!("SELECT ARRAY(SELECT pos").then(from_where(clauses, within)).then(sql!("LIMIT $1)", int(limit)));
    let mut found: Vec<Pos> = sql.row(query)?.map_or(Ok(Vec::new()), |row| row.get(0))?;
    found.sort_unstable();
    Ok(found)
}

/// Best first, and of equal ones the later.
pub(crate) fn ranked(sql: &dyn Sql, clauses: &[Clause], within: Within) -> Result<Vec<(Pos, f64)>> {
    const TOTALS: &str =
        "SELECT coalesce(sum(document_count), 0)::float8, coalesce(sum(tokens), 0)::float8, ARRAY[";
    let phrases: Vec<Phrase> = clauses.iter().flatten().flat_map(Phrase::all_of).collect();
    let list = |each: &dyn Fn(Phrase) -> Statement<'static>| {
        phrases.iter().cloned().map(each).reduce(|all, next| all.then(sql!(",")).then(next))
    };
    let occurrences = list(&|phrase| sql!("cardinality(string_to_array(tokens, $1)) - 1", phrase.text));
    let frequencies = list(&|phrase| {
        sql!("(SELECT count(*)::float8 FROM @.documents WHERE").then(phrase.condition()).then(sql!(")"))
    });
    let Some((occurrences, frequencies)) = occurrences.zip(frequencies) else { return Ok(Vec::new()) };
    let rows = sql.rows(
        sql!("SELECT pos, size, ARRAY[").then(occurrences).then(sql!("]")).then(from_where(clauses, within)),
    )?;
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let Some(totals) = sql.row(sql!(TOTALS).then(frequencies).then(sql!("] FROM @.sessions")))? else {
        return Ok(Vec::new());
    };
    let (documents, tokens) = (totals.get::<f64>(0)?.max(1.0), totals.get::<f64>(1)?.max(1.0));
    let weight = |having: f64| {
        Some(((documents - having + 0.5) / (having + 0.5)).ln())
            .filter(|weight| *weight > 0.0)
            .unwrap_or(1e-6)
    };
    let weights: Vec<f64> = totals.get::<Vec<f64>>(2)?.into_iter().map(weight).collect();
    let mut scored = Vec::new();
    for row in rows {
        let damping = K1 * (1.0 - B + B * float(row.small(1)? as usize) / (tokens / documents));
        let counts = row.get::<Vec<i32>>(2)?.into_iter().map(f64::from);
        let score: f64 = counts
            .zip(&weights)
            .map(|(count, weight)| weight * (count * (K1 + 1.0) / (count + damping)))
            .sum();
        scored.push((row.get::<Pos>(0)?, score));
    }
    scored.sort_by(|left, right| right.1.total_cmp(&left.1).then(right.0.cmp(&left.0)));
    Ok(scored)
}
