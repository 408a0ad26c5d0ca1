//! Waiting for records to reach an outcome. One task looks for all who wait, so that each look is one read.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use super::Base;
use crate::model::{RecordFilter, RecordId};
use crate::store::RecordQuery;
use crate::task::lock;

/// Dropping it wakes whoever waits.
type Waiter = (RecordId, oneshot::Sender<()>);

/// For each runtime on which a task looks. They are kept apart, since one may stand idle while another waits.
#[derive(Default)]
pub(super) struct Awaited(Mutex<HashMap<runtime::Id, Vec<Waiter>>>);

impl Base {
    /// Returns once the record is no longer pending, or when that cannot be told.
    pub(crate) async fn outcome_of(self: &Arc<Self>, record: RecordId) {
        let (waiter, woken) = oneshot::channel();
        let runtime = Handle::current().id();
        let mut lookout = None;
        let start = || {
            lookout = Some(Lookout { base: self.clone(), runtime, has_list: true });
            Vec::new()
        };
        lock(&self.awaited.0).entry(runtime).or_insert_with(start).push((record, waiter));
        if let Some(lookout) = lookout {
            tokio::spawn(lookout.look());
        }
        woken.await.ok();
    }
}

/// It gives its list up if it is dropped half way.
struct Lookout {
    base: Arc<Base>,
    runtime: runtime::Id,
    has_list: bool,
}

impl Lookout {
    async fn look(mut self) {
        let mut commits = self.base.wakes.commits();
        while let Some(ids) = self.awaited() {
            let query = RecordQuery::new(RecordFilter { ids, ..RecordFilter::all() }, usize::MAX);
            let Ok(records) = self.base.store.records(&query).await else { return commits.next().await };
            let done = HashSet::<_>::from_iter(records.iter().filter(|it| !it.state.is_pending()).map(|it| it.id));
            if let Some(waiters) = lock(&self.base.awaited.0).get_mut(&self.runtime) {
                waiters.retain(|(id, _)| !done.contains(id));
            }
            commits.next().await;
        }
    }

    fn awaited(&mut self) -> Option<Vec<RecordId>> {
        let mut lists = lock(&self.base.awaited.0);
        let waiters = lists.get_mut(&self.runtime)?;
        waiters.retain(|(_, waiter)| !waiter.is_closed());
        if waiters.is_empty() {
            lists.remove(&self.runtime);
            self.has_list = false;
            return None;
        }
        Some(waiters.iter().map(|(id, _)| *id).collect())
    }
}

impl Drop for Lookout {
    fn drop(&mut self) {
        if self.has_list {
            lock(&self.base.awaited.0).remove(&self.runtime);
        }
    }
}
