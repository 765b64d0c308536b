//! SQL with its values, and the rows that come back. In SQL, `@.` stands for the store's schema.

use std::borrow::Cow;
use std::fmt::Write;

use serde::de::DeserializeOwned;
use tokio_postgres::types::{FromSql, ToSql, Type};

use crate::base::{Error, Result, Text};

/// A value whose type is sent along with it, which spares the round trip that would prepare the statement.
pub(crate) trait Parameter: ToSql + Sync {
    const TYPE: Type;
}

macro_rules! parameters {
    ($($value:ty => $one:ident, $many:ident;)*) => {$(
        impl Parameter for $value { const TYPE: Type = Type::$one; }
        impl Parameter for Option<$value> { const TYPE: Type = Type::$one; }
        impl Parameter for Vec<$value> { const TYPE: Type = Type::$many; }
        impl Parameter for Vec<Option<$value>> { const TYPE: Type = Type::$many; }
    )*};
}

parameters! {
    i64 => INT8, INT8_ARRAY;
    bool => BOOL, BOOL_ARRAY;
    &str => TEXT, TEXT_ARRAY;
    String => TEXT, TEXT_ARRAY;
    &[u8] => BYTEA, BYTEA_ARRAY;
    Vec<u8> => BYTEA, BYTEA_ARRAY;
    Cow<'_, [u8]> => BYTEA, BYTEA_ARRAY;
}

/// `sql!("SELECT $1", value)`. A `$` must start a parameter.
macro_rules! statement {
    ($sql:expr $(, $value:expr)* $(,)?) => { Statement::new($sql)$(.with($value))* };
}
pub(crate) use statement as sql;

#[derive(Default)]
pub(crate) struct Statement<'a> {
    pub(super) sql: String,
    values: Vec<(Box<dyn ToSql + Sync + 'a>, Type)>,
    /// Whether its answer is awaited for as long as the connection lives.
    pub(super) may_be_slow: bool,
}

impl<'a> Statement<'a> {
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), ..Self::default() }
    }

    pub fn with<P: Parameter + 'a>(mut self, value: P) -> Self {
        self.values.push((Box::new(value), P::TYPE));
        self
    }

    /// The same values with other SQL.
    pub fn saying(self, sql: String) -> Self {
        Self { sql, ..self }
    }

    pub fn slow(self) -> Self {
        Self { may_be_slow: true, ..self }
    }

    /// Adds more SQL, whose parameters count from `$1` again.
    pub fn then(mut self, more: Self) -> Self {
        let mut pieces = more.sql.split('$');
        _ = write!(self.sql, " {}", pieces.next().unwrap_or_default());
        for piece in pieces {
            let rest = piece.trim_start_matches(|character: char| character.is_ascii_digit());
            let number: usize = piece[..piece.len() - rest.len()].parse().unwrap_or_default();
            _ = write!(self.sql, "${}{rest}", number + self.values.len());
        }
        self.values.extend(more.values);
        self
    }

    pub(super) fn values(&self) -> Vec<(&(dyn ToSql + Sync), Type)> {
        self.values.iter().map(|(value, kind)| (&**value as &(dyn ToSql + Sync), kind.clone())).collect()
    }
}

/// Several writes as one statement, which is atomic and takes one round trip. None sees what another has done, and no
/// two may change the same row.
#[derive(Default)]
pub(crate) struct Batch<'a> {
    statement: Statement<'a>,
    parts: usize,
    calls: Statement<'a>,
}

impl<'a> Batch<'a> {
    pub fn push(&mut self, part: Statement<'a>) {
        self.push_as(&format!("part_{}", self.parts), part);
    }

    /// For a part whose result a later one, or the condition, reads under this name.
    pub fn push_as(&mut self, name: &str, part: Statement<'a>) {
        let start = Statement::new(format!("{} {name} AS (", if self.parts == 0 { "WITH" } else { "," }));
        self.statement = std::mem::take(&mut self.statement).then(start).then(part).then(Statement::new(")"));
        self.parts += 1;
    }

    /// Calls one of the schema's functions, after the query, with the values of `arguments`.
    pub fn call(&mut self, function: &str, arguments: Statement<'a>) {
        let places: Vec<String> = (1..=arguments.values.len()).map(|number| format!("${number}")).collect();
        let call = arguments.saying(format!(", @.{function}({})", places.join(", ")));
        self.calls = std::mem::take(&mut self.calls).then(call);
    }

    /// If `query` fails, as `require` makes it, none of the parts is stored. If there are calls, it must give one row.
    pub fn finish(self, query: Statement<'a>) -> Statement<'a> {
        if self.calls.sql.is_empty() {
            return self.statement.then(query);
        }
        let select = self.statement.then(Statement::new("SELECT last.*")).then(self.calls);
        select.then(Statement::new("FROM (")).then(query).then(Statement::new("OFFSET 0) last"))
    }
}

pub(crate) struct Row(pub(super) tokio_postgres::Row);

impl Row {
    pub fn get<'r, T: FromSql<'r>>(&'r self, column: usize) -> Result<T> {
        self.0.try_get(column).map_err(|_| Error::damaged("a row"))
    }

    pub fn small(&self, column: usize) -> Result<u32> {
        self.get::<i64>(column)?.try_into().map_err(|_| Error::damaged("a row"))
    }

    pub fn text(&self, column: usize) -> Result<Text> {
        self.optional_text(column)?.ok_or_else(|| Error::damaged("a row"))
    }

    pub fn optional_text(&self, column: usize) -> Result<Option<Text>> {
        let read =
            |escaped| serde_json::from_str(&format!("\"{escaped}\"")).map_err(|_| Error::damaged("a row"));
        self.get::<Option<&str>>(column)?.map(read).transpose()
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize, what: &str) -> Result<T> {
        self.optional_json(column, what)?.ok_or_else(|| Error::damaged(what))
    }

    /// Empty for null.
    pub fn json_array<T: DeserializeOwned>(&self, column: usize, what: &str) -> Result<Vec<T>> {
        let read = |bytes| serde_json::from_slice(bytes).map_err(|_| Error::damaged(what));
        self.get::<Option<Vec<&[u8]>>>(column)?.into_iter().flatten().map(read).collect()
    }

    pub fn optional_json<T: DeserializeOwned>(&self, column: usize, what: &str) -> Result<Option<T>> {
        let read = |bytes| serde_json::from_slice(bytes).map_err(|_| Error::damaged(what));
        self.get::<Option<&[u8]>>(column)?.map(read).transpose()
    }
}
