//! The full-text index, and the profiles of the entries in it.

use std::ops::Range;

use crate::base::{Micros, Result};
use crate::engine::SessionKey;
use crate::model::{Clause, Document, Entry, Lexicon, Lookup, Profile};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Pos, seq_of, whole};

/// Splits a page of entries into tokens, and returns the write that indexes them.
pub(crate) fn prepare(
    lexicon: &mut Lexicon,
    page: &[(Pos, Entry)],
) -> impl FnOnce(&Transaction) -> Result<()> + use<> {
    let (mut documents, mut rows) = (Vec::new(), Vec::new());
    for neighbours in page.chunk_by(|(left, _), (right, _)| left + 1 == *right) {
        let (mut profiles, mut times) = (Vec::new(), Vec::new());
        for (pos, entry) in neighbours {
            let profile = Document::of(entry).map(|document| {
                let (tokens, words) = lexicon.tokens(&document);
                documents.push((*pos, tokens));
                Profile::new(&document.role, words)
            });
            profiles.push(profile.unwrap_or_default().0);
            times.extend(entry.time().unwrap_or_default().to_le_bytes());
        }
        rows.push((neighbours[0].0, profiles, times));
    }
    move |tx| {
        for document in documents {
            tx.run("INSERT INTO search (rowid, words) VALUES (?1, ?2)", document)?;
        }
        rows.into_iter().try_for_each(|row| {
            tx.run("INSERT OR REPLACE INTO search_profiles VALUES (?1, ?2, ?3)", row).map(drop)
        })
    }
}

/// Tokens hold no quotes, so nothing the user typed can become query syntax.
pub(crate) fn expression(clauses: &[Clause]) -> String {
    let phrase = |Lookup { tokens, is_prefix }: &Lookup| {
        let pairs: Vec<String> =
            tokens.windows(tokens.len().clamp(1, 2)).map(|pair| format!("\"{}\"", pair.join(" "))).collect();
        format!("({}{})", pairs.join(" AND "), if *is_prefix { "*" } else { "" })
    };
    let any = |clause: &Clause| format!("({})", clause.iter().map(phrase).collect::<Vec<_>>().join(" OR "));
    clauses.iter().map(any).collect::<Vec<_>>().join(" AND ")
}

/// The profiles of one log's entries, and their times if asked for.
#[derive(Default)]
pub(crate) struct Profiles {
    /// In the order of their first entries' positions.
    rows: Vec<(Pos, Vec<u8>, Vec<u8>)>,
}

impl Profiles {
    pub fn load(tx: &Transaction, log: SessionKey, with_times: bool) -> Result<Self> {
        const SQL: &str =
            "SELECT pos, CAST(profiles AS BLOB), iif(?3, CAST(times AS BLOB), x'') FROM search_profiles
                           WHERE pos >= ?1 AND pos < ?2 ORDER BY pos";
        let rows = tx.rows(SQL, (whole(log).start, whole(log).end, with_times), |row| {
            Ok((row.get(0)?, row.get(1)?, row.get(2)?))
        })?;
        Ok(Self { rows })
    }

    pub fn get(&self, pos: Pos) -> Profile {
        self.row_of(pos)
            .and_then(|(at, profiles, _)| profiles.get(at).copied())
            .map_or(Profile::TYPICAL, Profile)
    }

    /// False only if the entry's time is known to lie outside.
    pub fn may_lie_in(&self, pos: Pos, period: Option<&Range<Micros>>) -> bool {
        let time = || {
            self.row_of(pos)
                .and_then(|(at, _, times)| times.as_chunks().0.get(at).copied())
                .map(Micros::from_le_bytes)
        };
        period.is_none_or(|period| time().is_none_or(|time| period.contains(&time)))
    }

    /// The row that may have an entry, and the entry's index there.
    fn row_of(&self, pos: Pos) -> Option<(usize, &[u8], &[u8])> {
        let (start, profiles, times) =
            self.rows[..self.rows.partition_point(|(start, ..)| *start <= pos)].last()?;
        Some((seq_of(pos - start) as usize, profiles, times))
    }

    /// About how many words the entries in `range` have.
    pub fn words_in(&self, range: &Range<Pos>) -> f64 {
        let within = |(start, profiles, _): &(Pos, Vec<u8>, _)| {
            let [from, to] = [range.start, range.end]
                .map(|pos| usize::try_from(pos - start).unwrap_or(0).min(profiles.len()));
            profiles[from..to.max(from)].iter().map(|&profile| Profile(profile).words()).sum::<f64>()
        };
        self.rows.iter().map(within).sum()
    }
}

pub(crate) fn discard(tx: &Transaction) -> Result<()> {
    tx.script("INSERT INTO search (search) VALUES ('delete-all'); DELETE FROM search_profiles; UPDATE logs SET searched = 0")
}
