//! Redacts the tasks, submissions and documents of a storage of pi-durable.

use super::asides::revising;
use super::job::Job;
use crate::base::{Result, abort};
use crate::engine::{Revision, Rewrite, RewrittenSession, SessionRef, Snapshot};
use crate::model::{Item, ItemQuery, ItemRange, Redaction};
use crate::store::session::Session;

impl Job<'_> {
    pub fn redact_items(&mut self, session: &Session) -> Result<()> {
        if !session.record.header.is_durable() || !self.is_in_items(session)? {
            return Ok(());
        }
        self.note(&session.record.reference(), 0)?;
        if self.is_dry_run {
            return Ok(());
        }
        self.begin_edition(&session.record.reference())?;
        let mut next = Some(ItemQuery::page_after(None));
        while let Some(query) = next {
            next = self.amend(session, |redaction, snapshot| {
                let (items, next) = changed_page(redaction, snapshot, &query)?;
                Ok((revising(!items.is_empty(), Revision { items, ..Revision::default() }), next))
            })?;
        }
        Ok(())
    }

    fn is_in_items(&self, session: &Session) -> Result<bool> {
        let (mut changed, mut next) = (Vec::new(), Some(ItemQuery::page_after(None)));
        while let Some(query) = next.filter(|_| changed.is_empty()) {
            abort::check()?;
            (changed, next) = session.read(|snapshot| changed_page(&self.redaction, snapshot, &query))?;
        }
        Ok(!changed.is_empty())
    }

    /// From then on what the owner commits loses the text too, even if no entry has had it.
    fn begin_edition(&self, session: &SessionRef) -> Result<()> {
        self.store.engine.rewrite(&mut |survey| {
            let mut rewrite = Rewrite::default();
            survey.session(session.key, &mut |snapshot, _| {
                let mut state = snapshot.state().clone();
                let (session, former_edition) = (session.clone(), state.edition);
                state.begin_edition();
                let (labels, moves) = (Vec::new(), Vec::new());
                rewrite.sessions =
                    vec![RewrittenSession { session, former_edition, state, labels, map: None, moves }];
                Ok(())
            })?;
            Ok(rewrite)
        })
    }
}

/// The new forms of those items of a page that change, and the next page. No page ends within a document's revisions.
fn changed_page(
    redaction: &Redaction,
    snapshot: &dyn Snapshot,
    query: &ItemQuery,
) -> Result<(Vec<Item>, Option<ItemQuery>)> {
    let mut page = snapshot.items(query)?;
    if let Some(last) = page.last().filter(|last| last.is_revision()) {
        let range = ItemRange { bucket: last.bucket.clone(), first: last.number + 1, last: i64::MAX };
        page.extend(snapshot.items(&ItemQuery::Within { range, is_descending: false, limit: u32::MAX })?);
    }
    let (next, before) = (page.last().map(|last| ItemQuery::page_after(Some(last))), page.clone());
    redaction.items(&mut page);
    Ok((page.into_iter().zip(before).filter(|(new, old)| new != old).map(|(new, _)| new).collect(), next))
}
