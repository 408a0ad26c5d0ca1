//! Trying the receiver with no record.

use serde::{Deserialize, Serialize};

use super::Sender;
use crate::Result;
use crate::engine::Connector;
use crate::engine::documents::Kept;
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

impl Kept for Probed {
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
            FailureKind::Reject => Failure::blocked(failure.reason),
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
        let found = self.connector.document::<Probed>(self.entry.key).await?;
        Ok(found.map(|found| found.value).filter(|last| last.target == self.parts.target))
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
            self.commit(Commit { documents: vec![probed.write(self.entry.key, Expect::Any)], ..Commit::default() })
                .await?;
        }
        Ok(Some(probe.outcome))
    }
}

impl Connector {
    /// Has delivery probe again if an operator's check has found otherwise than it did.
    pub(in crate::engine) async fn note_check(&self, pipeline: PipelineKey, passed: bool) -> Result<()> {
        match self.document::<Probed>(pipeline).await? {
            Some(last) if last.value.objection.is_none() != passed => {
                self.write_documents(vec![Probed::delete(pipeline, Expect::Any)]).await
            }
            _ => Ok(()),
        }
    }
}
