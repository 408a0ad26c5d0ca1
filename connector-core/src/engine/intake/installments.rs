//! Storing a large payload in several commits, while the rest of it is being read.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

use tokio::sync::mpsc;

use super::unread::Unread;
use super::{Incoming, IntakeService};
use crate::model::Receipt;
use crate::reader::Reading;
use crate::store::{Commit, Installment, Intake, Lease, LeaseKind};
use crate::trees::in_turns;
use crate::{Error, Result};

impl IntakeService {
    /// Stores the arrivals of the large payloads ahead, and then makes the commit, which makes them count.
    pub(super) async fn write_large(&self, mut commit: Commit, payloads: Vec<Incoming>) -> Result<Vec<Receipt>> {
        let mut guards = BTreeMap::new();
        let written = async {
            // For all of its pipelines and in one order, so that two such commits never wait for each other.
            for pipeline in BTreeSet::from_iter(payloads.iter().map(|payload| payload.intake.pipeline)) {
                guards.insert(pipeline, self.base.hold_when_free(pipeline, LeaseKind::Intake).await?);
            }
            for Incoming { mut intake, unread, .. } in payloads {
                if let Some(unread) = unread {
                    let lease = guards[&intake.pipeline].lease;
                    self.store_ahead(&intake, unread, lease).await?;
                    intake.installment = Some(Installment { lease, is_first: false, is_last: true });
                }
                commit.intakes.push(intake);
            }
            self.base.write(&commit).await
        };
        let written = written.await;
        for guard in guards.into_values() {
            guard.release().await;
        }
        written
    }

    async fn store_ahead(&self, whole: &Intake, unread: Unread, lease: Lease) -> Result<()> {
        let (sender, mut installments) = mpsc::channel(1);
        let reading = tokio::task::spawn_blocking(move || in_turns(|| unread.read_into(&sender)));
        let mut is_first = true;
        while let Some(Reading { arrivals, parents, .. }) = installments.recv().await {
            let installment = Some(Installment { lease, is_first: take(&mut is_first), is_last: false });
            let intakes = vec![Intake { arrivals, parents, installment, ..whole.clone() }];
            let receipts = self.base.write(&Commit { intakes, ..Commit::default() }).await?;
            if receipts.iter().any(|receipt| receipt.repeat) {
                return Ok(());
            }
        }
        // A splitter that is not pure may fail where it did not in the survey.
        let failed = || Error::internal("the body could not be read a second time; nothing was stored");
        reading.await.ok().and_then(Result::ok).ok_or_else(failed)
    }
}
