//! How a worker learns of work, and a host of what has happened.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{Notify, watch};

use crate::Result;
use crate::model::PipelineKey;
use crate::task::lock;

/// How soon the work of another process is noticed when the store gives no hint.
pub(crate) const POLL_EVERY: Duration = Duration::from_millis(500);
/// The same, for a host that waits for an outcome or an event.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Lets this process's own writes reach its push worker at once.
#[derive(Default)]
pub(crate) struct Wakes {
    pub(crate) pipelines: Mutex<HashSet<PipelineKey>>,
    pub(crate) woken: Notify,
    pub(crate) poll: Notify,
    pub(crate) outbox: Notify,
    pub(super) committed: watch::Sender<()>,
}

impl Wakes {
    /// Says that a pipeline may have records to deliver.
    pub(crate) fn wake(&self, pipeline: PipelineKey) {
        if lock(&self.pipelines).insert(pipeline) {
            self.woken.notify_one();
        }
    }

    pub(crate) fn poll_now(&self) {
        self.poll.notify_one();
    }

    pub(crate) fn commits(&self) -> Commits {
        Commits(self.committed.subscribe())
    }
}

pub(crate) struct Commits(watch::Receiver<()>);

impl Commits {
    /// Returns when this process has committed since the last call, or another may have.
    pub(crate) async fn next(&mut self) {
        self.next_within(LOOK_EVERY).await;
    }

    pub(crate) async fn next_within(&mut self, time: Duration) {
        tokio::time::timeout(time, self.0.changed()).await.ok();
    }
}

/// Logs when a repeated step begins to fail and when it works again, and not each time between.
#[derive(Default)]
pub(crate) struct FailureLog(bool);

impl FailureLog {
    pub(crate) fn note(&mut self, what: &str, result: Result<()>) {
        match (std::mem::replace(&mut self.0, result.is_err()), result) {
            (false, Err(error)) => tracing::warn!(%error, "cannot {what}; trying again"),
            (true, Ok(())) => tracing::info!("can {what} again"),
            _ => {}
        }
    }
}
