//! Trying the receiver with no record.

use serde::{Deserialize, Serialize};

use super::{DeliveryService, Sender};
use crate::Result;
use crate::engine::base::DocumentType;
use crate::model::{Digest, Failure, FailureKind, PipelineKey};
use crate::store::{Commit, Expect};

/// The last probe that need not, or must not, be made again.
#[derive(Serialize, Deserialize)]
struct Probed {
    target: Digest,
    /// The receiver kept it as if it were a record.
    stored: bool,
    /// Why calls would not work.
    objection: Option<String>,
}

impl DocumentType for Probed {
    const KIND: &str = "probe";
}

impl Sender {
    /// Why no call may be made, if the deliverer must probe first and the receiver has not yet passed.
    pub(super) async fn objection(&self) -> Result<Option<Failure>> {
        if !self.parts.deliverer.needs_probe() {
            return Ok(None);
        }
        let failure = match self.last_probe().await? {
            Some(last) => last.objection.map(Failure::blocked),
            None => self.probe().await?.and_then(Result::err),
        };
        // A probe holds no record, so no failure of it is a record's.
        Ok(failure.map(|failure| match failure.kind {
            FailureKind::Retry => Failure { kind: FailureKind::Unavailable, ..failure },
            FailureKind::Reject | FailureKind::Dead => Failure::blocked(failure.reason),
            _ => failure,
        }))
    }

    /// Whether a probe passes, if one can be made and does no harm.
    pub(super) async fn probe_passes(&self) -> Result<Option<bool>> {
        if self.last_probe().await?.is_some_and(|last| last.stored) {
            return Ok(None);
        }
        Ok(self.probe().await?.map(|outcome| outcome.is_ok()))
    }

    async fn last_probe(&self) -> Result<Option<Probed>> {
        Ok(self.base.value::<Probed>(self.pipeline.key).await?.filter(|last| last.target == self.parts.target))
    }

    async fn probe(&self) -> Result<Option<Result<(), Failure>>> {
        let probe = match self.in_time(self.parts.deliverer.probe()).await {
            Ok(Some(probe)) => probe,
            Ok(None) => return Ok(None),
            Err(failure) => return Ok(Some(Err(failure))),
        };
        if probe.stored || (probe.outcome.is_ok() && self.parts.deliverer.needs_probe()) {
            let objection = probe.outcome.as_ref().err().map(|failure| failure.reason.clone());
            let probed = Probed { target: self.parts.target, stored: probe.stored, objection };
            self.commit(Commit::of([probed.write(self.pipeline.key, Expect::Any)])).await?;
        }
        Ok(Some(probe.outcome))
    }
}

impl DeliveryService {
    /// Has delivery probe again if an operator's check has found otherwise than it did.
    pub(crate) async fn note_check(&self, pipeline: PipelineKey, passed: bool) -> Result<()> {
        match self.base.value::<Probed>(pipeline).await? {
            Some(last) if last.objection.is_none() != passed => {
                self.base.commit(Commit::of([Probed::delete(pipeline, Expect::Any)])).await
            }
            _ => Ok(()),
        }
    }
}
