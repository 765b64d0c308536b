//! Labels and settings marks: the parts of a session's derived state that have rows of their own.

use super::position::{Key, pos, seq_of, whole};
use super::seal::{Sealed, seed};
use super::tx::Tx;
use crate::entry::Seq;
use crate::settings::Mark;
use crate::state::{Derived, State};
use crate::{Result, Text};

pub(super) fn label(tx: &Tx, session: Key, target: &Text) -> Result<Option<Text>> {
    let sealed: Option<Sealed> =
        tx.value("SELECT label FROM labels WHERE session = ?1 AND target = ?2", (session, target))?;
    sealed.map(|sealed| sealed.open(seed(session, target), "a label")).transpose()
}

pub(super) fn set_label(tx: &Tx, session: Key, target: &Text, label: Option<&Text>) -> Result<()> {
    match label.map(|label| Sealed::new(label, seed(session, target))).transpose()? {
        Some(sealed) => {
            tx.run("INSERT OR REPLACE INTO labels VALUES (?1, ?2, ?3)", (session, target, sealed))?
        }
        None => tx.run("DELETE FROM labels WHERE session = ?1 AND target = ?2", (session, target))?,
    };
    Ok(())
}

pub(super) fn mark_at(tx: &Tx, session: Key, seq: Seq) -> Result<Mark> {
    const SQL: &str = "SELECT pos, mark FROM marks WHERE pos BETWEEN ?1 AND ?2 ORDER BY pos DESC LIMIT 1";
    Ok(tx
        .row(SQL, (pos(session, 0), pos(session, seq)), read_mark)?
        .map(|(_, mark)| mark)
        .unwrap_or_default())
}

pub(super) fn set_mark(tx: &Tx, session: Key, seq: Seq, mark: &Mark) -> Result<()> {
    let pos = pos(session, seq);
    tx.run("INSERT OR REPLACE INTO marks VALUES (?1, ?2)", (pos, Sealed::new(mark, pos)?)).map(drop)
}

fn read_mark(row: &rusqlite::Row) -> Result<(Seq, Mark)> {
    let pos = row.get(0)?;
    Ok((seq_of(pos), row.get::<_, Sealed>(1)?.open(pos, "a record of its settings")?))
}

pub(super) fn load(tx: &Tx, session: Key, state: State) -> Result<Derived> {
    let labels = tx.rows("SELECT target, label FROM labels WHERE session = ?1", [session], |row| {
        let target = row.get(0)?;
        let label = row.get::<_, Sealed>(1)?.open(seed(session, &target), "a label")?;
        Ok((target, label))
    })?;
    let range = whole(session);
    let marks = tx.rows(
        "SELECT pos, mark FROM marks WHERE pos >= ?1 AND pos < ?2",
        [range.start, range.end],
        read_mark,
    )?;
    Ok(Derived { state, labels: labels.into_iter().collect(), marks: marks.into_iter().collect() })
}

/// A step that writes the next label or mark, and returns false when none is left.
pub(super) fn writer(session: Key, derived: &Derived) -> impl FnMut(&Tx) -> Result<bool> {
    let (mut labels, mut marks) = (derived.labels.iter(), derived.marks.iter());
    move |tx| match labels.next() {
        Some((target, label)) => set_label(tx, session, target, Some(label)).map(|()| true),
        None => {
            marks.next().map_or(Ok(false), |(seq, mark)| set_mark(tx, session, *seq, mark).map(|()| true))
        }
    }
}
