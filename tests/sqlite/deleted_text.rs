//! What was deleted is in no file.

use std::fs;
use std::ops::ControlFlow::Continue;

use pi_session_sqlite::{Cursor, DeleteOptions, ForkOptions, Json, Position, SearchOptions, SessionStorage};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::files::{open, tampered};
use crate::support::{create, said};

#[test]
fn deleted_text_is_in_no_file_raw_or_unpacked() {
    const MARKER: &str = "hunter2secret";
    let (folder, path) = tampered("");
    let store = open(&path);
    let mut doomed = create(&store, "doomed");
    for index in 0..400 {
        doomed.append_entry(&said(index, if index < 50 { "shared" } else { MARKER })).unwrap();
        if index == 200 {
            store.optimize(&mut |_| Continue(())).unwrap();
        }
    }
    doomed.journal().set_state(Some(&Json::parse(format!("\"{MARKER}\"")).unwrap())).unwrap();
    let fork = store
        .fork(
            &doomed,
            &ForkOptions { entry_id: Some("e49".into()), position: Position::At, ..ForkOptions::default() },
        )
        .unwrap();
    assert!(!store.search(MARKER, &SearchOptions::default(), &mut |_| Continue(())).unwrap().is_empty());

    let holds_marker = || {
        let has = |bytes: &[u8]| bytes.windows(MARKER.len()).any(|window| window == MARKER.as_bytes());
        let copy = TempDir::new().unwrap();
        // The log's index holds no text, and Windows lets nobody read its locked bytes.
        for file in fs::read_dir(folder.path()).unwrap().map(Result::unwrap) {
            if file.file_name() != "s.db-shm" {
                fs::copy(file.path(), copy.path().join(file.file_name())).unwrap();
            }
        }
        let is_raw =
            fs::read_dir(copy.path()).unwrap().any(|file| has(&fs::read(file.unwrap().path()).unwrap()));
        let database = Connection::open(copy.path().join("s.db")).unwrap();
        let mut blocks = database.prepare("SELECT data FROM chunks WHERE packed").unwrap();
        let mut blocks = blocks.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
        (is_raw, blocks.any(|block| has(&zstd::decode_all(block.unwrap().as_slice()).unwrap())))
    };
    assert_eq!(holds_marker(), (true, true));
    store.delete(&"doomed".into(), &DeleteOptions::default()).unwrap();
    assert_eq!(holds_marker(), (false, false));
    assert_eq!(
        fork.entries(Cursor::default()).unwrap(),
        (0..50).map(|index| said(index, "shared")).collect::<Vec<_>>()
    );
    assert!(store.check(false, &mut |_| Continue(())).unwrap().ok);
}
