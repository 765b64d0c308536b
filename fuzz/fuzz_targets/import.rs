//! Whatever a file holds, importing it gives a refusal, or sessions of valid JSON that resume. Its first
//! half is imported beforehand, so that the whole is compared with stored sessions.
#![no_main]

use std::ops::ControlFlow::Continue;

use pi_session_sqlite::{Cursor, Entry, ImportOptions, SessionStorage, Store, StoreOptions, UsageOptions};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let store = Store::open(":memory:", StoreOptions::default()).unwrap();
    for part in [&bytes[..bytes.len() / 2], bytes] {
        import(&store, part);
    }
    store.usage(&UsageOptions::default(), &mut |_| Continue(())).unwrap();
    assert!(store.check(false, &mut |_| Continue(())).unwrap().ok);
});

fn import(store: &Store, bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let report = store.import_jsonl(&file, ImportOptions::default(), &mut |_| Continue(())).unwrap();
    for failed in report.failed {
        let reasons = ["not a pi session", "format version", "over the limit", "nested deeper", "archive"];
        assert!(reasons.iter().any(|reason| failed.message.contains(reason)), "{}", failed.message);
    }
    for imported in report.imported {
        let session = store.session(&imported.id).unwrap();
        session.context().unwrap();
        for entry in session.entries(Cursor::default()).unwrap() {
            Entry::parse(entry.into_json()).unwrap();
        }
    }
}
