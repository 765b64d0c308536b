//! The engine's [`Rewriting`]. A rewrite is planned at one moment, and stored by one statement if that still holds.

use super::attempts::Attempts;
use super::commit;
use super::connection::{Batch, Database, Statement, sql};
use super::survey::PostgresSurvey;
use super::tables::encoding::bytes_of;
use super::tables::entries::NewEntries;
use super::tables::{copies, derived, documents, redactions, sessions};
use crate::base::{Result, Text};
use crate::engine::position::Pos;
use crate::engine::{PlanRewrite, Rewrite, Rewriting, Rewritten, RewrittenSession};
use crate::model::Redaction;

impl Rewriting for Database {
    fn rewrite(&self, plan: PlanRewrite) -> Result<()> {
        const IS_STORED: &str = "SELECT EXISTS (SELECT FROM @.heads WHERE key = $1 AND edition = $2)";
        let (pool, mut attempts) = (self.writer()?, Attempts::new(self));
        loop {
            let (rewrite, writer) = (pool.snapshot(|sql| plan(&PostgresSurvey(sql)))?, commit::random_name());
            let Some(RewrittenSession { session, state, .. }) = rewrite.sessions.first() else {
                return Ok(());
            };
            let fate = || sql!(IS_STORED, session.key, i64::from(state.edition));
            if pool.commit(&storing(&pool.address.schema, writer, &rewrite)?, fate)? {
                return Ok(());
            }
            attempts.write_as(writer);
            attempts.write_to(rewrite.sessions.iter().map(|changed| changed.session.key).collect());
            attempts.pause()?;
        }
    }

    fn save_redactions(&self, ids: &[Text], all: &[Redaction]) -> Result<()> {
        self.writer()?.run(redactions::save(ids, all)?).map(drop)
    }

    fn redactions(&self, ids: &[Text]) -> Result<Vec<Redaction>> {
        redactions::load(&*self.pool, ids)
    }
}

fn storing<'a>(
    home: &'a str,
    writer: i64,
    Rewrite { entries, sessions }: &'a Rewrite,
) -> Result<Statement<'a>> {
    let mut batch = Batch::default();
    for RewrittenSession { session, labels, map, .. } in sessions {
        derived::set_labels(
            &mut batch,
            session.key,
            &labels.iter().map(|(target, label)| (target, label.as_ref())).collect(),
        );
        if let Some(map) = map {
            sessions::replace_shared(&mut batch, map);
        }
    }
    put_entries(&mut batch, home, entries);
    let column = |of: fn(&RewrittenSession) -> i64| sessions.iter().map(of).collect::<Vec<_>>();
    Ok(batch.finish(sql!(
        "SELECT @.begin_editions($1, $2, $3, $4, $5, $6, $7, $8)",
        home,
        writer,
        column(|changed| changed.session.key),
        column(|changed| changed.state.count.into()),
        column(|changed| changed.former_edition.into()),
        column(|changed| changed.state.edition.into()),
        sessions.iter().map(|changed| bytes_of(&changed.state)).collect::<Result<Vec<_>>>()?,
        entries.iter().map(|new| new.pos).collect::<Vec<_>>(),
    )))
}

fn put_entries<'a>(batch: &mut Batch<'a>, home: &'a str, entries: &'a [Rewritten]) {
    let placed = || entries.iter().map(|new| (new.pos, &new.entry));
    copies::add(batch, placed());
    let (positions, new): (Vec<Pos>, _) = (placed().map(|(pos, _)| pos).collect(), NewEntries::of(placed()));
    let (sizes, keys, tokens): (Vec<_>, Vec<_>, Vec<_>) = entries
        .iter()
        .map(|new| match new.document.as_ref().map(|(tokens, _)| documents::columns(tokens)) {
            Some((size, keys, tokens)) => (Some(size), keys, tokens),
            None => (None, String::new(), String::new()),
        })
        .collect();
    let (profiles, times): (Vec<Vec<u8>>, Vec<Vec<u8>>) = entries
        .iter()
        .map(|Rewritten { entry, document, .. }| {
            (
                vec![document.as_ref().map_or(0, |(_, profile)| profile.0)],
                entry.time().unwrap_or_default().to_le_bytes().into(),
            )
        })
        .collect();
    let stale_tallies: Vec<Pos> = entries.iter().filter(|new| new.drops_tally).map(|new| new.pos).collect();
    batch.call(
        "put_entries",
        sql!(
            "",
            home,
            positions,
            new.id_hashes,
            new.kinds,
            new.sums,
            new.texts,
            sizes,
            keys,
            tokens,
            profiles,
            times,
            stale_tallies
        ),
    );
}
