//! What a call hands back to JavaScript.

use std::collections::VecDeque;

use napi::bindgen_prelude::Either4;
use napi_derive::napi;
use serde::{Deserialize, Serialize};

use super::session::NativeSession;
use super::store::NativeStore;
use crate::{Entry, Error, ErrorKind, Result, json};

/// `{ value }` or `{ error }` as JSON, a long list, or a handle.
pub type Reply = Either4<String, Lines, NativeSession, NativeStore>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Envelope<T> {
    Value(T),
    Error(T),
}

/// JSON values that JavaScript takes a slice at a time, so that parsing them never holds its thread long.
#[napi]
pub struct Lines {
    rest: VecDeque<String>,
}

#[napi]
impl Lines {
    /// About `bytes` of values, and none at the end.
    #[napi]
    pub fn take(&mut self, bytes: u32) -> Vec<String> {
        let (mut slice, mut taken) = (Vec::new(), 0);
        while taken < bytes as usize
            && let Some(line) = self.rest.pop_front()
        {
            taken += line.len();
            slice.push(line);
        }
        slice
    }
}

pub fn request<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json)
        .map_err(|error| ErrorKind::InvalidArgument.because(format!("Invalid argument: {error}")))
}

pub fn value(value: impl Serialize) -> Result<Reply> {
    json::encode(&Envelope::Value(value)).map(Reply::A)
}

pub fn failure(error: &Error) -> Reply {
    Reply::A(json::encode(&Envelope::Error(error)).unwrap_or_default())
}

pub fn entries(entries: impl IntoIterator<Item = Entry>) -> Reply {
    Reply::B(Lines { rest: entries.into_iter().map(Entry::into_json).collect() })
}

/// Small values travel together, as arrays that JavaScript flattens.
pub fn list<T: Serialize>(values: &[T], per_line: usize) -> Result<Reply> {
    Ok(Reply::B(Lines {
        rest: values.chunks(per_line).map(|line| json::encode(&line)).collect::<Result<_>>()?,
    }))
}
