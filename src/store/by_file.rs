//! Finds the sessions whose tool calls have read or changed a file.

use std::cmp::Reverse;
use std::path::Path;

use super::evidence::Gatherer;
use super::project::Location;
use super::screen::lies_in;
use super::search::hit;
use super::walk::Walk;
use crate::base::{Result, Text, abort, unless_damaged};
use crate::engine::Holder;
use crate::model::{Document, Evidence, FileQuery, HITS_PER_SESSION, Hit, Place};

/// So many of a session's calls are read at a time.
const STRIDE: usize = 16;

pub(super) struct Touches<'a> {
    query: &'a FileQuery,
    /// For a whole path, by which the same file is known in another worktree.
    location: Option<Location>,
    /// For each session, the entries with a call on a file of that name.
    candidates: Vec<Evidence>,
}

impl<'a> Touches<'a> {
    pub fn gather(query: &'a FileQuery, gatherer: &mut Gatherer, index: &mut Walk) -> Result<Self> {
        let mut read = |document: &Document| {
            let has_name =
                document.touches.iter().any(|touch| query.candidate(touch, &Text::default()).is_some());
            (vec![has_name.then_some(true)], 0)
        };
        let candidates = gatherer.gather(index, vec![[query.clause(), Vec::new()]], &mut read)?;
        Ok(Self { query, location: Location::of(Path::new(&query.path)), candidates })
    }

    /// A session's last few calls on the file, first those on its current branch.
    pub fn hits(&self, session: usize, gatherer: &mut Gatherer, index: &Walk) -> Result<Vec<Hit>> {
        let (record, mut sightings) =
            (&gatherer.sessions[session].record, self.candidates[session].sightings.clone());
        sightings.sort_by_key(|seen| (seen.is_abandoned(), Reverse(seen.place)));
        let (places, mut hits): (Vec<Place>, _) =
            (sightings.iter().map(|seen| seen.place).collect(), Vec::new());
        for some in places.chunks(STRIDE) {
            abort::check()?;
            let holder = Holder::from(record.clone());
            index.survey.each_entry(some, &mut |place, entry| {
                let shown = unless_damaged(entry)?.map(|entry| gatherer.screen.document(record.key, entry));
                if let Some((entry, Document { role, touches, .. })) = shown.transpose()?.flatten()
                    && let Some(touch) =
                        touches.iter().find(|touch| self.is_file(self.query.candidate(touch, &holder.cwd)))
                {
                    let abandoned = lies_in(gatherer.screen.abandoned(record.key)?, place);
                    hits.push(hit(&holder, &entry, role, touch.summary(), 1.0, abandoned));
                }
                Ok(hits.len() < HITS_PER_SESSION)
            })?;
            if hits.len() == HITS_PER_SESSION {
                break;
            }
        }
        Ok(hits)
    }

    fn is_file(&self, path: Option<String>) -> bool {
        path.is_some_and(|path| {
            self.query.matches(&path)
                || (self.location.is_some() && Location::of(Path::new(&path)) == self.location)
        })
    }
}
