//! What is remembered of redactions.

use super::encoding::{bytes_of, key_of};
use crate::base::{Result, Text};
use crate::model::Redaction;
use crate::postgres::connection::{Sql, Statement, sql};

pub(crate) fn save(ids: &[Text], redactions: &[Redaction]) -> Result<Statement<'static>> {
    const SQL: &str =
        "INSERT INTO @.redactions SELECT * FROM unnest($1) AS id, unnest($2, $3) ON CONFLICT DO NOTHING";
    let (numbers, stored): (Vec<i64>, Vec<Vec<u8>>) = redactions
        .iter()
        .map(|redaction| Ok((redaction.number()?, bytes_of(redaction)?)))
        .collect::<Result<_>>()?;
    Ok(sql!(SQL, keys_of(ids), numbers, stored))
}

pub(crate) fn load(sql: &dyn Sql, ids: &[Text]) -> Result<Vec<Redaction>> {
    let rows =
        sql.rows(sql!("SELECT DISTINCT redaction FROM @.redactions WHERE id = ANY ($1)", keys_of(ids)))?;
    Ok(rows.iter().filter_map(|row| row.json(0, "a redaction").ok()).collect())
}

fn keys_of(ids: &[Text]) -> Vec<Vec<u8>> {
    ids.iter().map(|id| key_of(&[id.escaped()])).collect()
}
