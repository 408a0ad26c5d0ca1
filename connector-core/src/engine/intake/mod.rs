//! Records in. Whether it is pushed, posted or fetched, a payload is read and stored by the steps in `accept`.

mod accept;
mod fetch;
mod incoming;
mod installments;
mod outbox;
mod push;
mod push_stream;
mod unread;
mod values;
mod webhook;

use std::sync::Arc;

use accept::Queues;
pub(crate) use fetch::Bookmark;
pub use fetch::{FetchRun, RunKind, Withdrawn};
pub(crate) use incoming::{Incoming, is_full};
pub use push::{Pushes, Upload};
pub use push_stream::StreamReceipt;
pub use values::Values;
use webhook::RefusalBudget;
pub use webhook::{Address, RefusedRequest};

use super::base::Base;
use super::catalog::Catalog;

pub(crate) struct IntakeService {
    base: Arc<Base>,
    catalog: Arc<Catalog>,
    queues: Queues,
    refusals: RefusalBudget,
    /// Cloned by whatever holds pages that no source will give again, until they are stored.
    only_copies: Arc<()>,
}

impl IntakeService {
    pub(super) fn new(base: Arc<Base>, catalog: Arc<Catalog>) -> Self {
        Self {
            base,
            catalog,
            queues: Queues::default(),
            refusals: RefusalBudget::default(),
            only_copies: Arc::default(),
        }
    }

    /// Whether something that a stream gave would be lost if the process ended now.
    pub(super) fn holds_only_copies(&self) -> bool {
        Arc::strong_count(&self.only_copies) > 1
    }
}
