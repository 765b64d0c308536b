//! The Rust values that JavaScript holds.

use std::collections::VecDeque;
use std::sync::Arc;

use napi_derive::napi;
use parking_lot::Mutex;

use super::workers::Workers;
use crate::base::{AbortHandle, ErrorKind, Result};
use crate::store::{Session, Store};

/// None once closed.
pub type SharedSession = Arc<Mutex<Option<Session>>>;

#[napi]
pub struct NativeSession {
    pub(super) session: SharedSession,
}

#[napi]
pub struct NativeStore {
    /// Taken only when dropped.
    pub(super) store: Option<Store>,
    pub(super) workers: Workers,
    #[napi(readonly)]
    pub path: String,
}

/// Stops the call that it is given to.
#[napi]
#[derive(Default)]
pub struct NativeAbort {
    pub(super) handle: AbortHandle,
}

#[napi]
impl NativeAbort {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn abort(&self) {
        self.handle.abort();
    }
}

/// JSON values that JavaScript takes a slice at a time, so that parsing them never holds its thread long.
#[napi]
pub struct Lines {
    pub(super) rest: VecDeque<String>,
}

#[napi]
impl Lines {
    /// About `bytes` of values, and none at the end.
    #[napi]
    pub fn take(&mut self, bytes: u32) -> Vec<String> {
        take_lines(&mut self.rest, bytes)
    }
}

pub fn take_lines(lines: &mut VecDeque<String>, bytes: u32) -> Vec<String> {
    let (mut slice, mut taken) = (Vec::new(), 0);
    while taken < bytes as usize
        && let Some(line) = lines.pop_front()
    {
        taken += line.len();
        slice.push(line);
    }
    slice
}

pub fn with_session<T>(shared: &SharedSession, work: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
    work(
        shared
            .lock()
            .as_mut()
            .ok_or_else(|| ErrorKind::Closed.because("The session is closed. Open it again"))?,
    )
}
