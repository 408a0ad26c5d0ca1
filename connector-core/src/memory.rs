//! The memory that payloads and records may take at once.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore};

use crate::model::PipelineKey;
use crate::{Error, Result};

/// A page is held as bytes and as a tree while its transport looks at it.
const COPIES_OF_A_PAGE: usize = 3;

tokio::task_local! {
    /// The room of the page that this task is fetching.
    static PAGE: Arc<Mutex<Room>>;
}

/// The bytes that the jobs of one kind hold between them.
///
/// One job at a time may go past them. It never waits here again, so jobs that grow cannot lock each other out.
/// Large jobs leave a quarter to the small ones, and so do the many small ones of one pipeline.
pub(crate) struct Share {
    bytes: usize,
    taken: std::sync::Mutex<Taken>,
    freed: Notify,
    excess: Arc<Semaphore>,
}

#[derive(Default)]
struct Taken {
    all: usize,
    by_pipeline: HashMap<PipelineKey, usize>,
}

impl Share {
    pub(crate) fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self { bytes, taken: Default::default(), freed: Notify::new(), excess: Semaphore::new(1).into() })
    }

    /// An empty room. A job has only one in each share, or it could wait for itself.
    pub(crate) fn room(self: &Arc<Self>) -> Room {
        Room { share: self.clone(), bytes: 0, taken: 0, excess: None, patience: Duration::MAX, pipeline: None }
    }
}

/// A part of the connector's memory budget, until it is dropped.
#[must_use]
pub struct Room {
    share: Arc<Share>,
    bytes: usize,
    /// What the share counts of those bytes.
    taken: usize,
    excess: Option<OwnedSemaphorePermit>,
    patience: Duration,
    pipeline: Option<PipelineKey>,
}

impl Room {
    /// For a job whose sender had better be told to come back.
    pub(crate) fn waiting_at_most(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// For an empty room, whose payload may have to wait behind others of this pipeline.
    pub(crate) fn of(mut self, pipeline: PipelineKey) -> Self {
        self.pipeline = Some(pipeline);
        self
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Holds this many bytes from now on, if that needs no wait. Holding fewer never does.
    pub(crate) fn try_resize(&mut self, bytes: usize) -> bool {
        if !self.take(bytes, self.share.bytes) {
            self.excess = self.excess.take().or_else(|| self.share.excess.clone().try_acquire_owned().ok());
            if self.excess.is_none() {
                return false;
            }
        }
        self.bytes = bytes;
        true
    }

    /// Holds this many bytes from now on. It waits and fails as taking the room did.
    pub async fn resize(&mut self, bytes: usize) -> Result<()> {
        if self.try_resize(bytes) {
            return Ok(());
        }
        let busy = |_| Error::unavailable("too much is being held in memory at present; try again shortly");
        tokio::time::timeout(self.patience, Box::pin(self.wait_for(bytes))).await.map_err(busy)
    }

    pub(crate) async fn grow(&mut self, more: usize) -> Result<()> {
        self.resize(self.bytes.saturating_add(more)).await
    }

    /// Counts bytes that are held already, even past the share, so that other jobs wait for them.
    pub(crate) fn settle_at(&mut self, bytes: usize) {
        if !self.try_resize(bytes) {
            self.take(bytes, usize::MAX);
            self.bytes = bytes;
        }
    }

    async fn wait_for(&mut self, bytes: usize) {
        let share = self.share.clone();
        // It keeps its place in the line, so a job of any size has its turn.
        let mut turn = pin!(share.excess.clone().acquire_owned());
        loop {
            let freed = share.freed.notified();
            if self.try_resize(bytes) {
                return;
            }
            tokio::select! {
                biased;
                excess = &mut turn => self.excess = excess.ok(),
                () = freed => {}
            }
        }
    }

    /// Has the share count all of these bytes, unless that takes it further past its part of `most`.
    fn take(&mut self, bytes: usize, most: usize) -> bool {
        let own = self.taken;
        let mut taken = self.share.taken.lock().unwrap_or_else(PoisonError::into_inner);
        let Taken { all, by_pipeline } = &mut *taken;
        let mut alone = own;
        let together = self.pipeline.map_or(&mut alone, |key| by_pipeline.entry(key).or_default());
        let after = |before: usize| (before - own).saturating_add(bytes);
        let fits = bytes <= own || after(*all) <= if after(*together) <= most / 8 { most } else { most / 4 * 3 };
        if fits {
            (*all, *together) = (after(*all), after(*together));
        }
        drop(taken);
        if fits {
            self.taken = bytes;
            self.excess = None;
        }
        if bytes < own {
            self.share.freed.notify_waiters();
        }
        fits
    }

    /// Runs a transport's fetch, in which [`make_room`] grows this room.
    pub(crate) async fn fill<T>(self, fetch: impl Future<Output = T>) -> (T, Self) {
        let mut empty = self.share.room();
        let shared = Arc::new(Mutex::new(self));
        let fetched = PAGE.scope(shared.clone(), fetch).await;
        std::mem::swap(&mut empty, &mut *shared.lock().await);
        (fetched, empty)
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.take(0, 0);
    }
}

debug_only!(Room { bytes });

/// Waits until the connector's memory budget has room for this many more bytes of the page that is being fetched.
///
/// A transport whose pages can be large calls it in [`fetch`](crate::Transport::fetch), as it reads. The room is given
/// back when the page is stored. Anywhere else, it returns at once.
pub async fn make_room(bytes: usize) {
    if let Ok(room) = PAGE.try_with(Arc::clone) {
        // A page's room waits for as long as it takes.
        room.lock().await.grow(bytes.saturating_mul(COPIES_OF_A_PAGE)).await.ok();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn holding(share: &Arc<Share>, bytes: usize) -> Option<Room> {
        let mut room = share.room();
        room.try_resize(bytes).then_some(room)
    }

    #[test]
    fn one_job_goes_past_the_share_and_large_ones_leave_room_for_small_ones() {
        let share = Share::new(80);
        let large = [60, 1000, 11].map(|bytes| holding(&share, bytes));
        let small = [10, 10, 1].map(|bytes| holding(&share, bytes));
        assert_eq!(large.each_ref().map(Option::is_some), [true, true, false]);
        assert_eq!(small.each_ref().map(Option::is_some), [true, true, false]);
        drop((large, small));
        assert_eq!((share.taken.lock().unwrap().all, share.excess.available_permits()), (0, 1));
    }

    #[test]
    fn the_many_small_jobs_of_one_pipeline_leave_room_for_those_of_another() {
        let share = Share::new(80);
        let _past_the_share = holding(&share, 1000).unwrap();
        let mut rooms = Vec::from_iter([1; 8].into_iter().chain([2]).map(|key| share.room().of(PipelineKey(key))));
        let fit = Vec::from_iter(rooms.iter_mut().map(|room| room.try_resize(10)));
        assert_eq!(fit, [true, true, true, true, true, true, false, false, true]);
    }

    #[tokio::test]
    async fn jobs_that_all_grow_take_turns_and_one_that_shrinks_gives_way() {
        let share = Share::new(80);
        let [mut one, mut other] = [30, 30].map(|bytes| holding(&share, bytes).unwrap());
        one.grow(500).await.unwrap();
        let mut waiting = pin!(other.grow(500));
        assert!((&mut waiting).now_or_never().is_none());
        one.settle_at(20);
        waiting.await.unwrap();
        let mut hurried = share.room().waiting_at_most(Duration::ZERO);
        assert_eq!(hurried.resize(500).await.unwrap_err().kind(), crate::ErrorKind::Unavailable);
    }
}
