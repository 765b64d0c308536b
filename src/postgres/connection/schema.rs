//! Recognising a store, and bringing its schema to the current version.

use std::time::Duration;

use super::address::Address;
use super::pool::{Pool, Sql};
use super::statement::{Statement, sql};
use crate::base::{ErrorKind, Result};
use crate::model::{Durability, StoreOptions};

/// Version n is the result of the first n. A released migration never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_initial.sql"),
    include_str!("../migrations/0002_refusals_and_marks.sql"),
];

/// "piSq" in ASCII: the first half of the advisory lock that migrations take.
const LOCK_CLASS: i32 = 0x7069_5371;

/// How long each step of bringing a store up to date may take, and so the wait for another process that does it.
const UPGRADE_TIME: Duration = Duration::from_secs(600);

struct Found {
    has_schema: bool,
    /// The store's id and version.
    store: Option<(String, usize)>,
}

/// Returns the store's id. A schema that is current is only read.
pub(crate) fn prepare(pool: &Pool, options: &StoreOptions) -> Result<String> {
    let address = &pool.address;
    check_server(pool, options)?;
    match find(pool, address)?.store {
        Some((id, version)) if version == MIGRATIONS.len() => Ok(id),
        found if options.migrate && !options.read_only && (options.create || found.is_some()) => {
            migrate(pool, found.is_some())
        }
        Some((_, version)) => Err(ErrorKind::NotFound.because(format!(
            "The store has schema version {version}, and this release needs {}. As a role that may create tables, run `pi-sessions optimize`, or connect once with `migrate` on and without `readOnly`",
            MIGRATIONS.len()
        ))),
        None => Err(ErrorKind::NotFound.because(format!(
            "There is no store in the schema {}. Name another, or connect once with `migrate` on, as a role that may create tables",
            address.quoted_schema()
        ))),
    }
}

pub(crate) fn has_store(pool: &Pool) -> Result<bool> {
    Ok(find(pool, &pool.address)?.store.is_some())
}

fn check_server(sql: &dyn Sql, options: &StoreOptions) -> Result<()> {
    const SQL: &str = "SELECT current_setting('server_version_num')::int >= 130000,
                              current_setting('server_encoding') IN ('UTF8', 'SQL_ASCII'),
                              'off' NOT IN (current_setting('fsync'), current_setting('synchronous_commit'))";
    let Some(row) = sql.row(sql!(SQL))? else { return Ok(()) };
    let fault = match (row.get(0)?, row.get(1)?, row.get(2)?) {
        (false, ..) => "The server must be PostgreSQL 13 or later",
        (_, false, _) => "The database's encoding must be UTF8",
        (.., false) if options.durability == Durability::Power => {
            "`durability: \"power\"` needs a server that has `fsync` and `synchronous_commit` on"
        }
        _ => return Ok(()),
    };
    Err(ErrorKind::InvalidArgument.because(fault))
}

fn find(sql: &dyn Sql, address: &Address) -> Result<Found> {
    const SQL: &str = "SELECT (SELECT count(*) = 4 FROM pg_catalog.pg_class
                               WHERE relnamespace = n.oid AND relname IN ('store', 'heads', 'loans', 'kept_spend'))
                       FROM pg_catalog.pg_namespace n WHERE nspname = $1";
    let Some(row) = sql.row(sql!(SQL, address.schema.as_str()))? else {
        return Ok(Found { has_schema: false, store: None });
    };
    if !row.get::<bool>(0)? {
        return Ok(Found { has_schema: true, store: None });
    }
    let row = sql.row(sql!("SELECT id, version FROM @.store"))?;
    let row = row.ok_or_else(|| ErrorKind::NotAStore.because("its table `store` is empty"))?;
    let (found, known) = (row.small(1)? as usize, MIGRATIONS.len());
    if found > known {
        return Err(ErrorKind::NewerFormat.because(format!(
            "the store has schema version {found}, and this release reads up to {known}. Upgrade pi-session-sqlite"
        )));
    }
    Ok(Found { has_schema: true, store: Some((row.get(0)?, found)) })
}

/// One transaction under a lock, so that of many processes that start together all but one find nothing to do.
fn migrate(pool: &Pool, is_upgrade: bool) -> Result<String> {
    let address = &pool.address;
    let begin = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '30s';
         SET LOCAL search_path = {}, pg_temp",
        address.quoted_schema()
    );
    pool.transaction(&begin, |tx| {
        if is_upgrade {
            tx.limit.set(UPGRADE_TIME.max(pool.timeout));
        }
        tx.rows(sql!(
            format!("SELECT pg_advisory_xact_lock({LOCK_CLASS}, hashtext($1))"),
            address.schema.as_str()
        ))?;
        let Found { has_schema, store } = find(tx, address)?;
        if !has_schema {
            tx.script(&format!("CREATE SCHEMA {}", address.quoted_schema()))?;
        }
        let (id, version) = store.unwrap_or_else(|| (uuid::Uuid::now_v7().to_string(), 0));
        if version < MIGRATIONS.len() {
            MIGRATIONS[version..].iter().try_for_each(|migration| tx.script(migration))?;
            tx.script("DELETE FROM store")?;
            tx.rows(sql!(format!("INSERT INTO @.store VALUES ($1, {})", MIGRATIONS.len()), id.as_str()))?;
        }
        Ok(id)
    })
}
