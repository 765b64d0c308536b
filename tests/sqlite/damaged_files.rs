//! Damage gives an error that names its session, never wrong data, and spares the other sessions.

use std::ops::ControlFlow::Continue;

use pi_session_sqlite::journal::Transition;
use pi_session_sqlite::{
    Cursor, ErrorKind, ForkOptions, Json, ListOptions, Result, SearchOptions, SessionStorage, Store,
    UsageOptions,
};

use crate::files::{open, tamper, tampered};
use crate::support::said;

fn assert_blames<T: std::fmt::Debug>(outcome: Result<T>, id: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
    assert!(error.to_string().to_lowercase().contains(&format!("session {id}")), "{error}");
}

/// Whether the store is sound afterwards, and how many problems were found.
fn check(store: &Store, repair: bool) -> (bool, usize) {
    let report = store.check(repair, &mut |_| Continue(())).unwrap();
    (report.ok, report.problems.len())
}

#[test]
fn a_damaged_payload_names_its_session_and_spares_the_others() {
    for sql in ["UPDATE chunks SET data = replace(data, 'text', 'test')", "DELETE FROM chunks"] {
        let (_folder, path) = tampered(&format!("{sql} WHERE pos = (1 << 32) + 5"));
        let store = open(&path);
        assert_blames(store.session(&"a".into()).unwrap().entries(Cursor::default()), "a");
        assert_eq!(store.session(&"b".into()).unwrap().entries(Cursor::default()).unwrap().len(), 102);
        let report = store.check(true, &mut |_| Continue(())).unwrap();
        assert_eq!(
            (report.ok, report.problems.len(), &report.problems[0].session_id),
            (false, 1, &Some("a".into()))
        );
    }
}

#[test]
fn check_finds_and_repairs_wrong_derived_state() {
    for sql in [
        "DELETE FROM labels",
        "DELETE FROM marks",
        "UPDATE logs SET length = 7",
        "DELETE FROM entry_ids",
        "UPDATE logs SET head = replace(head, '100', '7')",
        "DELETE FROM logs",
    ] {
        let (_folder, path) = tampered(sql);
        let store = open(&path);
        let rounds = [check(&store, false), check(&store, true), check(&store, false)];
        assert_eq!(rounds, [(false, 2), (true, 2), (true, 0)], "{sql}");
        let session = store.session(&"a".into()).unwrap();
        assert_eq!(session.label(&"e0".into()).unwrap(), Some("start".into()));
        assert_eq!(
            (session.session_stats().unwrap().message_count, session.entry(&"e3".into()).unwrap()),
            (100, Some(said(3, "text")))
        );
    }
}

fn hits(store: &Store) -> usize {
    let options = SearchOptions { limit: Some(1000), ..SearchOptions::default() };
    store.search("text", &options, &mut |_| Continue(())).unwrap().len()
}

#[test]
fn check_takes_no_merge_of_the_search_index_for_damage() {
    let (_folder, path) = tampered("");
    let store = open(&path);
    assert_eq!(hits(&store), 200);
    store.session(&"a".into()).unwrap().append_entry(&said(100, "text")).unwrap();
    assert_eq!(hits(&store), 201);
    tamper(&path, "INSERT INTO search (search) VALUES ('optimize')");
    assert_eq!(check(&store, false), (true, 0));
}

#[test]
fn check_finds_and_repairs_damage_to_the_search_index() {
    for sql in [
        "DELETE FROM search_data WHERE id > 10",
        "UPDATE search_data SET block = substr(block, 1, 40) WHERE id > 10",
        "UPDATE search_data SET block = x'00000000ffffffff' WHERE id = 10",
    ] {
        let (_folder, path) = tampered("");
        let store = open(&path);
        assert_eq!(hits(&store), 200);
        tamper(&path, sql);
        let rounds = [check(&store, false), check(&store, true), check(&store, false)];
        assert_eq!((rounds, hits(&store)), ([(false, 1), (true, 1), (true, 0)], 200), "{sql}");
    }
}

