//! A [`Text`] in a column, spelt as inside a JSON string. That keeps lone surrogates distinct.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};

use crate::base::Text;

#[doc(hidden)]
impl ToSql for Text {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        self.escaped().to_sql(parameter)
    }
}

#[doc(hidden)]
impl FromSql for Text {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(&format!("\"{}\"", value.as_str()?)).map_err(FromSqlError::other)
    }
}
