//! Waiting for records to reach an outcome. One task looks for all who wait, so that each look is one read.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::Base;
use crate::model::{Record, RecordFilter, RecordId};
use crate::store::RecordQuery;
use crate::task::lock;

/// Dropping it wakes whoever waits.
type Waiter = (RecordId, oneshot::Sender<()>);

/// `None` while no task looks.
#[derive(Default)]
pub(super) struct Awaited(Mutex<Option<Vec<Waiter>>>);

impl Base {
    /// Returns once the record is no longer pending, or when that cannot be told.
    pub(crate) async fn outcome_of(self: &Arc<Self>, record: RecordId) {
        let (waiter, woken) = oneshot::channel();
        let mut is_first = false;
        let start = || {
            is_first = true;
            Vec::new()
        };
        lock(&self.awaited.0).get_or_insert_with(start).push((record, waiter));
        if is_first {
            tokio::spawn(Lookout(self.clone(), true).look());
        }
        woken.await.ok();
    }
}

/// With whether it still has the list, which it gives up if it is dropped half way.
struct Lookout(Arc<Base>, bool);

impl Lookout {
    async fn look(mut self) {
        let mut commits = self.0.wakes.commits();
        while let Some(ids) = self.awaited() {
            let query = RecordQuery::new(RecordFilter { ids, ..RecordFilter::all() }, usize::MAX);
            let Ok(records) = self.0.store.records(&query).await else { return commits.next().await };
            let is_done = |record: &&Record| !record.state.is_pending(record.unproven);
            let done = HashSet::<_>::from_iter(records.iter().filter(is_done).map(|record| record.id));
            lock(&self.0.awaited.0).iter_mut().for_each(|waiters| waiters.retain(|(id, _)| !done.contains(id)));
            commits.next().await;
        }
    }

    fn awaited(&mut self) -> Option<Vec<RecordId>> {
        let mut waiters = lock(&self.0.awaited.0);
        waiters.iter_mut().for_each(|waiters| waiters.retain(|(_, waiter)| !waiter.is_closed()));
        self.1 = waiters.take_if(|waiters| waiters.is_empty()).is_none();
        waiters.as_ref().map(|waiters| waiters.iter().map(|(id, _)| *id).collect())
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        if self.1 {
            *lock(&self.0.awaited.0) = None;
        }
    }
}
