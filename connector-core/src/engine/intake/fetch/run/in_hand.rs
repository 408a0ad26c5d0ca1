//! What a stream has given, and may not give again. It is stored however its run ends.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::engine::base::FailureLog;
use crate::engine::catalog::PipelineRevision;
use crate::engine::intake::fetch::only_copies::OnlyCopy;
use crate::engine::intake::{IntakeService, is_full};
use crate::model::Digest;
use crate::reader::{Reader, Source};
use crate::store::{Commit, Lease};
use crate::task::within;
use crate::transport::Parcel;
use crate::{Error, ErrorKind, Failure, Result};

const TRY_AGAIN_AFTER: Duration = Duration::from_millis(500);

pub(super) struct Unstored {
    pub(super) intake: Arc<IntakeService>,
    pub(super) pipeline: Arc<PipelineRevision>,
    pub(super) reader: Arc<Reader>,
    /// Each has an idempotency key.
    pub(super) parcels: Vec<(Source, Parcel)>,
    pub(super) acknowledgements: Vec<BoxFuture<'static, Result<(), Failure>>>,
    pub(super) fence: Option<Lease>,
    pub(super) stop: CancellationToken,
    /// Held where the source will not give them again.
    pub(super) only_copy: Option<OnlyCopy>,
}

/// If it is dropped, a task of its own stores the parcels.
pub(super) struct InHand(Option<Unstored>);

impl InHand {
    pub(super) fn new(unstored: Unstored) -> Self {
        Self(Some(unstored))
    }

    /// For when the run has stored them.
    pub(super) async fn acknowledge(mut self) -> Result<(), Failure> {
        match self.0.take() {
            Some(stored) => stored.acknowledge().await,
            None => Ok(()),
        }
    }

    /// For when it could not. The work goes on if this is dropped.
    pub(super) async fn rescue(mut self) {
        if let Some(unstored) = self.0.take() {
            tokio::spawn(unstored.rescue()).await.ok();
        }
    }
}

impl Drop for InHand {
    fn drop(&mut self) {
        if let Some((unstored, runtime)) = self.0.take().zip(Handle::try_current().ok()) {
            runtime.spawn(unstored.rescue());
        }
    }
}

impl Unstored {
    async fn acknowledge(self) -> Result<(), Failure> {
        drop(self.only_copy);
        let all = async { join_all(self.acknowledgements).await.into_iter().collect() };
        within(self.pipeline.source_patience(), "transport", all).await
    }

    async fn rescue(mut self) {
        let mut trouble = FailureLog::default();
        while let Err(error) = self.store().await {
            // The source has them still.
            if self.fence.is_some() && (self.stop.is_cancelled() || error.kind() == ErrorKind::Conflict) {
                return;
            }
            trouble.note("store what a stream has given", Err(error));
            tokio::time::sleep(TRY_AGAIN_AFTER).await;
        }
        // What is not acknowledged comes again, and adds nothing.
        self.acknowledge().await.ok();
    }

    /// Without the bookmark, which may be why the run's own commit failed.
    async fn store(&mut self) -> Result<()> {
        let Self { intake, pipeline, reader, parcels, fence, .. } = self;
        let commit = || Commit { fence: *fence, ..Commit::default() };
        let mut room = intake.base.memory.reading.room();
        let mut payloads = Vec::new();
        for (source, parcel) in parcels.iter() {
            let read = match &parcel.reject {
                Some(reason) => Err(Error::invalid(reason)),
                None => intake.read_payload(pipeline, reader, source.clone(), &mut room).await,
            };
            let reject = |why| intake.incoming(pipeline, source.clone(), Digest::of(&source.body), Err(why));
            let mut incoming = read.unwrap_or_else(reject);
            incoming.intake.idempotency_key.clone_from(&parcel.idempotency_key);
            if is_full(&payloads) || incoming.is_large() && !payloads.is_empty() {
                intake.commit_and_count(commit(), take(&mut payloads)).await?;
            }
            payloads.push(incoming);
        }
        intake.commit_and_count(commit(), payloads).await.map(drop)
    }
}
