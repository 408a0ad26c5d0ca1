use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use async_trait::async_trait;

use crate::Clock;
use crate::model::Timestamp;

/// A clock that moves only when it is told to, or asked to sleep. Its clones share one time.
#[derive(Debug, Clone)]
pub struct TestClock(Arc<AtomicI64>);

impl TestClock {
    /// A clock that stands at this moment.
    pub fn at(start: Timestamp) -> Self {
        Self(Arc::new(AtomicI64::new(start.as_micros())))
    }

    /// Moves it forward.
    pub fn advance(&self, by: Duration) {
        self.0.fetch_add((Timestamp::default() + by).as_micros(), Ordering::SeqCst);
    }

    /// Moves it back, as a correction of the system's time does.
    pub fn step_back(&self, by: Duration) {
        self.0.fetch_sub((Timestamp::default() + by).as_micros(), Ordering::SeqCst);
    }
}

impl Default for TestClock {
    /// A clock that stands at 2027-01-15T08:00:00Z.
    fn default() -> Self {
        Self::at(Timestamp::from_micros(1_800_000_000_000_000))
    }
}

#[async_trait]
impl Clock for TestClock {
    fn now(&self) -> Timestamp {
        Timestamp::from_micros(self.0.load(Ordering::SeqCst))
    }

    async fn sleep(&self, duration: Duration) {
        self.advance(duration);
        tokio::task::yield_now().await;
    }
}
