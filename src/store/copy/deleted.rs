//! Copies what a store still knows of deleted sessions: what they paid, and that their files are not to be imported.
//!
//! A *stand-in* takes a deleted session's place in the target, lends its entries to the forks, and is then deleted.

use std::collections::{BTreeMap, HashMap};

use super::placements::Placements;
use crate::base::{Result, Text, json, time};
use crate::engine::position::{gaps, log_of, pos, seq_of, whole};
use crate::engine::{
    Consistency, DeletedSession, Group, ListedSession, Payer, Publication, Removal, SessionKey, SessionRef,
    SharedRange, SourceQuery, Which,
};
use crate::model::{CopyReport, Header, NewSession, Uncopied};
use crate::store::builder::Builder;
use crate::store::store_handle::Store;

const SURVIVOR: &str = "It has been deleted here, and the target still has it. To copy what it cost, delete it there and copy again";

pub(super) struct StandIn {
    session: SessionRef,
    deleted: DeletedSession,
    /// Whether the target counts its spend already.
    is_counted: bool,
    /// Whether it does so in tallies of their own.
    is_kept: bool,
}

/// A session that shares entries of a log, and which.
type Loan<'a> = (&'a Text, SharedRange);

/// Makes a stand-in for each deleted session whose spend or shared entries the target lacks, or finds the one that a killed copy left.
pub(super) fn stand_ins(
    (source, target): (&Store, &Store),
    sessions: &[ListedSession],
    placements: &mut Placements,
    report: &mut CopyReport,
) -> Result<Vec<StandIn>> {
    let deleted_in =
        |store: &Store| store.ask(|_| store.survey(Consistency::Loose, |survey| survey.deleted(Which::All)));
    let deleted = deleted_in(source)?;
    if deleted.is_empty() {
        return Ok(Vec::new());
    }
    let known = deleted_in(target)?;
    let known: HashMap<String, bool> = known
        .iter()
        .filter_map(|known| Some((json::encode(known.payer.as_ref()?).ok()?, known.keeps_spend)))
        .collect();
    let mut loans: BTreeMap<SessionKey, Vec<Loan>> = BTreeMap::new();
    for ListedSession { record, .. } in sessions {
        for range in source.provenance(record.key)?.into_iter().flat_map(|(map, _)| map.shared) {
            loans.entry(log_of(range.pos)).or_default().push((&record.header.id, range));
        }
    }
    let mut stand_ins = Vec::new();
    for deleted in deleted {
        let payer = json::encode(&deleted.payer)?;
        let id: Text = format!("copy-in-progress-{}-{:016x}", deleted.key, json::fingerprint(&payer)).into();
        let survivor = survivor_of(&deleted, (source, target))?;
        let is_counted = deleted.payer.is_none() || known.contains_key(&payer) || survivor.is_some();
        report.failed.extend(survivor.map(|id| Uncopied { id, message: SURVIVOR.to_owned() }));
        let parts = distinct_parts(loans.remove(&deleted.key).unwrap_or_default());
        let session = match target.find(&id)? {
            Some(left) => left,
            None if is_counted && parts.iter().all(|(_, part)| placements.has_all(part.positions())) => {
                continue;
            }
            None => build((source, target), &id, &parts, placements)?,
        };
        let seqs = parts.iter().scan(0, |next, (_, part)| Some(std::mem::replace(next, *next + part.length)));
        placements.note(&id, parts.iter().zip(seqs).map(|((_, part), seq)| SharedRange { seq, ..*part }));
        stand_ins.push(StandIn { session, deleted, is_counted, is_kept: known.get(&payer) == Some(&true) });
    }
    Ok(stand_ins)
}

/// The id of a deleted session, if the target still has it from an earlier copy.
fn survivor_of(deleted: &DeletedSession, (source, target): (&Store, &Store)) -> Result<Option<Text>> {
    let Some(Payer { id, lineage: Some(lineage), .. }) = &deleted.payer else { return Ok(None) };
    let is_it = |store: &Store| {
        store
            .session_even_if_removed(id)
            .is_ok_and(|session| session.record.header.created() == lineage.created)
    };
    Ok((target.find(id)?.is_some() && is_it(target) && !is_it(source)).then(|| id.clone()))
}

/// Each entry once, in the order of the log.
fn distinct_parts(mut loans: Vec<Loan>) -> Vec<Loan> {
    loans.sort_by_key(|(_, range)| range.pos);
    let mut parts: Vec<Loan> = Vec::new();
    for (id, range) in loans {
        let taken = parts.last().map(|(_, last)| 0..last.positions().end);
        parts.extend(gaps(range.positions(), &taken).into_iter().map(|new| {
            (
                id,
                SharedRange {
                    seq: range.seq + seq_of(new.start - range.pos),
                    length: seq_of(new.end - new.start),
                    pos: new.start,
                },
            )
        }));
    }
    parts
}

fn build(
    (source, target): (&Store, &Store),
    id: &Text,
    parts: &[Loan],
    placements: &mut Placements,
) -> Result<SessionRef> {
    let mut builder = Builder::begin(target)?;
    for (holder, part) in parts {
        let mut positions = part.positions();
        source.session_even_if_removed(holder)?.for_each_page(
            part.seq..part.seq + part.length,
            None,
            |page| {
                page.into_iter()
                    .zip(&mut positions)
                    .try_for_each(|(entry, pos)| placements.add(&mut builder, pos, entry))
            },
        )?;
    }
    let updated = time::now();
    let header =
        Header::new(&NewSession { cwd: "/".into(), id: Some(id.clone()), ..NewSession::default() }, updated)?;
    let publication = Publication::new(header, updated);
    Ok(builder.publish(&publication)?.record.reference())
}

pub(super) fn finish((source, target): (&Store, &Store), stand_ins: Vec<StandIn>) -> Result<()> {
    for StandIn { session, deleted, is_counted, is_kept } in stand_ins {
        let mut kept =
            source.ask(|_| source.survey(Consistency::Loose, |survey| survey.kept(whole(deleted.key))))?;
        if is_kept || (is_counted && !kept.is_empty()) {
            // An empty tally, since with none the entries themselves would count.
            kept = vec![Vec::new()];
        }
        let record = DeletedSession { key: session.key, keeps_spend: !kept.is_empty(), ..deleted };
        let tallies: Vec<Group> =
            (pos(session.key, 0)..).zip(kept).map(|(pos, entries)| Group { pos, entries }).collect();
        target.ask(|engine| {
            engine.delete(&session, &tallies, &mut |_| Ok(Some(Removal::of(record.clone()))))?;
            engine.collect()
        })?;
    }
    for known in source.sources(SourceQuery::Below(""))?.into_iter().filter(|known| known.session.is_none()) {
        let record = target.adopt_source(source, known.record.without_text());
        if target
            .sources(SourceQuery::File(&record.file))?
            .iter()
            .all(|other| other.record.origin != record.origin)
        {
            for tombstone in source.ask(|engine| engine.tombstones(&record.origin))? {
                target.ask(|engine| engine.save_tombstone(&record.origin, &tombstone))?;
            }
            target.take_redactions(source, std::slice::from_ref(&record.origin))?;
            target.ask(|engine| engine.save_deleted_source(&record))?;
        }
    }
    Ok(())
}
