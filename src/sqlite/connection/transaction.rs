//! A transaction.

use rusqlite::types::FromSql;
use rusqlite::{Connection, Params, Row};

use crate::base::Result;
use crate::engine::WaitPolicy;

/// Rolls back when dropped, so neither an error nor a panic leaves a lock behind.
pub(crate) struct Transaction<'c> {
    pub(super) connection: &'c Connection,
    pub wait: WaitPolicy,
    /// Whether it is part of a group's transaction, which is not its to roll back.
    has_joined: bool,
}

impl<'c> Transaction<'c> {
    /// No transaction yet: statements run on it commit one by one.
    pub fn autocommit(connection: &'c Connection, wait: WaitPolicy) -> Self {
        Self { connection, wait, has_joined: false }
    }

    pub(super) fn joining(connection: &'c Connection) -> Self {
        Self { connection, wait: WaitPolicy::Full, has_joined: true }
    }

    /// Runs `work` between `begin` and a commit.
    pub fn within<T>(self, begin: &str, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        self.run(begin, [])?;
        let value = work(&self)?;
        self.run("COMMIT", [])?;
        Ok(value)
    }

    /// Returns the number of rows changed.
    pub fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params)?)
    }

    /// Runs statements that are not worth caching, each to its last row.
    pub fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    pub fn each(
        &self,
        sql: &str,
        params: impl Params,
        mut take: impl FnMut(&Row) -> Result<bool>,
    ) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()?
            && take(row)?
        {}
        Ok(())
    }

    pub fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.each(sql, params, |row| read(row).map(|value| values.push(value)).map(|()| true))?;
        Ok(values)
    }

    pub fn row<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.connection.prepare_cached(sql)?.query(params)?.next()?.map(read).transpose()
    }

    /// The first column of the first row; none for no row and for NULL.
    pub fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.row(sql, params, |row| Ok(row.get::<_, Option<T>>(0)?))?.flatten())
    }

    pub fn column<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.rows(sql, params, |row| Ok(row.get(0)?))
    }

    pub fn last_key(&self) -> i64 {
        self.connection.last_insert_rowid()
    }

    /// A number that belongs to the whole store.
    pub fn fact(&self, name: &str) -> Result<Option<i64>> {
        self.value("SELECT value FROM facts WHERE name = ?1", [name])
    }

    pub fn remove_fact(&self, name: &str) -> Result<()> {
        self.run("DELETE FROM facts WHERE name = ?1", [name]).map(drop)
    }

    pub fn set_fact(&self, name: &str, value: i64) -> Result<()> {
        self.run("INSERT OR REPLACE INTO facts VALUES (?1, ?2)", (name, value)).map(drop)
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        if !self.has_joined && !self.connection.is_autocommit() {
            _ = self.connection.execute_batch("ROLLBACK");
        }
    }
}
