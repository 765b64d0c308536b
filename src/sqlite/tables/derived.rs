//! The derived state that has rows of its own: labels, and the changes of settings in the table `marks`.

use crate::base::{Result, Text};
use crate::engine::SessionKey;
use crate::model::{Derived, Seq, SettingsSnapshot, State};
use crate::sqlite::connection::Transaction;
use crate::sqlite::encoding::{Checksummed, pos, seed, seq_of, whole};

pub(crate) fn label(tx: &Transaction, session: SessionKey, target: &Text) -> Result<Option<Text>> {
    let stored: Option<Checksummed> =
        tx.value("SELECT label FROM labels WHERE session = ?1 AND target = ?2", (session, target))?;
    stored.map(|stored| stored.open(seed(session, target), "a label")).transpose()
}

pub(crate) fn set_label(
    tx: &Transaction,
    session: SessionKey,
    target: &Text,
    label: Option<&Text>,
) -> Result<()> {
    match label.map(|label| Checksummed::new(label, seed(session, target))).transpose()? {
        Some(stored) => {
            tx.run("INSERT OR REPLACE INTO labels VALUES (?1, ?2, ?3)", (session, target, stored))?
        }
        None => tx.run("DELETE FROM labels WHERE session = ?1 AND target = ?2", (session, target))?,
    };
    Ok(())
}

pub(crate) fn settings_at(tx: &Transaction, session: SessionKey, seq: Seq) -> Result<SettingsSnapshot> {
    const SQL: &str = "SELECT pos, mark FROM marks WHERE pos BETWEEN ?1 AND ?2 ORDER BY pos DESC LIMIT 1";
    Ok(tx
        .row(SQL, (pos(session, 0), pos(session, seq)), read_settings)?
        .map(|(_, settings)| settings)
        .unwrap_or_default())
}

pub(crate) fn set_settings(
    tx: &Transaction,
    session: SessionKey,
    seq: Seq,
    settings: &SettingsSnapshot,
) -> Result<()> {
    let pos = pos(session, seq);
    tx.run("INSERT OR REPLACE INTO marks VALUES (?1, ?2)", (pos, Checksummed::new(settings, pos)?)).map(drop)
}

fn read_settings(row: &rusqlite::Row) -> Result<(Seq, SettingsSnapshot)> {
    let pos = row.get(0)?;
    Ok((seq_of(pos), row.get::<_, Checksummed>(1)?.open(pos, "a record of its settings")?))
}

pub(crate) fn load(tx: &Transaction, session: SessionKey, state: State) -> Result<Derived> {
    let labels = tx.rows("SELECT target, label FROM labels WHERE session = ?1", [session], |row| {
        let target = row.get(0)?;
        let label = row.get::<_, Checksummed>(1)?.open(seed(session, &target), "a label")?;
        Ok((target, label))
    })?;
    let range = whole(session);
    let changes = tx.rows(
        "SELECT pos, mark FROM marks WHERE pos >= ?1 AND pos < ?2",
        [range.start, range.end],
        read_settings,
    )?;
    Ok(Derived {
        state,
        labels: labels.into_iter().collect(),
        settings_changes: changes.into_iter().collect(),
    })
}

/// A step that writes the next label or change of settings, and returns false when none is left.
pub(crate) fn writer(session: SessionKey, derived: &Derived) -> impl FnMut(&Transaction) -> Result<bool> {
    let (mut labels, mut changes) = (derived.labels.iter(), derived.settings_changes.iter());
    move |tx| match labels.next() {
        Some((target, label)) => set_label(tx, session, target, Some(label)).map(|()| true),
        None => changes
            .next()
            .map_or(Ok(false), |(seq, settings)| set_settings(tx, session, *seq, settings).map(|()| true)),
    }
}
