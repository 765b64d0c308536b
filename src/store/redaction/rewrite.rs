//! Works out what is to be stored for a redaction of some entries.
//!
//! An entry changes in its place if no session is to keep it. Otherwise the sessions on one side get a version of their own,
//! and stop sharing it. Its spend then counts in just one of the versions.

use std::collections::{BTreeMap, BTreeSet};

use super::derived::{self, Change};
use super::reach::{Reach, Sides};
use crate::base::{Result, Text};
use crate::engine::position::{Pos, log_of, pos};
use crate::engine::{Holding, Rewrite, Rewritten, RewrittenSession, SessionKey, SessionRef, Survey};
use crate::model::{Document, Entry, Original, Redaction, Tokenizer, identity};

/// What becomes of an entry in one session.
struct Outcome<'a> {
    pos: Pos,
    old: &'a Entry,
    new: &'a Entry,
    /// If the session is to stop sharing it, whether its own version is the one that counts in spend.
    own_version: Option<bool>,
}

pub(super) fn plan(
    survey: &dyn Survey,
    redaction: &Redaction,
    positions: &[Pos],
    targets: &BTreeSet<SessionKey>,
) -> Result<Rewrite> {
    let (reach, mut changed) = (Reach::of(survey, positions)?, Vec::new());
    let held: Vec<Pos> =
        positions.iter().copied().filter(|&pos| !reach.sides(pos, targets).redacted.is_empty()).collect();
    survey.each_entry(&held, &mut |pos, old| {
        let old = old?;
        changed.extend(redaction.entry(&old)?.map(|new| (pos, old, new)));
        Ok(true)
    })?;
    let (mut rewriter, mut outcomes) =
        (Rewriter::default(), BTreeMap::<(SessionKey, Text), Vec<Outcome>>::new());
    for (pos, old, new) in &changed {
        let Sides { redacted, spared } = reach.sides(*pos, targets);
        let changes_in_place =
            spared.is_empty() || redacted.iter().any(|holding| holding.session == log_of(*pos));
        let mut note = |holding: &Holding, new, own_version| {
            let outcome = Outcome { pos: *pos, old, new, own_version };
            outcomes.entry((holding.session, holding.holder.id.clone())).or_default().push(outcome);
        };
        for holding in redacted {
            note(holding, new, (!changes_in_place).then_some(false));
        }
        if changes_in_place {
            spared.iter().enumerate().for_each(|(rank, holding)| note(holding, old, Some(rank == 0)));
            rewriter.put(*pos, new, spared.is_empty(), !spared.is_empty());
        }
    }
    for ((key, id), outcomes) in outcomes {
        rewriter.add_session(survey, &SessionRef { key, id }, &outcomes)?;
    }
    rewriter.rewrite.entries.sort_by_key(|rewritten| rewritten.pos);
    Ok(rewriter.rewrite)
}

#[derive(Default)]
struct Rewriter {
    rewrite: Rewrite,
    tokenizer: Tokenizer,
}

impl Rewriter {
    fn put(&mut self, pos: Pos, entry: &Entry, counts: bool, drops_tally: bool) {
        let original =
            Original { fingerprint: identity::fingerprint(entry), is_paid: counts && entry.is_paid() };
        let document = Document::of(entry).map(|document| self.tokenizer.tokens(&document));
        self.rewrite.entries.push(Rewritten {
            pos,
            entry: entry.clone().with_original(original),
            document,
            drops_tally,
        });
    }

    fn add_session(&mut self, survey: &dyn Survey, session: &SessionRef, outcomes: &[Outcome]) -> Result<()> {
        survey.session(session.key, &mut |snapshot, map| {
            let (mut changes, mut moves) = (BTreeMap::new(), BTreeMap::new());
            for (seq, outcome) in
                outcomes.iter().filter_map(|outcome| Some((map.seq_at(outcome.pos)?, outcome)))
            {
                changes.insert(seq, Change { old: outcome.old, new: outcome.new });
                if let Some(counts) = outcome.own_version {
                    self.put(pos(map.key, seq), outcome.new, counts, false);
                    moves.insert(seq, (outcome.pos, pos(map.key, seq)));
                }
            }
            let (former_edition, (state, labels)) =
                (snapshot.state().edition, derived::after(snapshot, &changes)?);
            let map = (!moves.is_empty()).then(|| map.without(&moves.keys().copied().collect::<Vec<_>>()));
            let (session, moves) = (session.clone(), moves.into_values().collect());
            self.rewrite.sessions.push(RewrittenSession {
                session,
                former_edition,
                state,
                labels,
                map,
                moves,
            });
            Ok(())
        })
    }
}
