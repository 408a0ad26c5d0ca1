//! Records in. Whether it is pushed, posted or fetched, a payload is read and stored by the steps in `accept`.

mod accept;
mod fetch;
mod follow;
mod incoming;
mod installments;
mod outbox;
mod push;
mod push_stream;
mod unread;
mod values;
mod webhook;
mod withdraw;

use std::sync::Arc;

use accept::Queues;
pub(crate) use fetch::Bookmark;
use fetch::OnlyCopies;
pub use fetch::{FetchRun, RunKind, Withdrawn};
pub(crate) use incoming::{Incoming, is_full};
pub use push::{Pushes, Upload};
pub use push_stream::StreamReceipt;
pub use values::Values;
pub(crate) use webhook::REFUSALS_A_SECOND;
use webhook::RefusalBudget;
pub use webhook::{Address, RefusedRequest};

use super::base::Base;
use super::catalog::Catalog;

pub(crate) struct IntakeService {
    base: Arc<Base>,
    catalog: Arc<Catalog>,
    queues: Queues,
    refusals: RefusalBudget,
    only_copies: OnlyCopies,
}

impl IntakeService {
    pub(super) fn new(base: Arc<Base>, catalog: Arc<Catalog>) -> Self {
        Self {
            base,
            catalog,
            queues: Queues::default(),
            refusals: RefusalBudget::default(),
            only_copies: OnlyCopies::default(),
        }
    }
}
