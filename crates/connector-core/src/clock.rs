use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use crate::model::Timestamp;

/// The time by which records fall due. Leases use the database's clock instead.
#[async_trait]
pub trait Clock: Send + Sync + 'static {
    /// The present moment.
    fn now(&self) -> Timestamp;

    /// Waits out a pause that settings or a peer ask for. A test clock moves forward instead.
    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

pub(crate) struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> Timestamp {
        SystemTime::now().into()
    }
}
