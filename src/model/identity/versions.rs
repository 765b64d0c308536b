//! The ids that the store makes up: for the earlier versions that a sync sets aside, and for namesakes.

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

/// The id of one of several conversations whose files have the same id: that id, `<id>-2`, `<id>-3` and so on.
pub(crate) fn namesake(origin: &Text, number: u64) -> Text {
    if number == 1 { origin.clone() } else { origin.between("", &format!("-{number}")) }
}

/// The namesakes that come before `id`, nearest first.
pub(crate) fn namesakes_before(origin: &Text, id: &Text) -> impl Iterator<Item = Text> {
    let number =
        id.escaped().strip_prefix(origin.escaped()).and_then(|rest| rest.strip_prefix('-')?.parse().ok());
    (1..number.unwrap_or(1)).rev().map(|number| namesake(origin, number))
}