#[test]
fn check_finds_a_head_that_is_intact_but_from_another_history() {
    let (_folder, path) = tampered("");
    let (_other_folder, other) = tampered("");
    for (path, text) in [(&path, "ours"), (&other, "theirs")] {
        open(path).session(&"a".into()).unwrap().append_entry(&said(100, text)).unwrap();
    }
    let graft = "UPDATE logs SET head = (SELECT head FROM other.logs WHERE key = 1) WHERE key = 1";
    tamper(&path, &format!("ATTACH '{}' AS other; {graft}", other.display()));
    let store = open(&path);
    assert_eq!(
        [check(&store, false), check(&store, true), check(&store, false)],
        [(false, 1), (true, 1), (true, 0)]
    );
}

#[test]
fn check_runs_the_integrity_check_and_rebuilds_a_wrong_index() {
    let (_folder, path) = tampered(
        "PRAGMA writable_schema = ON;
         UPDATE sqlite_schema SET sql = replace(sql, '(cwd,', '(id,') WHERE name = 'sessions_by_cwd'",
    );
    let store = open(&path);
    let report = store.check(false, &mut |_| Continue(())).unwrap();
    assert!(!report.ok && report.problems[0].message.contains("sessions_by_cwd"), "{report:?}");
    assert!(check(&store, true).0);
    assert_eq!(check(&store, false), (true, 0));
}

#[test]
fn a_changed_header_total_or_label_is_refused_and_the_other_session_is_still_listed() {
    for (sql, listed) in [
        ("UPDATE sessions SET header = replace(header, '/a', '/x') WHERE key = 1", 1),
        ("UPDATE logs SET head = replace(head, '100', '7') WHERE key = 1", 1),
        ("UPDATE labels SET label = replace(label, 'start', 'end') WHERE session = 1", 2),
        ("UPDATE labels SET label = (SELECT label FROM labels WHERE session = 2) WHERE session = 1", 2),
    ] {
        let (_folder, path) = tampered(sql);
        let store = open(&path);
        assert_blames(store.session(&"a".into()).and_then(|session| session.label(&"e0".into())), "a");
        assert_eq!(store.list(&ListOptions::default()).unwrap().len(), listed, "{sql}");
    }
}

#[test]
fn one_session_is_never_passed_off_as_another() {
    let (_folder, path) = tampered("");
    let store = open(&path);
    let options = ForkOptions { id: Some("fork".into()), ..ForkOptions::default() };
    store.fork(&store.session(&"a".into()).unwrap(), &options).unwrap();
    tamper(&path, "UPDATE loans SET pos = 2 << 32; UPDATE sessions SET id = 'c' WHERE id = 'b'");
    assert_blames(store.session(&"fork".into()), "fork");
    assert_blames(store.session(&"c".into()), "c");
}

#[test]
fn search_passes_over_a_damaged_entry_unless_it_is_asked_about_that_session() {
    for is_indexed in [false, true] {
        let (_folder, path) = tampered("");
        let store = open(&path);
        let search = |id: Option<&str>| {
            let options = SearchOptions {
                session_id: id.map(Into::into),
                limit: Some(999),
                ..SearchOptions::default()
            };
            store.search("text", &options, &mut |_| Continue(())).map(|hits| hits.len())
        };
        if is_indexed {
            assert_eq!(search(None), Ok(200));
        }
        tamper(&path, "UPDATE chunks SET sum = 0 WHERE pos = (1 << 32) + 5");
        assert_eq!([search(None), search(Some("b"))], [Ok(199), Ok(100)]);
        assert_blames(search(Some("a")), "a");
        assert_blames(store.usage(&UsageOptions::default(), &mut |_| Continue(())), "a");
    }
}

#[test]
fn check_rebuilds_a_journal_and_reports_a_damaged_value_in_it() {
    let (_folder, path) = tampered("");
    let store = open(&path);
    let mut session = store.session(&"a".into()).unwrap();
    session.journal().record(&[Transition::StartRun { run_id: "run".into() }]).unwrap();
    session.journal().set_state(Some(&Json::parse("\"kept\"").unwrap())).unwrap();

    tamper(&path, "DELETE FROM records");
    assert_eq!(
        [check(&store, false), check(&store, true), check(&store, false)],
        [(false, 1), (true, 1), (true, 0)]
    );
    assert_eq!(session.journal().open_runs().unwrap().len(), 1);

    tamper(&path, "UPDATE host_state SET state = replace(state, 'kept', 'lost')");
    assert_eq!(check(&store, true), (false, 1));
    assert_blames(session.journal().state(), "a");
}
