//! The table `documents`. The index finds those that have some tokens, and their text tells whether in a row.

use std::collections::BTreeSet;
use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::base::Result;
use crate::base::json::number::float;
use crate::engine::position::{Pos, int, log_of};
use crate::engine::{IndexedPage, SessionKey};
use crate::model::{Clause, Lookup, Tokenizer};
use crate::postgres::connection::{Batch, Sql, Statement, sql};
use crate::postgres::tables::encoding::array_literal;
use crate::postgres::tables::{entries, logs};
use crate::postgres::upkeep::catch_up::{Index, Page};

/// Only hashes are looked up by their start, which has at least this many digits.
const HASH_START: usize = 7;

/// The constants of BM25.
const K1: f64 = 1.2;
const B: f64 = 0.75;

#[derive(Default)]
pub(super) struct Documents(Tokenizer);

impl Index for Documents {
    const COLUMN: &str = "searched";

    fn next_page(sql: &dyn Sql, range: &mut Range<Pos>) -> Result<Page> {
        entries::next_of_log(sql, range)
    }

    fn add(&mut self, batch: &mut Batch, pages: &[Page]) -> Result<Vec<(i64, i64)>> {
        const SQL: &str = "INSERT INTO @.documents SELECT pos, size, keys::integer[], tokens FROM unnest($1, $2, $3, $4) AS added (pos, size, keys, tokens)";
        let (mut documents, mut profiles, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        for page in pages {
            let (indexed, mut sum) = (IndexedPage::of(&mut self.0, page), 0);
            for (pos, tokens) in &indexed.documents {
                let (size, keys) =
                    (int(tokens.split(' ').count()), tokens.split(' ').map(key).collect::<BTreeSet<_>>());
                documents.push((
                    *pos,
                    size,
                    array_literal(keys.into_iter()),
                    format!(" {} ", tokens.replace(' ', "  ")),
                ));
                sum += size;
            }
            counts.push((int(indexed.documents.len()), sum));
            profiles.extend(
                indexed
                    .profiles
                    .into_iter()
                    .map(|(pos, profiles, times)| (log_of(pos), pos, profiles, times)),
            );
        }
        let (positions, sizes, keys, tokens): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            documents.into_iter().collect();
        batch.push(sql!(SQL, positions, sizes, keys, tokens));
        let (logs, positions, profiles, times): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            profiles.into_iter().collect();
        batch.push(sql!(
            "INSERT INTO @.profiles SELECT * FROM unnest($1, $2, $3, $4)",
            logs,
            positions,
            profiles,
            times
        ));
        Ok(counts)
    }
}

/// Part of the format.
#[expect(clippy::cast_possible_truncation, reason = "any 32 bits of a hash will do")]
fn key(token: &str) -> i32 {
    let start = token.as_bytes().get(..HASH_START).filter(|start| start.iter().all(u8::is_ascii_hexdigit));
    xxh3_64(start.unwrap_or(token.as_bytes())) as i32
}

/// One or two tokens: their keys, and how a document's text spells them.
#[derive(Clone)]
struct Phrase {
    keys: String,
    text: String,
}

impl Phrase {
    fn all_of(Lookup { tokens, is_prefix }: &Lookup) -> impl Iterator<Item = Self> {
        tokens.windows(tokens.len().clamp(1, 2)).map(|pair| Self {
            keys: array_literal(pair.iter().map(|token| key(token))),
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

/// Where to look.
#[derive(Clone, Copy)]
pub(super) enum Among<'a> {
    All,
    /// In these logs, by whichever index the server likes.
    Logs(&'a [SessionKey]),
    /// The same, in a time that does not depend on any other log.
    LogsAlone(&'a [SessionKey]),
}

fn from_where(clauses: &[Clause], among: Among) -> Statement<'static> {
    const JOIN: &str =
        "@.documents JOIN unnest($1) AS wanted (log) ON pos >= log << 32 AND pos < (log + 1) << 32";
    let all = |lookup: &Lookup| joined(Phrase::all_of(lookup).map(Phrase::condition), "AND", "false");
    let any = |clause: &Clause| joined(clause.iter().map(all), "OR", "false");
    let rows = match among {
        Among::All => sql!("@.documents"),
        Among::Logs(keys) => sql!(JOIN, keys.to_vec()),
        Among::LogsAlone(keys) => logs::rows_of("documents", Some(keys)),
    };
    sql!("FROM").then(rows).then(sql!("WHERE")).then(joined(clauses.iter().map(any), "AND", "false"))
}

/// In rising order.
pub(super) fn matches(sql: &dyn Sql, clauses: &[Clause], among: Among) -> Result<Vec<Pos>> {
    let query = sql!("SELECT ARRAY(SELECT pos").then(from_where(clauses, among)).then(sql!(")"));
    let mut found: Vec<Pos> = sql.row(query)?.map_or(Ok(Vec::new()), |row| row.get(0))?;
    found.sort_unstable();
    Ok(found)
}

/// Best first, and of equal ones the later.
pub(super) fn ranked(sql: &dyn Sql, clauses: &[Clause], among: Among) -> Result<Vec<(Pos, f64)>> {
    const TOTALS: &str =
        "SELECT coalesce(sum(documents), 0)::float8, coalesce(sum(tokens), 0)::float8, ARRAY[";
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
        sql!("SELECT pos, size, ARRAY[").then(occurrences).then(sql!("]")).then(from_where(clauses, among)),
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
