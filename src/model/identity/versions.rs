//! The ids of a session's earlier versions. A sync sets one aside when a file has lost some of the session.

use crate::base::Text;

const MARK: &str = "~earlier-";

pub(crate) fn id(session: &Text, number: u64) -> Text {
    session.between("", &format!("{MARK}{number}"))
}

/// What the ids of all of a session's versions start with.
pub(crate) fn prefix(session: &Text) -> Text {
    session.between("", MARK)
}

/// The id of the session that this one is an earlier version of, if it is.
pub(crate) fn session_of(id: &Text) -> Option<Text> {
    let (session, number) = id.escaped().rsplit_once(MARK)?;
    number.parse::<u64>().ok().and_then(|_| Text::from_json(&format!("\"{session}\"")))
}
