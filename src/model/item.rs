//! What a storage of pi-durable has besides its entries. To the store an *item* is a value under a key, and nothing more.

use serde::{Deserialize, Serialize};

use crate::base::Json;

/// The item that tells which commit was the last.
const HEAD: (&str, i64) = ("", 0);
/// How the name of a bucket starts whose items are the revisions of one document.
const REVISIONS: &str = "revisions ";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct Item {
    /// A short name in ASCII, which holds nobody's text.
    pub bucket: String,
    pub number: i64,
    pub value: Json,
}

impl Item {
    pub fn head(value: Json) -> Self {
        Self { bucket: HEAD.0.to_owned(), number: HEAD.1, value }
    }

    pub fn is_head(&self) -> bool {
        (self.bucket.as_str(), self.number) == HEAD
    }

    pub fn is_revision(&self) -> bool {
        self.bucket.starts_with(REVISIONS)
    }
}

/// Both ends belong to it.
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct ItemRange {
    pub bucket: String,
    pub first: i64,
    pub last: i64,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) enum ItemQuery {
    /// Those that there are, in the order of the keys.
    At {
        keys: Vec<(String, i64)>,
    },
    Within {
        range: ItemRange,
        is_descending: bool,
        limit: u32,
    },
    /// Across buckets, by bucket and number.
    After {
        key: (String, i64),
        limit: u32,
    },
}

impl ItemQuery {
    pub fn head() -> Self {
        Self::At { keys: vec![(HEAD.0.to_owned(), HEAD.1)] }
    }

    /// The page that follows an item, or the first.
    pub fn page_after(last: Option<&Item>) -> Self {
        let key = last.map_or((String::new(), i64::MIN), |item| (item.bucket.clone(), item.number));
        Self::After { key, limit: 512 }
    }
}

/// The removals come first. No key is put twice.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "node", derive(ts_rs::TS))]
pub(crate) struct ItemChange {
    pub removals: Vec<ItemRange>,
    pub puts: Vec<Item>,
}
