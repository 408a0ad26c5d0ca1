//! Holding a lease for as long as work runs.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Connector;
use crate::model::PipelineKey;
use crate::store::{Lease, LeaseKind};
use crate::{Result, Store};

/// How long a crashed process holds its pipelines up.
pub(super) const LEASE_TIME: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);

/// A lease that renews itself. If it is dropped without [`Held::release`], it runs out.
pub(super) struct Held {
    pub(super) lease: Lease,
    /// Cancelled when somebody else has taken it.
    pub(super) lost: CancellationToken,
    store: Arc<dyn Store>,
    renewing: JoinHandle<()>,
    finished: CancellationToken,
}

impl Connector {
    /// `None` if somebody else holds it.
    pub(super) async fn hold(&self, pipeline: PipelineKey, kind: LeaseKind) -> Result<Option<Held>> {
        let Some(lease) = self.store().acquire(pipeline, kind, LEASE_TIME).await? else { return Ok(None) };
        let (store, lost, finished) = (self.shared.store.clone(), CancellationToken::new(), CancellationToken::new());
        let renewing = tokio::spawn(renew(store.clone(), lease, lost.clone(), finished.clone()));
        Ok(Some(Held { lease, lost, store, renewing, finished }))
    }
}

async fn renew(store: Arc<dyn Store>, lease: Lease, lost: CancellationToken, finished: CancellationToken) {
    while finished.run_until_cancelled(tokio::time::sleep(RENEW_EVERY)).await.is_some() {
        // While the database is away nobody else can take it either.
        if matches!(store.renew(&lease, LEASE_TIME).await, Ok(false)) {
            return lost.cancel();
        }
    }
}

impl Held {
    pub(super) async fn release(mut self) {
        // A renewal that is under way must land first, or it would undo the release.
        self.finished.cancel();
        (&mut self.renewing).await.ok();
        self.store.renew(&self.lease, Duration::ZERO).await.ok();
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.finished.cancel();
    }
}
