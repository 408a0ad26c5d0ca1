//! What every service stands on: the store, the clock, the limits and the wake-ups.

mod documents;
mod lease;
mod logs;
mod records;
mod wakes;
mod walk;

use std::sync::{Arc, Mutex};

pub(crate) use documents::{DocumentType, Versioned, clear_backoff, from_text, to_text};
pub(crate) use lease::LeaseGuard;
pub use logs::Logged;
pub(crate) use logs::{LARGEST_PAGE, Loggable};
pub(crate) use records::LARGEST_READ_BYTES;
use wakes::Wakes;
pub(crate) use wakes::{FailureLog, POLL_EVERY};

use crate::model::{Limits, Timestamp};
use crate::rules::Now;
use crate::store::Commit;
use crate::task::lock;
use crate::{Clock, Error, ErrorKind, Result, Store};

pub(crate) struct Base {
    pub(super) store: Arc<dyn Store>,
    pub(super) clock: Arc<dyn Clock>,
    pub(super) limits: Limits,
    pub(super) wakes: Wakes,
    /// The last reading by which waits were judged.
    watched: Mutex<Now>,
}

impl Base {
    pub(super) fn new(store: Arc<dyn Store>, clock: Arc<dyn Clock>, limits: Limits) -> Self {
        Self { store, clock, limits, wakes: Wakes::default(), watched: Mutex::default() }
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
        self.store.commit(&commit).await.map(drop)
    }

    pub(super) fn require_within_limit(&self, body: &[u8]) -> Result<()> {
        let limit = self.limits.payload_bytes;
        if body.len() > limit {
            let message = format!("the payload is over the limit of {limit} bytes; send it in smaller parts");
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        Ok(())
    }
}
