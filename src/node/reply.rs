//! What a call hands back to JavaScript.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use parking_lot::Mutex;
use serde::Serialize;
use ts_rs::TS;

use super::declarations::Declarations;
use super::handles::{Lines, NativeSession, NativeStore};
use super::workers::Workers;
use crate::base::{Error, Result, Text, json};
use crate::model::{Edition, Entry, Metadata, Unreadable};
use crate::store::{Session, SessionStorage, Store};

/// How many small items of a list are parsed at once.
pub const BATCH: usize = 200;

/// An answer on its way. A failure travels as one too, because the error of an async call cannot carry a `code`.
#[napi(discriminant = "kind", discriminant_case = "camelCase", object_from_js = false)]
pub enum Reply {
    Value {
        json: String,
    },
    Failure {
        json: String,
    },
    /// A list with one item on each line.
    Items {
        lines: Lines,
    },
    /// A list with an array of items on each line.
    Batches {
        lines: Lines,
    },
    Bytes {
        pieces: Vec<UnreadableBytes>,
    },
    Session {
        handle: NativeSession,
        json: String,
    },
    Store {
        handle: NativeStore,
    },
}

#[napi(object, object_from_js = false)]
pub struct UnreadableBytes {
    pub line: u32,
    pub bytes: Buffer,
}

impl Reply {
    pub fn failure(error: &Error) -> Self {
        Self::Failure { json: json::encode(error).unwrap_or_default() }
    }
}

/// A way for data to reach JavaScript, and the type that it has there once its [`Reply`] is decoded.
pub trait Answer {
    type Data;

    fn reply(data: Self::Data) -> Result<Reply>;

    fn declare(declarations: &mut Declarations) -> String;
}

/// For a call that only carries another.
impl Answer for Reply {
    type Data = Self;

    fn reply(reply: Self) -> Result<Reply> {
        Ok(reply)
    }

    fn declare(_: &mut Declarations) -> String {
        "unknown".to_owned()
    }
}

/// One value that is quick to parse.
pub struct Value<T>(PhantomData<T>);

impl<T: Serialize + TS + 'static> Answer for Value<T> {
    type Data = T;

    fn reply(value: T) -> Result<Reply> {
        Ok(Reply::Value { json: json::encode(&value)? })
    }

    fn declare(declarations: &mut Declarations) -> String {
        declarations.add::<T>()
    }
}

/// A list of any length. Small items travel `PER_LINE` together.
pub struct List<T, const PER_LINE: usize = 1>(PhantomData<T>);

impl<T: Serialize + TS + 'static, const PER_LINE: usize> Answer for List<T, PER_LINE> {
    type Data = Vec<T>;

    fn reply(items: Vec<T>) -> Result<Reply> {
        let rest = items.chunks(PER_LINE).map(|batch| json::encode(&batch)).collect::<Result<_>>()?;
        Ok(Reply::Batches { lines: Lines { rest } })
    }

    fn declare(declarations: &mut Declarations) -> String {
        declarations.add::<Vec<T>>()
    }
}

/// One value, and behind it a list of any length.
pub struct Headed<H, T>(PhantomData<(H, T)>);

impl<H: Serialize + TS + 'static, T: Serialize + TS + 'static> Answer for Headed<H, T> {
    type Data = (H, Vec<T>);

    fn reply((head, items): Self::Data) -> Result<Reply> {
        const LINE_BYTES: usize = 128 << 10;
        let (mut rest, mut line) = (VecDeque::new(), format!("[{}", json::encode(&head)?));
        for item in items {
            if line.len() < LINE_BYTES {
                line.push(',');
            } else {
                rest.push_back(std::mem::replace(&mut line, "[".to_owned()) + "]");
            }
            line.push_str(&json::encode(&item)?);
        }
        line.push(']');
        if rest.is_empty() {
            return Ok(Reply::Value { json: line });
        }
        rest.push_back(line);
        Ok(Reply::Batches { lines: Lines { rest } })
    }

    fn declare(declarations: &mut Declarations) -> String {
        format!("[{}, ...{}]", declarations.add::<H>(), declarations.add::<Vec<T>>())
    }
}

impl Answer for Vec<Entry> {
    type Data = Self;

    fn reply(entries: Self) -> Result<Reply> {
        Ok(Reply::Items { lines: Lines { rest: entries.into_iter().map(Entry::into_json).collect() } })
    }

    fn declare(declarations: &mut Declarations) -> String {
        declarations.add::<Vec<EntryEnvelope>>()
    }
}

/// The fields that [`Entry`] makes sure of.
#[derive(TS)]
#[ts(rename_all = "camelCase")]
#[expect(dead_code, reason = "an entry crosses as the text it was stored as")]
struct EntryEnvelope {
    r#type: Text,
    id: Text,
    parent_id: Option<Text>,
    timestamp: Text,
}

impl Answer for Vec<Unreadable> {
    type Data = Self;

    fn reply(pieces: Self) -> Result<Reply> {
        let convert = |piece: Unreadable| UnreadableBytes { line: piece.line, bytes: piece.bytes.into() };
        Ok(Reply::Bytes { pieces: pieces.into_iter().map(convert).collect() })
    }

    fn declare(_: &mut Declarations) -> String {
        "UnreadableBytes[]".to_owned()
    }
}

/// What JavaScript keeps of a session, so that it need not ask.
#[derive(Serialize, TS)]
#[serde(rename_all = "camelCase")]
struct SessionInfo {
    key: i64,
    metadata: Metadata,
    leaf_id: Option<Text>,
    /// False if the leaf may point at an entry that the session lacks.
    is_leaf_valid: bool,
    edition: Edition,
}

impl Answer for Session {
    type Data = Self;

    fn reply(session: Self) -> Result<Reply> {
        let metadata = session.metadata().clone();
        let json = json::encode(&SessionInfo {
            key: session.key(),
            metadata,
            is_leaf_valid: session.has_known_leaf(),
            leaf_id: session.leaf().cloned(),
            edition: session.edition(),
        })?;
        Ok(Reply::Session { handle: NativeSession { session: Arc::new(Mutex::new(Some(session))) }, json })
    }

    fn declare(declarations: &mut Declarations) -> String {
        format!("{{ handle: NativeSession; info: {} }}", declarations.add::<SessionInfo>())
    }
}

impl Answer for Store {
    type Data = Self;

    fn reply(store: Self) -> Result<Reply> {
        let (path, workers) = (store.path().to_owned(), Workers::for_store(store.connections()));
        Ok(Reply::Store { handle: NativeStore { path, workers, store: Some(store) } })
    }

    fn declare(_: &mut Declarations) -> String {
        "NativeStore".to_owned()
    }
}
