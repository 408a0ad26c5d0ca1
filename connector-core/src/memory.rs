//! The memory that payloads and records may take at once.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore};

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
/// Large jobs leave a quarter to the small ones.
pub(crate) struct Share {
    bytes: usize,
    taken: AtomicUsize,
    freed: Notify,
    excess: Arc<Semaphore>,
}

impl Share {
    pub(crate) fn new(bytes: usize) -> Arc<Self> {
        Arc::new(Self { bytes, taken: AtomicUsize::new(0), freed: Notify::new(), excess: Semaphore::new(1).into() })
    }

    /// An empty room. A job has only one in each share, or it could wait for itself.
    pub(crate) fn room(self: &Arc<Self>) -> Room {
        Room { share: self.clone(), bytes: 0, taken: 0, excess: None, patience: Duration::MAX }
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
}

impl Room {
    /// For a job whose sender had better be told to come back.
    pub(crate) fn waiting_at_most(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Holds this many bytes from now on, if that needs no wait. Holding fewer never does.
    pub(crate) fn try_resize(&mut self, bytes: usize) -> bool {
        let all = self.share.bytes;
        if !self.take(bytes, if bytes <= all / 8 { all } else { all / 4 * 3 }) {
            self.excess = self.excess.take().or_else(|| self.share.excess.clone().try_acquire_owned().ok());
            if self.excess.is_none() {
                return false;
            }
        }
        self.bytes = bytes;
        true
    }

    /// Holds this many bytes from now on.
    pub(crate) async fn resize(&mut self, bytes: usize) -> Result<()> {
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

    /// Has the share count all of these bytes, unless that takes it further past `ceiling`.
    fn take(&mut self, bytes: usize, ceiling: usize) -> bool {
        let own = self.taken;
        let change = |all: usize| (all - own).checked_add(bytes).filter(|all| bytes <= own || *all <= ceiling);
        let fits = self.share.taken.fetch_update(Ordering::AcqRel, Ordering::Acquire, change).is_ok();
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
        assert_eq!((share.taken.load(Ordering::Relaxed), share.excess.available_permits()), (0, 1));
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
