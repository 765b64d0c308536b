//! Runs work off the JavaScript thread.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, mpsc};

use napi::bindgen_prelude::{Object, ToNapiValue};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode};
use napi::{Env, Status};
use tokio::runtime::{Builder, Runtime};

use super::reply::Reply;
use crate::base::{ErrorKind, Progress, Result, json};

/// Only its blocking pool is used, whose threads end when idle. It is never shut down, so it serves
/// worker threads that come and go, and exiting never waits for it.
static RUNTIME: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_current_thread().thread_name("pi-sessions").build());

/// The garbage collector lets go of hundreds of handles at once, which must not start a thread each.
static DISPOSAL: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    Builder::new_current_thread().thread_name("pi-sessions-drop").max_blocking_threads(1).build()
});

/// Takes a progress report as JSON, and returns whether to go on.
pub type Listener = ThreadsafeFunction<String, bool, String, Status, false, true>;

/// Drops a handle on another thread.
pub fn dispose(handle: impl Send + 'static) {
    spawn_on(&DISPOSAL, move || drop(handle));
}

fn spawn_on(runtime: &std::io::Result<Runtime>, work: impl FnOnce() + Send + 'static) {
    match runtime {
        Ok(runtime) => drop(runtime.spawn_blocking(work)),
        Err(_) => work(),
    }
}

pub fn promise(env: &Env, work: impl FnOnce() -> Result<Reply> + Send + 'static) -> napi::Result<Object<'_>> {
    promise_of(env, move || catch_panic(work).unwrap_or_else(|error| Reply::failure(&error)))
}

/// `work` must not panic.
pub fn promise_of<T: ToNapiValue + Send + 'static>(
    env: &Env,
    work: impl FnOnce() -> T + Send + 'static,
) -> napi::Result<Object<'_>> {
    let (deferred, promise) = env.create_deferred()?;
    spawn_on(&RUNTIME, move || {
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
