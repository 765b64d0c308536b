use std::fs;
use std::ops::ControlFlow::{self, Break, Continue};

use pi_session_sqlite::{
    CheckReport, Cursor, Dialect, Durability, ExportOptions, Exported, Failed, ForkOptions, Grouping, Hit,
    ImportOptions, ImportReport, Imported, JournalMode, ListOptions, NewSession, OnConflict, OnProgress,
    Optimized, Position, Problem, Progress, SearchOptions, SessionStorage, Store, StoreOptions, Summary,
    Unchanged, Unreadable, UsageOptions, UsageRow, Warning,
};
use tempfile::TempDir;

use crate::{Answers, conversation, failure, ids, json, said};

fn go_on(&Progress { done, total, .. }: &Progress) -> ControlFlow<()> {
    assert!(done <= total);
    Continue(())
}

fn listed(summaries: Vec<Summary>) -> Vec<String> {
    let mut ids: Vec<_> = summaries.into_iter().map(|summary| summary.metadata.id.to_string()).collect();
    ids.sort();
    ids
}

pub fn options(answers: &mut Answers) {
    let folder = TempDir::new().unwrap();
    for (durability, on_conflict, journal_mode) in [
        (Durability::Process, OnConflict::Branch, JournalMode::Auto),
        (Durability::Power, OnConflict::Reject, JournalMode::Wal),
        (Durability::Process, OnConflict::Reject, JournalMode::Rollback),
    ] {
        let file = folder.path().join(format!("{journal_mode:?}.db"));
        let options = StoreOptions {
            durability,
            on_conflict,
            journal_mode,
            read_only: false,
            create: true,
            busy_timeout_ms: 5000,
        };
        answers.add(
            "create off",
            failure(Store::open(&file, StoreOptions { create: false, ..options.clone() })),
        );
        let store = Store::open(&file, options).unwrap();
        let mut session = conversation(&store);
        let clone = store.clone();
        std::thread::spawn(move || clone.session(&"main".into())?.append_entry(&said(5, "First")))
            .join()
            .unwrap()
            .unwrap();
        answers
            .add("a second writer", session.append_entry(&said(6, "Second")).map_err(|error| error.kind()));
        let reader =
            Store::open(store.path(), StoreOptions { read_only: true, ..Default::default() }).unwrap();
        answers.add("read_only", failure(reader.delete(&"main".into())));
        store.close();
        answers.add("close", failure(store.list(&ListOptions::default())));
    }
}

pub fn catalogue(store: &Store, answers: &mut Answers) {
    let source = conversation(store);
    let again = NewSession { cwd: "/other".into(), id: Some("main".into()), ..Default::default() };
    answers.add("create twice", failure(store.create(&again)));
    answers.add("open_or_create", &store.open_or_create(&again).unwrap().metadata().cwd);
    for (id, entry_id, position) in [("before", "e0", Position::Before), ("at", "e1", Position::At)] {
        let options = ForkOptions {
            cwd: Some("/fork".into()),
            id: Some(id.into()),
            parent_session_path: Some("/q".into()),
            metadata: Some(json("{}")),
            entry_id: Some(entry_id.into()),
            position,
            ..Default::default()
        };
        answers.add("fork", ids(&store.fork(&source, &options).unwrap().entries(Cursor::default()).unwrap()));
    }
    let filter =
        ListOptions { cwd: Some("/shop".into()), id_prefix: Some("ma".into()), ..Default::default() };
    for Summary { name, first_message, updated_at, entry_count, stats, .. } in store.list(&filter).unwrap() {
        answers.add("list", (name, first_message, updated_at.is_empty(), entry_count, stats.cost_total));
    }
    let cursor = store
        .list(&ListOptions { limit: Some(1), ..Default::default() })
        .unwrap()
        .pop()
        .map(|last| last.cursor);
    answers.add("the next page", store.list(&ListOptions { cursor, ..Default::default() }).unwrap().len());
    answers.add("delete", ["before", "before"].map(|id| store.delete(&id.into())));
    answers.add("prune", [true, false, true].map(|dry_run| listed(store.prune(1 << 45, dry_run).unwrap())));
}

