//! The engines that the tests of behaviour run on. `scripts/postgres/run.js` starts the servers.

use pi_session_sqlite::{Store, StoreOptions};
use tempfile::TempDir;

pub fn on_each_engine(mut test: impl FnMut(&Store)) {
    let mut run = |store: Store| {
        // Shown if the test fails.
        println!("On {}", store.path());
        test(&store);
        store.close();
    };
    let folder = TempDir::new().unwrap();
    run(Store::open(":memory:", StoreOptions::default()).unwrap());
    run(Store::open(folder.path().join("s.db"), StoreOptions::default()).unwrap());
    #[cfg(feature = "postgres")]
    if let Ok(url) = std::env::var("TEST_POSTGRES") {
        let schema = Some(format!("t_{:x}", fastrand::u128(..)).into());
        let server = pi_session_sqlite::ConnectOptions { schema, ..Default::default() };
        run(Store::connect(&url, &server, StoreOptions::default()).unwrap());
    }
}
