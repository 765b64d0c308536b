//! A new store on each engine. `scripts/postgres/run.js` starts the server.

use std::sync::Arc;

use crate::engine::Engine;
use crate::{Store, StoreOptions};

/// Takes the table's name on SQLite and on PostgreSQL, and what follows `SET`.
type Damage = Box<dyn Fn([&str; 2], &str)>;

pub struct Subject {
    pub engine: Arc<dyn Engine>,
    /// The same database, for filling it.
    pub store: Store,
    damage: Damage,
}

impl Subject {
    pub fn damage(&self, tables: [&str; 2], change: &str) {
        (self.damage)(tables, change);
    }
}

pub fn on_each_engine(test: impl Fn(&Subject)) {
    let folder = tempfile::TempDir::new().unwrap();
    for subject in [Some(on_sqlite(folder.path().join("s.db"))), on_postgres()].into_iter().flatten() {
        // Shown if the test fails.
        println!("On {}", subject.store.path());
        test(&subject);
    }
}

fn on_sqlite(path: std::path::PathBuf) -> Subject {
    let (store, engine) =
        (Store::open(&path, StoreOptions::default()), crate::sqlite::open(&path, StoreOptions::default()));
    let damage = move |[table, _]: [&str; 2], change: &str| {
        let connection = rusqlite::Connection::open(&path).unwrap();
        assert!(connection.execute(&format!("UPDATE {table} SET {change}"), []).unwrap() > 0);
    };
    Subject { store: store.unwrap(), engine: engine.unwrap(), damage: Box::new(damage) }
}

#[cfg(not(feature = "postgres"))]
fn on_postgres() -> Option<Subject> {
    None
}

#[cfg(feature = "postgres")]
fn on_postgres() -> Option<Subject> {
    let (url, schema) = (std::env::var("TEST_POSTGRES").ok()?, format!("t_{:x}", fastrand::u128(..)));
    let server = crate::ConnectOptions { schema: Some(schema.as_str().into()), ..Default::default() };
    let store = Store::connect(&url, &server, StoreOptions::default()).unwrap();
    let engine = crate::postgres::connect(&url, &server, StoreOptions::default()).unwrap();
    let damage = move |[_, table]: [&str; 2], change: &str| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let (client, socket) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
            tokio::spawn(socket);
            assert!(client.execute(&format!("UPDATE {schema}.{table} SET {change}"), &[]).await.unwrap() > 0);
        });
    };
    Some(Subject { engine, store, damage: Box::new(damage) })
}
