//! What streams have given, will not give again, and is not yet stored.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::Result;
use crate::engine::base::{LeaseGuard, LeaseShare};
use crate::engine::intake::IntakeService;
use crate::model::PipelineKey;
use crate::store::LeaseKind;
use crate::task::lock;

/// Held beside such pages until they are stored. No run of their pipeline begins meanwhile, as it would overtake them.
pub(super) type OnlyCopy = Arc<LeaseShare>;

#[derive(Default)]
pub(in crate::engine::intake) struct OnlyCopies(Mutex<HashMap<PipelineKey, Weak<LeaseShare>>>);

impl IntakeService {
    pub(super) fn only_copy(&self, pipeline: PipelineKey, guard: &LeaseGuard) -> OnlyCopy {
        let copy = Arc::new(guard.share());
        lock(&self.only_copies.0).insert(pipeline, Arc::downgrade(&copy));
        copy
    }

    /// Whether something would be lost if the process ended now.
    pub(crate) fn holds_only_copies(&self) -> bool {
        lock(&self.only_copies.0).values().any(|copy| copy.strong_count() > 0)
    }

    /// `None` if another run has it, or has left pages to store. Their lease runs out while the database is away.
    pub(super) async fn hold_source(&self, pipeline: PipelineKey) -> Result<Option<LeaseGuard>> {
        if lock(&self.only_copies.0).get(&pipeline).is_some_and(|copy| copy.strong_count() > 0) {
            return Ok(None);
        }
        self.base.hold(pipeline, LeaseKind::Fetch).await
    }
}
