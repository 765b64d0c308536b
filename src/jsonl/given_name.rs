//! The name that an update gave a session, in a file. There it has to be an entry, and in the store it is none.

use crate::base::{Object, Text, time};
use crate::model::{Dialect, State, entry, extend_digest, id_or_null};

/// Marks the lines, so that an import can tell them from the session's own entries.
const MARK: &str = "fromUpdate";

/// The last lines of an export. The command takes the name's line for its leaf, and the harness is led back from it.
pub(crate) fn lines(name: &Text, state: &State, dialect: Dialect) -> Vec<String> {
    let id_for = |kind: &str| {
        Text::from(format!("{:016x}", extend_digest(state.digest, &[kind, name.escaped()].concat())))
    };
    let line = |kind, parent, field| {
        let own_fields = [field, (MARK, Some("true".to_owned()))];
        entry::compose_json(kind, &id_for(kind), parent, &time::iso(time::now()), &own_fields)
    };
    let (name_id, leaf) = (id_for("session_info"), state.leaf.as_ref());
    let mut lines = vec![line("session_info", leaf, ("name", Some(name.to_json())))];
    if dialect == Dialect::Harness {
        lines.push(line("leaf", Some(&name_id), ("targetId", Some(id_or_null(leaf)))));
    }
    lines
}

/// Finds such lines at the end of a session. Once pi has gone on from them, they are entries like any other.
#[derive(Default)]
pub(super) struct TrailingName {
    /// The index of the first of them, and the name.
    pub found: Option<(usize, Text)>,
}

impl TrailingName {
    pub fn see(&mut self, at: usize, record: &Object<String>) {
        if record.get(MARK).is_none() {
            self.found = None;
        } else if !record.is("type", "leaf") {
            self.found =
                record.text("name").filter(|_| record.is("type", "session_info")).map(|name| (at, name));
        }
    }
}
