//! Stored state equals a plain fold of the same entries, in memory.

use std::collections::HashMap;
use std::ops::ControlFlow::Continue;

use pi_session_sqlite::{
    Cursor, DeleteOptions, Entry, ForkOptions, NewSession, Session, SessionStorage, Store, Text,
};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::engines::on_each_engine;

fn entry(index: usize, (kind, link, number): (u8, usize, f64)) -> Value {
    let earlier = |step: usize| index.checked_sub(1 + step % (index + 1)).map(|at| format!("e{at}"));
    let word = [" ", "x", " y "][link % 3];
    let usage =
        json!({"input": number, "output": 1, "cacheRead": 2, "cacheWrite": 3, "cost": {"total": number}});
    let mut entry = match kind {
        0 => json!({"type": "leaf", "targetId": earlier(link)}),
        1 => json!({"type": "label", "targetId": format!("e{}", link % 4), "label": word}),
        2 => json!({"type": "session_info", "name": word}),
        3 => json!({"type": "thinking_level_change", "thinkingLevel": word}),
        _ => json!({"type": "message", "message": {"role": "assistant", "usage": usage}}),
    };
    entry["id"] = json!(format!("e{index}"));
    entry["parentId"] = json!(earlier(if link % 4 == 0 { link / 4 } else { 0 }));
    entry["timestamp"] = json!("2026-03-02");
    entry
}

fn assert_matches_fold(session: &Session, entries: &[Value]) {
    let text = |value: &Value| value.as_str().map(str::trim).filter(|text| !text.is_empty()).map(Text::from);
    let (mut leaf, mut name, mut cost, mut labels, mut levels) =
        (None, None, 0.0_f64, HashMap::new(), HashMap::new());
    for entry in entries {
        leaf = text(&entry[if entry["type"] == "leaf" { "targetId" } else { "id" }]);
        match entry["type"].as_str().unwrap() {
            "label" => _ = labels.insert(text(&entry["targetId"]).unwrap(), text(&entry["label"])),
            "session_info" => name = text(&entry["name"]),
            "message" => cost += entry["message"]["usage"]["cost"]["total"].as_f64().unwrap(),
            _ => {}
        }
        let inherited = levels.get(&text(&entry["parentId"])).cloned().flatten();
        levels.insert(text(&entry["id"]), entry.get("thinkingLevel").map(Value::to_string).or(inherited));
    }
    assert_eq!((session.leaf_id().unwrap(), session.session_name().unwrap()), (leaf, name));
    assert_eq!(session.session_stats().unwrap().cost_total.to_bits(), cost.to_bits());
    for (target, label) in labels {
        assert_eq!(session.label(&target).unwrap(), label);
    }
    for (id, level) in levels {
        assert_eq!(
            session.settings(id.as_ref()).unwrap().thinking_level.map(|json| json.as_str().to_owned()),
            level
        );
    }
    let stored = session.entries(Cursor::default()).unwrap().into_iter().map(Entry::into_json);
    assert!(stored.eq(entries.iter().map(Value::to_string)));
}

/// Appends in batches, and between them packs the session or goes on in a fork of it.
fn assert_survives_upkeep(store: &Store, entries: &[Value], batch: usize) {
    let mut session = store.create(&NewSession { cwd: "/a".into(), ..NewSession::default() }).unwrap();
    for (round, part) in entries.chunks(batch).enumerate() {
        let part: Vec<Entry> = part.iter().map(|entry| Entry::parse(entry.to_string()).unwrap()).collect();
        session.append_entries(&part, None).unwrap();
        if round == 1 {
            store.optimize(&mut |_| Continue(())).unwrap();
        } else if round % 10 == 2 {
            let source = session.metadata().id.clone();
            session = store.fork(&session, &ForkOptions::default()).unwrap();
            store.delete(&source, &DeleteOptions::default()).unwrap();
        }
    }
    assert_matches_fold(&session, entries);
    assert_matches_fold(&store.session(&session.metadata().id).unwrap(), entries);
    assert_eq!(store.check(false, &mut |_| Continue(())).unwrap().problems, []);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn stored_state_equals_the_fold(
        steps in prop::collection::vec((0..7_u8, 0..200_usize, 0.0..1e6), 0..150),
        batch in 1..40_usize,
    ) {
        let entries: Vec<Value> = (0..).zip(steps).map(|(index, step)| entry(index, step)).collect();
        on_each_engine(|store| assert_survives_upkeep(store, &entries, batch));
    }
}
