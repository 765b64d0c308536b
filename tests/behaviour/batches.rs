//! An append and its journal transitions are stored together or not at all.

use pi_session_sqlite::journal::{CallRef, RecordKey};
use pi_session_sqlite::{ErrorKind, Session};

use crate::engines::on_each_engine;
use crate::support::{create, said, transitions_to_result};

/// The number of entries, and whether the journal has the call.
fn stored(session: &mut Session) -> (u32, bool) {
    let key = RecordKey::Call(CallRef { call_id: "a".into(), entry_id: None });
    (session.entry_count().unwrap(), session.journal().get(&key).unwrap().is_some())
}

#[test]
fn a_refusal_of_either_stores_neither() {
    on_each_engine(|store| {
        let (mut session, entries) = (create(store, "s"), [said(0, "response")]);
        let transitions = transitions_to_result("e0", "a", "paid");
        let mut attempt = |expected_count, transitions| {
            let outcome = session.append_with_transitions(&entries, expected_count, transitions);
            (outcome.err().map(|error| error.kind()), stored(&mut session))
        };
        assert_eq!(attempt(Some(7), &transitions[..1]), (Some(ErrorKind::Conflict), (0, false)));
        assert_eq!(attempt(None, &transitions[1..]), (Some(ErrorKind::NotFound), (0, false)));
        assert_eq!(attempt(None, &transitions[..1]), (None, (1, true)));
    });
}
