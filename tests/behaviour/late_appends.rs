//! A handle that has not seen the newest entries hides none of them.

use pi_session_sqlite::{Compaction, ErrorKind, Session, SessionStorage};
use serde_json::json;

use crate::engines::on_each_engine;
use crate::support::{append_message, create, said, to_json};

fn branch(session: &Session) -> Vec<String> {
    session.history(None, None).unwrap().iter().map(|entry| entry.id().to_string()).collect()
}

#[test]
fn late_entries_go_behind_the_newest_leaf_and_a_late_summary_is_refused() {
    on_each_engine(|store| {
        let mut first = create(store, "s");
        let mut late = store.session(&"s".into()).unwrap();
        first.append_entry(&said(0, "Hello")).unwrap();

        assert_eq!(late.replace_history(&Compaction::default()).unwrap_err().kind(), ErrorKind::Conflict);
        append_message(&mut late, "second", &json!({"role": "user", "content": "Me too"}));
        let id = first.append(&to_json(&json!({"type": "custom", "customType": "rating"}))).unwrap();
        assert_eq!(branch(&first), ["e0", "second", &id.to_string()]);
    });
}
