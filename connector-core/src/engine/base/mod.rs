//! What every service stands on: the store, the clock, the limits and the wake-ups.

mod awaited;
mod documents;
mod faults;
mod lease;
mod logs;
mod records;
mod spans;
mod wakes;
mod walk;
mod writes;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use awaited::Awaited;
pub(crate) use documents::{DocumentType, Versioned, from_text, to_text};
pub(crate) use lease::{LeaseGuard, LeaseShare};
pub use logs::Logged;
pub(crate) use logs::{LARGEST_PAGE, Loggable};
pub(crate) use records::LARGEST_READ_BYTES;
use spans::PushSpans;
use wakes::Wakes;
pub(crate) use wakes::{Commits, FailureLog, POLL_EVERY};
pub(crate) use walk::Walk;
use writes::Trouble;

use crate::memory::Share;
use crate::model::{Limits, Timestamp};
use crate::rules::Now;
use crate::store::Commit;
use crate::task::lock;
use crate::{Clock, Error, Result, Store};

/// How long a request waits for memory before its sender is told to come back.
pub(crate) const WAIT_FOR_ROOM: Duration = Duration::from_secs(30);

/// The memory budget. A job takes room in the order of these fields, so no two wait for each other.
pub(crate) struct Memory {
    /// Fetched pages, uploads and downloads.
    pub(crate) bodies: Arc<Share>,
    /// What payloads expand to, and the content that an operator's act goes through.
    pub(crate) reading: Arc<Share>,
    /// Batches, until their calls are answered.
    pub(crate) delivery: Arc<Share>,
    /// Held while a status samples records, which must not wait for a large job.
    pub(crate) sampling: tokio::sync::Mutex<()>,
}

impl Default for Memory {
    fn default() -> Self {
        let [bodies, reading, delivery] = [48, 48, 48].map(|mebibytes| Share::new(mebibytes << 20));
        Self { bodies, reading, delivery, sampling: Default::default() }
    }
}

pub(crate) struct Base {
    pub(super) store: Arc<dyn Store>,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) limits: Limits,
    pub(super) memory: Memory,
    pub(super) wakes: Wakes,
    pub(super) spans: PushSpans,
    awaited: Awaited,
    /// Set once a write has failed, until one like it succeeds.
    trouble: Mutex<Option<Trouble>>,
    /// The last reading by which waits were judged.
    watched: Mutex<Now>,
}

impl Base {
    pub(super) fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>, limits: Limits) -> Self {
        let memory = Memory::default();
        Self {
            store,
            clock,
            limits,
            memory,
            wakes: Wakes::default(),
            spans: PushSpans::default(),
            awaited: Awaited::default(),
            trouble: Mutex::default(),
            watched: Mutex::default(),
        }
    }

    pub(super) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// The present moment, for judging a wait.
    pub(super) fn watch(&self) -> Now {
        let mut last = lock(&self.watched);
        *last = last.then(self.now());
        *last
    }

    /// For a commit with no intake, and so no receipt.
    pub(super) async fn commit(&self, commit: Commit) -> Result<()> {
        self.write(&commit).await.map(drop)
    }

    pub(super) fn require_within_limit(&self, body: &[u8]) -> Result<()> {
        let limit = self.limits.payload_bytes;
        if body.len() > limit {
            let message = format!("the payload is over the limit of {limit} bytes; send it in smaller parts");
            return Err(Error::too_large(message));
        }
        Ok(())
    }
}
