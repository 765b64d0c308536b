//! A power cut during a redaction leaves each entry old or new and the store sound, and repeating the redaction finishes it.

use std::collections::BTreeMap;
use std::fs;
use std::ops::ControlFlow::Continue;
use std::path::Path;

use fastrand::Rng;
use pi_session_sqlite::journal::{CallRef, Transition};
use pi_session_sqlite::{
    Cursor, Entry, ForkOptions, JournalMode, Json, NewSession, RedactOptions, SearchOptions, SessionStorage,
    Store, StoreOptions, Text,
};
use serde_json::json;

use crate::disk::Disk;
use crate::entries::{entry, message};
use crate::tally::Tally;
use crate::tape::{Event, Role, Syncs, Tape};
use crate::vfs;

const SECRET: &str = "zq7plumcake4xk";
const SESSIONS: [&str; 2] = ["source", "fork"];

/// A fork, packed and loose entries, a name, a journal and an index, all with the text.
fn fill(store: &Store, rng: &mut Rng) {
    let mut source = store
        .create(&NewSession { cwd: "/".into(), id: Some("source".into()), ..NewSession::default() })
        .unwrap();
    for index in 0..60 {
        let words: Vec<String> = (0..rng.usize(5..400)).map(|_| format!("w{}", rng.u16(..500))).collect();
        let text = format!("{} {}", if index % 3 == 2 { "plain" } else { SECRET }, words.join(" "));
        let fields =
            if index == 9 { json!({ "type": "session_info", "name": SECRET }) } else { message(&text) };
        source
            .append_entry(&entry(&format!("e{index}").into(), source.leaf_id().unwrap().as_ref(), fields))
            .unwrap();
        let (entry_id, call_id) = (Text::from(format!("e{index}")), Text::from("call"));
        let call = CallRef { call_id: call_id.clone(), entry_id: Some(entry_id.clone()) };
        let transitions = [
            Transition::RequestTool { entry_id, call_id, tool_name: "bash".into() },
            Transition::StartTool { call: call.clone(), idempotent: false, operation_id: None },
            Transition::FinishTool { call, result: Json::parse(json!(SECRET).to_string()).unwrap() },
        ];
        source.journal().record(&transitions[..if index % 4 == 0 { 3 } else { 1 }]).unwrap();
        if index == 30 {
            store.fork(&source, &ForkOptions { id: Some("fork".into()), ..ForkOptions::default() }).unwrap();
            store.optimize(&mut |_| Continue(())).unwrap();
        }
    }
    assert!(!store.search(SECRET, &SearchOptions::default(), &mut |_| Continue(())).unwrap().is_empty());
}

/// First in the fork alone, which gives it entries of its own.
fn redact(store: &Store) {
    for session_id in [Some("fork".into()), None] {
        let options = RedactOptions { session_id, ..RedactOptions::default() };
        store.redact(&SECRET.into(), &options, &mut |_| Continue(())).unwrap();
    }
}

fn entries(store: &Store) -> BTreeMap<&'static str, Vec<String>> {
    let of = |id: &str| store.session(&id.into()).unwrap().entries(Cursor::default()).unwrap();
    SESSIONS.into_iter().map(|id| (id, of(id).into_iter().map(Entry::into_json).collect())).collect()
}

fn holds_secret(folder: &Path) -> bool {
    let holds = |bytes: Vec<u8>| bytes.windows(SECRET.len()).any(|window| window == SECRET.as_bytes());
    fs::read_dir(folder).unwrap().any(|file| holds(fs::read(file.unwrap().path()).unwrap()))
}

#[test]
fn a_power_cut_leaves_each_entry_old_or_new() {
    let cuts = std::env::var("POWER_CUTS").map_or(30, |cuts| cuts.parse::<usize>().unwrap() / 100);
    for (seed, journal_mode) in [(1, JournalMode::Wal), (2, JournalMode::Rollback)] {
        let (scratch, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(seed));
        let (folder, options) = (
            dunce::canonicalize(scratch.path()).unwrap(),
            StoreOptions { journal_mode, ..StoreOptions::default() },
        );
        let (tape, old) = vfs::record(&folder, Tape::new(Syncs::Honoured), |tape| {
            let store = Store::open(folder.join(Role::Database.file_name()), options.clone()).unwrap();
            fill(&store, &mut rng);
            let old = entries(&store);
            tape.lock().unwrap().push(Event::Begin);
            redact(&store);
            tape.lock().unwrap().push(Event::Acknowledge);
            store.close();
            old
        });
        let place =
            |wanted: fn(&Event) -> bool| tape.steps.iter().position(|step| wanted(&step.event)).unwrap();
        let (begun, acknowledged) = (
            place(|event| matches!(event, Event::Begin)),
            place(|event| matches!(event, Event::Acknowledge)),
        );
        let mut moments: Vec<usize> =
            (0..cuts).map(|_| rng.usize(begun..acknowledged)).chain([acknowledged]).collect();
        moments.sort_unstable();

        let (mut disk, mut played, mut halfway) = (Disk::default(), 0, 0);
        for moment in moments {
            tape.steps[played..moment].iter().for_each(|step| disk.play(&step.event));
            played = moment;
            let left = tempfile::tempdir().unwrap();
            disk.cut(&mut rng, &mut Tally::default()).save(left.path());
            let store = Store::open(left.path().join(Role::Database.file_name()), options.clone()).unwrap();
            assert_eq!(store.check(false, &mut |_| Continue(())).unwrap().problems, [], "at {moment}");
            let found = entries(&store);
            let pairs = || SESSIONS.iter().flat_map(|id| old[id].iter().zip(&found[id]));
            assert!(SESSIONS.iter().all(|id| old[id].len() == found[id].len()));
            assert!(
                pairs().all(|(old, found)| found == old || *found == old.replace(SECRET, "[redacted]")),
                "at {moment}"
            );
            let has_old = pairs().any(|(_, found)| found.contains(SECRET));
            assert!(moment < acknowledged || !has_old);
            halfway += usize::from(has_old && found != old);

            redact(&store);
            assert!(entries(&store).values().flatten().all(|entry| !entry.contains(SECRET)));
            assert_eq!(store.check(false, &mut |_| Continue(())).unwrap().problems, [], "after {moment}");
            store.close();
            assert!(!holds_secret(left.path()), "after {moment}");
        }
        assert!(halfway > 0, "no cut came between two steps");
    }
}
