//! Keeps a plugin's panic, a long computation or a lost race from going further than it must.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;

use crate::trees::in_turns;
use crate::{Error, ErrorKind, Failure, Result};

/// `None` if it panics. The panic's message is dropped, since it may quote a record.
pub(crate) fn contained<T>(plugin: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(plugin)).ok()
}

/// As [`contained`], for a future.
pub(crate) async fn contained_future<T>(plugin: impl Future<Output = T>) -> Option<T> {
    AssertUnwindSafe(plugin).catch_unwind().await.ok()
}

/// Turns a plugin's panic, or its never answering, into a failure.
pub(crate) async fn within<T>(
    patience: Duration,
    plugin: &str,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    match tokio::time::timeout(patience, contained_future(work)).await {
        Ok(Some(done)) => done,
        Ok(None) => Err(panicked(plugin)),
        Err(_) => Err(Failure::retry(format!("the {plugin} gave no answer in time; if it is slow, raise `timeout`"))),
    }
}

pub(crate) fn panicked(plugin: &str) -> Failure {
    Failure::retry(format!("the {plugin} panicked; report that to its author"))
}

/// Works through `bytes` of input, off the async threads if that would hold them up.
pub(crate) async fn compute<T: Send + 'static>(bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    const INLINE_BYTES: usize = 128 << 10;
    let done = match bytes <= INLINE_BYTES {
        true => contained(work),
        false => tokio::task::spawn_blocking(|| in_turns(work)).await.ok(),
    };
    done.ok_or_else(|| Error::internal("a plugin panicked; nothing was changed"))
}

/// Repeats a step that reads and then writes under a guard, for as long as it loses races.
pub(crate) async fn retry_on_conflict<T, Done: Future<Output = Result<T>>>(step: impl Fn() -> Done) -> Result<T> {
    let mut retry = ConflictRetry::default();
    loop {
        if let Some(done) = retry.check(step().await).await? {
            return Ok(done);
        }
    }
}

/// Counts the tries of a step that reads and then writes under a guard.
#[derive(Default)]
pub(crate) struct ConflictRetry(u64);

impl ConflictRetry {
    const MOST: u64 = 20;

    /// The step's value, or `None` if it lost a race and should start again from its read.
    pub(crate) async fn check<T>(&mut self, result: Result<T>) -> Result<Option<T>> {
        match result {
            Err(error) if error.kind() == ErrorKind::Conflict && self.0 < Self::MOST => {
                self.0 += 1;
                tokio::time::sleep(Duration::from_millis(fastrand::u64(..self.0 * 5))).await;
                Ok(None)
            }
            other => {
                self.0 = 0;
                other.map(Some)
            }
        }
    }
}

/// What our mutexes guard stays whole if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
