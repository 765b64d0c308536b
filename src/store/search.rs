//! Full-text search. The engine offers candidates, and one matcher confirms them for every engine.

use super::store_handle::Store;
use crate::base::{Error, OnProgress, Result, abort, unless_damaged};
use crate::engine::Candidate;
use crate::model::{Document, Hit, Query, SearchOptions};

const DEFAULT_LIMIT: u32 = 20;

impl Store {
    /// Finds the entries that hold every word and "quoted phrase" of `text`, best first.
    pub fn search(&self, text: &str, options: &SearchOptions, on_progress: OnProgress) -> Result<Vec<Hit>> {
        if let Some(id) = &options.session_id {
            self.key_of(id)?.ok_or_else(|| Error::session_not_found(id))?;
        }
        let query = Query::parse(text)?;
        if query.is_empty() {
            return Ok(Vec::new());
        }
        let (limit, mut hits) = (options.limit.unwrap_or(DEFAULT_LIMIT) as usize, Vec::new());
        let mut offer = |candidate: Candidate| {
            abort::check()?;
            hits.extend(confirm(candidate, &query, options)?);
            if hits.len() > limit.saturating_mul(2) {
                keep_best(&mut hits, limit);
            }
            Ok(hits.len() < limit)
        };
        let cwds =
            options.cwd.as_ref().map(|cwd| self.names_of_folder(cwd, options.follow_links)).transpose()?;
        self.ask(|engine| engine.candidates(&query, options, cwds.as_deref(), on_progress, &mut offer))?;
        keep_best(&mut hits, limit);
        Ok(hits)
    }
}

fn keep_best(hits: &mut Vec<Hit>, limit: usize) {
    hits.sort_by(|left, right| right.score.total_cmp(&left.score));
    hits.truncate(limit);
}

/// A damaged entry fails only a search that names its session.
fn confirm(candidate: Candidate, query: &Query, options: &SearchOptions) -> Result<Option<Hit>> {
    let Candidate { holder, entry, score } = candidate;
    let entry = match &options.session_id {
        Some(id) => Some(entry.map_err(|error| error.within(|| format!("session {id}")))?),
        None => unless_damaged(entry)?,
    };
    Ok(entry.and_then(|entry| {
        let Document { role, text } = Document::of(&entry)?;
        if options.role.as_ref().is_some_and(|wanted| *wanted != role) {
            return None;
        }
        let found = query.find_in(&text)?;
        Some(Hit {
            session_id: holder.id.clone(),
            cwd: holder.cwd.clone(),
            entry_id: entry.id().clone(),
            role,
            timestamp: entry.fields().text("timestamp")?,
            snippet: found.snippet,
            score: score.unwrap_or(found.density),
        })
    }))
}
