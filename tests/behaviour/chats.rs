//! What a chat server asks of the store, through the Rust API.

use std::ops::ControlFlow::Continue;

use pi_session_sqlite::{
    Compaction, CompactionLimits, DeleteOptions, Entry, ErrorKind, Json, ListOptions, MetadataFilter,
    PruneOptions, SessionStorage, SessionUpdate, Store, UsageOptions,
};
use serde_json::json;

use crate::engines::on_each_engine;
use crate::support::{append_message, calling, create, said};

fn give(store: &Store, id: &str, metadata: &str) {
    let update = SessionUpdate { metadata: Some(Json::parse(metadata).unwrap()), ..SessionUpdate::default() };
    store.update(&id.into(), &update).unwrap();
}

fn listed(store: &Store, filter: &str) -> Vec<String> {
    let options =
        ListOptions { metadata: Some(MetadataFilter::parse(filter).unwrap()), ..ListOptions::default() };
    store.list(&options).unwrap().iter().map(|summary| summary.metadata.id.to_string()).collect()
}

fn ids(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.id().to_string()).collect()
}

#[test]
fn a_filter_goes_by_value_and_not_by_spelling() {
    on_each_engine(|store| {
        for (id, metadata) in [
            ("a", r#"{"n":1e2,"\u0075":"\u00e9"}"#),
            ("b", r#"{"n":9007199254740993}"#),
            ("c", r#"{"n":-0.0}"#),
        ] {
            create(store, id);
            give(store, id, metadata);
        }
        assert_eq!(listed(store, r#"{"n":100,"u":"é"}"#), ["a"]);
        assert_eq!(listed(store, r#"{"n":9007199254740993}"#), ["b"]);
        assert_eq!(listed(store, r#"{"n":9007199254740992}"#), [""; 0]);
        assert_eq!(listed(store, r#"{"n":0}"#), ["c"]);
        assert!(MetadataFilter::parse(r#"{"user":[]}"#).unwrap_err().to_string().contains("`metadata.user`"));
        assert_eq!(store.prune(&PruneOptions::default()).unwrap_err().kind(), ErrorKind::InvalidArgument);
    });
}

#[test]
fn spend_outlives_a_session_until_its_user_is_pruned() {
    on_each_engine(|store| {
        create(store, "s").append_entry(&said(0, "Hello")).unwrap();
        give(store, "s", r#"{"user":"ada"}"#);
        let ada = MetadataFilter::parse(r#"{"user":"ada"}"#).unwrap();
        let options = UsageOptions { metadata: Some(ada.clone()), ..UsageOptions::default() };
        let rows = || store.usage(&options, &mut |_| Continue(())).unwrap();
        assert!(store.delete(&"s".into(), &DeleteOptions { keep_usage: Some(true) }).unwrap());
        assert_eq!(rows()[0].stats.message_count, 1);
        store.prune(&PruneOptions { metadata: Some(ada.clone()), ..PruneOptions::default() }).unwrap();
        assert_eq!(rows(), []);
    });
}

#[test]
fn rewinding_leaves_the_old_branch_in_place() {
    on_each_engine(|store| {
        let mut session = create(store, "s");
        session.append_entry(&said(0, "Hello")).unwrap();
        let response = json!({"role": "assistant", "content": "Hi"});
        append_message(&mut session, "first", &response);
        session.rewind_response().unwrap();
        append_message(&mut session, "second", &response);
        assert_eq!(ids(&session.children(Some(&"e0".into())).unwrap()), ["first", "second"]);
        assert_eq!(ids(&session.history(None, Some(5)).unwrap()), ["e0", "second"]);
        assert_eq!(session.rewind(&"e0".into()).unwrap().leaf_id, None);
    });
}

#[test]
fn a_compaction_never_cuts_between_a_call_and_its_result() {
    on_each_engine(|store| {
        let mut session = create(store, "s");
        session.append_entry(&said(0, "Pay")).unwrap();
        let result = |id| json!({"role": "toolResult", "toolCallId": id, "content": "x".repeat(400)});
        let between = json!({"role": "user", "content": "Hurry"});
        for (id, message) in
            [("calls", calling(&["a", "b"])), ("a", result("a")), ("u", between), ("b", result("b"))]
        {
            append_message(&mut session, id, &message);
        }
        let limits = |keep_tokens| CompactionLimits { above_tokens: 200, keep_tokens };
        let plans = [0, 101, 150].map(|keep| session.plan_compaction(limits(keep)).unwrap().unwrap());
        assert!(plans.iter().all(|plan| (plan.replaced.len(), plan.retained_tail.len()) == (1, 4)));

        let retained_tail = plans[0].retained_tail.clone();
        session
            .replace_history(&Compaction { summary: "So far".into(), retained_tail, ..Compaction::default() })
            .unwrap();
        assert_eq!(session.plan_compaction(limits(0)).unwrap(), None);
    });
}
