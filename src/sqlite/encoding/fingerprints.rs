//! A list of fingerprints as a blob: eight bytes each, little-endian, and then a checksum of the same form.

use rusqlite::types::{Assign, FromSql, FromSqlResult, ToSql, ValueRef};

use super::checksummed::checksum;
use crate::model::Fingerprint;

pub(crate) struct Fingerprints(Vec<u8>);

impl Fingerprints {
    pub fn new(fingerprints: impl Iterator<Item = Fingerprint>, seed: i64) -> Self {
        let mut bytes: Vec<u8> = fingerprints.flat_map(u64::to_le_bytes).collect();
        bytes.extend(checksum(&bytes, seed).to_le_bytes());
        Self(bytes)
    }

    /// None if they are damaged.
    pub fn open(&self, seed: i64) -> Option<Vec<Fingerprint>> {
        let (bytes, sum) = self.0.split_last_chunk()?;
        let is_intact = u64::from_le_bytes(*sum) == checksum(bytes, seed);
        is_intact.then(|| bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }
}

impl ToSql for Fingerprints {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(parameter)
    }
}

impl FromSql for Fingerprints {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self(value.as_blob().unwrap_or_default().to_vec()))
    }
}
