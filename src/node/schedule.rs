//! Runs work off the JavaScript thread.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Status};

use super::reply::Reply;
use super::workers::{DISPOSAL, Workers};
use crate::base::{ErrorKind, Progress, Result, json, queued};

/// Takes a progress report as JSON, and returns whether to go on.
pub type Listener = ThreadsafeFunction<String, bool, String, Status, false, true>;

/// Drops a handle on another thread.
pub fn dispose(handle: impl Send + 'static) {
    DISPOSAL.spawn(move || drop(handle));
}

/// `waited_ms` is how long the call has stood in JavaScript's queue.
pub fn promise<'env>(
    env: &'env Env,
    workers: &Workers,
    waited_ms: f64,
    work: impl FnOnce() -> Result<Reply> + Send + 'static,
) -> napi::Result<Object<'env>> {
    let (now, waited) = (Instant::now(), Duration::try_from_secs_f64(waited_ms / 1000.0).unwrap_or_default());
    let asked = now.checked_sub(waited).unwrap_or(now);
    promise_of(env, workers, move || {
        catch_panic(|| queued::since(asked, work)).unwrap_or_else(|error| Reply::failure(&error))
    })
}

/// `work` must not panic.
pub fn promise_of<'env, T: ToNapiValue + Send + 'static>(
    env: &'env Env,
    workers: &Workers,
    work: impl FnOnce() -> T + Send + 'static,
) -> napi::Result<Object<'env>> {
    let (deferred, promise) = env.create_deferred()?;
    workers.spawn(move || {
        let value = work();
        deferred.resolve(move |_| Ok(value));
    });
    Ok(promise)
}

/// Turns a panic into an error, which JavaScript can throw.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(ErrorKind::Io.because(format!(
            "pi-session-sqlite has a bug, please report it: {}",
            cause.unwrap_or("a panic")
        )))
    })
}

/// Waits for the listener's answer. If its thread is gone, the work stops.
pub fn report(listener: Option<&Listener>, progress: &Progress) -> ControlFlow<()> {
    let (Some(listener), Ok(json)) = (listener, json::encode(progress)) else {
        return ControlFlow::Continue(());
    };
    let (answer, answered) = mpsc::channel();
    listener.call_with_return_value(json, ThreadsafeFunctionCallMode::NonBlocking, move |goes_on, _| {
        _ = answer.send(goes_on.unwrap_or(false));
        Ok(())
    });
    if answered.recv() == Ok(true) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_panic_becomes_an_error_reply() {
        let error = super::catch_panic::<()>(|| panic!("out of cheese")).unwrap_err();
        let super::Reply::Failure { json } = super::Reply::failure(&error) else {
            panic!("it is no failure")
        };
        assert!(json.starts_with(r#"{"code":"io""#) && json.contains("out of cheese"), "{json}");
    }
}