pub fn reports(store: &Store, answers: &mut Answers) {
    conversation(store);
    let options = SearchOptions {
        cwd: Some("/shop".into()),
        session_id: Some("main".into()),
        role: Some("user".into()),
        limit: Some(5),
        ..Default::default()
    };
    for hit in store.search("teapot", &options, &mut go_on).unwrap() {
        let Hit { session_id, cwd, entry_id, role, timestamp, snippet, score, .. } = hit;
        answers.add("search", (session_id, cwd, entry_id, role, timestamp, snippet, score.is_finite()));
    }
    for by in [Grouping::Day, Grouping::Model, Grouping::Cwd, Grouping::Session] {
        let options = UsageOptions { by, since: Some(0), until: Some(1 << 45) };
        for UsageRow { key, stats, .. } in store.usage(options, &mut go_on).unwrap() {
            answers.add("usage", (options.by, key, stats.total_tokens, stats.cost_total));
        }
    }
    let CheckReport { ok, sessions, entries, problems, .. } = store.check(true, &mut go_on).unwrap();
    let describe = |Problem { session_id, message, repaired, .. }: Problem| (session_id, message, repaired);
    answers.add("check", (ok, sessions, entries, problems.into_iter().map(describe).collect::<Vec<_>>()));
    let stop: OnProgress = &mut |_| Break(());
    answers.add("stopping", failure(store.check(false, stop)));
}

pub fn files(answers: &mut Answers) {
    let folder = TempDir::new().unwrap();
    let open = |name: &str| Store::open(folder.path().join(name), StoreOptions::default()).unwrap();
    let (store, file) = (open("source.db"), folder.path().join("main.jsonl"));
    conversation(&store);
    for (dialect, overwrite) in [(Dialect::Cli, false), (Dialect::Harness, true)] {
        let exported =
            store.export_jsonl(&"main".into(), &file, ExportOptions { dialect, overwrite }, &mut go_on);
        let Exported { id, file, entries, .. } = exported.unwrap();
        answers.add(
            "export_jsonl",
            (id, entries, fs::read_to_string(file).unwrap().lines().skip(1).collect::<Vec<_>>()),
        );
    }
    let Optimized { bytes_before, bytes_after, .. } = store.optimize(&mut go_on).unwrap();
    let bytes = store.backup(folder.path().join("copy.db")).unwrap();
    answers.add("optimize and backup", [bytes_before, bytes_after, bytes].map(|size| size > 0));
    answers.add("the backup", listed(open("copy.db").list(&ListOptions::default()).unwrap()));

    fs::write(&file, fs::read_to_string(&file).unwrap() + "{\"torn").unwrap();
    let target = open("target.db");
    for (strict, restore_deleted) in [(true, false), (false, false), (false, false), (false, true)] {
        let report = target.import_jsonl(&file, ImportOptions { strict, restore_deleted }, &mut go_on);
        let ImportReport { imported, unchanged, failed, .. } = report.unwrap();
        for Failed { file, message, .. } in failed {
            answers.add("failed", (file.ends_with("main.jsonl"), message.strip_prefix(&format!("{file}, "))));
        }
        for Unchanged { id, file, .. } in unchanged {
            answers.add("unchanged", (id, file.ends_with("main.jsonl")));
        }
        for Imported { id, file, entries, warnings, .. } in imported {
            answers.add("imported", (&id, file.ends_with("main.jsonl"), entries));
            for Warning { line, message, .. } in warnings {
                answers.add("warning", (line, message));
            }
            for Unreadable { line, bytes, .. } in target.unreadable(&id).unwrap() {
                answers.add("unreadable", (line, String::from_utf8(bytes)));
            }
            target.delete(&id).unwrap();
        }
    }
}
