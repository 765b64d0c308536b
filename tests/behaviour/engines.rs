//! The engines that the tests of behaviour run on.

use std::path::Path;

use pi_session_sqlite::{Result, Store, StoreOptions};
use tempfile::TempDir;

/// Opens an empty store, given a folder that it may use.
type Open = fn(&Path) -> Result<Store>;

const ENGINES: &[(&str, Open)] = &[
    ("SQLite in memory", |_| Store::open(":memory:", StoreOptions::default())),
    ("SQLite", |folder| Store::open(folder.join("s.db"), StoreOptions::default())),
];

pub fn on_each_engine(mut test: impl FnMut(&Store)) {
    for (name, open) in ENGINES {
        // Shown if the test fails.
        println!("On {name}");
        let folder = TempDir::new().unwrap();
        let store = open(folder.path()).unwrap();
        test(&store);
        store.close();
    }
}
