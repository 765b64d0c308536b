//! Reads what entries cost, and whose a session's spend is.

use std::ops::Range;

use crate::base::{Result, unless_damaged};
use crate::engine::position::Pos;
use crate::engine::{Group, Payer, Provenance, Survey};
use crate::model::identity::written_tail;
use crate::model::{Entry, Lineage};

/// Like [`Survey::next_page`], and goes on where the page may end inside a written-out tail.
pub(super) fn next_page(survey: &dyn Survey, range: &mut Range<Pos>) -> Result<Vec<(Pos, Entry)>> {
    let mut page = survey.next_page(range)?;
    if !range.is_empty() && page.last().is_some_and(|(_, last)| written_tail::has_derived_form(last.id())) {
        page.extend(survey.next_page(range)?);
    }
    Ok(page)
}

pub(super) fn next_groups(survey: &dyn Survey, range: &mut Range<Pos>) -> Result<Vec<Group>> {
    Ok(Group::all_of(&next_page(survey, range)?))
}

/// What is to be known of a session once it is deleted.
pub(super) fn payer_of(survey: &dyn Survey, session: &Provenance) -> Result<Payer> {
    let lineage = lineage_of(survey, session)?;
    Ok(Payer::new(&session.record.header, session.updated, session.origin.is_some(), lineage))
}

/// None for a session that is damaged or empty.
pub(super) fn lineage_of(
    survey: &dyn Survey,
    Provenance { record, origin, .. }: &Provenance,
) -> Result<Option<Lineage>> {
    let (header, mut lineage) = (&record.header, None);
    unless_damaged(survey.session(record.key, &mut |snapshot, _| {
        if snapshot.state().count > 0 {
            let first = snapshot.at(0)?;
            lineage = Some(Lineage::new(
                header,
                origin.as_ref().unwrap_or(&header.id),
                first.id(),
                snapshot.state(),
            ));
        }
        Ok(())
    }))?;
    Ok(lineage)
}
