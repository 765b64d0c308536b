//! A program that was written against release 0.1, and uses every function and option that it had. It must never be
//! adapted to a later release. The answers in `answers.txt` are the release's own.
#![allow(clippy::unwrap_used)]

mod journal;
mod sessions;
mod stores;

use std::fmt::Debug;

use pi_session_sqlite::{Entry, ErrorKind, Json, NewSession, Result, Session, Store, StoreOptions};

const TIME: &str = "2020-03-02T09:00:00.000Z";

#[derive(Default)]
struct Answers(Vec<String>);

impl Answers {
    fn add(&mut self, question: &str, answer: impl Debug) {
        self.0.push(format!("{question}: {answer:?}"));
    }
}

fn json(text: &str) -> Json {
    Json::parse(text).unwrap()
}

fn failure<T: Debug>(result: Result<T>) -> ErrorKind {
    result.unwrap_err().kind()
}

fn ids(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.id().to_string()).collect()
}

/// The entry `e<index>`, a child of the one before.
fn entry(index: u32, fields: &str) -> Entry {
    let parent = index.checked_sub(1).map_or("null".to_owned(), |above| format!("\"e{above}\""));
    Entry::parse(format!(r#"{{"id":"e{index}","parentId":{parent},"timestamp":"{TIME}",{fields}}}"#)).unwrap()
}

fn said(index: u32, text: &str) -> Entry {
    entry(index, &format!(r#""type":"message","message":{{"role":"user","content":"{text}"}}"#))
}

fn conversation(store: &Store) -> Session {
    let usage = r#"{"input":10,"output":2,"cacheRead":3,"cacheWrite":4,"cost":{"total":0.5}}"#;
    let reply = format!(
        r#"{{"role":"assistant","content":"On the shelf","provider":"p","model":"m","usage":{usage}}}"#
    );
    let entries = [
        said(0, "Where is the teapot?"),
        entry(1, &format!(r#""type":"message","message":{reply}"#)),
        entry(2, r#""type":"label","targetId":"e1","label":"found""#),
        entry(3, r#""type":"session_info","name":"Tea""#),
        entry(4, r#""type":"thinking_level_change","thinkingLevel":"high""#),
    ];
    let header = NewSession {
        cwd: "/shop".into(),
        id: Some("main".into()),
        parent_session_path: Some("/p".into()),
        metadata: Some(json(r#"{"a":1}"#)),
    };
    let mut session = store.create(&header).unwrap();
    session.append_entries(&entries, Some(0)).unwrap();
    session
}

#[test]
fn a_program_of_release_0_1_gives_the_same_answers() {
    let in_memory = || Store::open(":memory:", StoreOptions::default()).unwrap();
    let mut answers = Answers::default();
    sessions::values(&mut answers);
    sessions::reads(&conversation(&in_memory()), &mut answers);
    sessions::writes(&in_memory(), &mut answers);
    journal::transitions(&mut conversation(&in_memory()), &mut answers);
    journal::events_and_state(&mut conversation(&in_memory()), &mut answers);
    journal::reducer(&mut answers);
    stores::options(&mut answers);
    stores::catalogue(&in_memory(), &mut answers);
    stores::reports(&in_memory(), &mut answers);
    stores::files(&mut answers);

    let (given, mut recorded) = (answers.0.join("\n"), include_str!("answers.txt").trim_end().to_owned());
    if !env!("CARGO_PKG_VERSION").starts_with("0.1.") {
        // A late append now goes behind the newest leaf, where it used to branch.
        recorded = recorded.replace("append_entries: (1, 7, true,", "append_entries: (1, 7, false,");
    }
    assert!(given == recorded, "The answers differ from answers.txt:\n{given}");
}
