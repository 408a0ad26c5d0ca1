//! Holding a lease for as long as work runs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Base;
use crate::model::PipelineKey;
use crate::store::{Lease, LeaseKind};
use crate::task::lock;
use crate::{Result, Store};

/// How long a crashed process holds its pipelines up.
pub(super) const LEASE_TIME: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(100);

/// A lease that renews itself. If it is dropped without [`Self::release`], it is given back in the background.
pub(crate) struct LeaseGuard {
    pub(crate) lease: Lease,
    /// Cancelled when somebody else has taken it.
    pub(crate) lost: CancellationToken,
    term: Arc<Term>,
    renewing: JoinHandle<()>,
    share: LeaseShare,
}

/// Keeps a lease from being given back, for work that may outlast its guard.
pub(crate) type LeaseShare = Arc<DropGuard>;

struct Term {
    store: Arc<dyn Store>,
    lease: Lease,
    lost: CancellationToken,
    /// Counted from before the database was asked, so that it is never later than the database's own.
    ends: Mutex<Instant>,
}

impl Term {
    async fn renew(&self) -> Result<()> {
        let ends = Instant::now() + LEASE_TIME;
        if self.store.renew(&self.lease, LEASE_TIME).await? {
            *lock(&self.ends) = ends;
        } else {
            self.lost.cancel();
        }
        Ok(())
    }
}

impl Base {
    /// `None` if somebody else holds it.
    pub(crate) async fn hold(&self, pipeline: PipelineKey, kind: LeaseKind) -> Result<Option<LeaseGuard>> {
        let ends = Mutex::new(Instant::now() + LEASE_TIME);
        let acquired = self.store.acquire(pipeline, kind, LEASE_TIME).await;
        let Some(lease) = acquired.inspect_err(|error| self.note_failed_write(error, 0))? else { return Ok(None) };
        let lost = CancellationToken::new();
        let finished = CancellationToken::new();
        let term = Arc::new(Term { store: self.store.clone(), lease, lost: lost.clone(), ends });
        let renewing = tokio::spawn(keep_renewing(term.clone(), finished.clone()));
        Ok(Some(LeaseGuard { lease, lost, term, renewing, share: Arc::new(finished.drop_guard()) }))
    }

    /// Waits until its holder has done.
    pub(crate) async fn hold_when_free(&self, pipeline: PipelineKey, kind: LeaseKind) -> Result<LeaseGuard> {
        loop {
            match self.hold(pipeline, kind).await? {
                Some(guard) => return Ok(guard),
                None => tokio::time::sleep(ASK_AGAIN_AFTER).await,
            }
        }
    }
}

/// It also gives the lease back, so that no renewal can land after that.
async fn keep_renewing(term: Arc<Term>, finished: CancellationToken) {
    while !term.lost.is_cancelled() && finished.run_until_cancelled(tokio::time::sleep(RENEW_EVERY)).await.is_some() {
        term.renew().await.ok();
    }
    term.store.renew(&term.lease, Duration::ZERO).await.ok();
}

impl LeaseGuard {
    /// Whether it is still ours, for an act that no fence can stop. Once it has run out, only the database can say.
    pub(crate) async fn confirm(&self) -> Result<bool> {
        while !self.lost.is_cancelled() && Instant::now() >= *lock(&self.term.ends) {
            self.term.renew().await?;
        }
        Ok(!self.lost.is_cancelled())
    }

    pub(crate) fn share(&self) -> LeaseShare {
        self.share.clone()
    }

    pub(crate) async fn release(self) {
        let is_last = Arc::into_inner(self.share).is_some();
        if is_last {
            self.renewing.await.ok();
        }
    }
}
