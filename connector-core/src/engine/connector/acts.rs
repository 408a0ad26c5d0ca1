//! Records out, and what an operator does to them.

use bytes::Bytes;

use super::Connector;
use crate::Result;
use crate::engine::access::AccessRole::{Admin, Operator};
use crate::engine::admin::{EraseOptions, Erased, ReplayOptions, Replayed, Scrubs};
use crate::engine::delivery::{Decision, DeliveryReport, Release, ReleasePreview, Stop};
use crate::model::{AsOf, RecordFilter, RecordId};

impl Connector {
    /// Sends all that is due in one pipeline, then returns. It needs no worker.
    ///
    /// Runs are spaced by the pipeline's `interval`, which a test clock skips. A paused pipeline sends nothing. A
    /// follower first takes in what is new in the pipeline that it follows, which is therefore best delivered first.
    pub async fn deliver_due(&self, slug: &str) -> Result<DeliveryReport> {
        let pipeline = self.catalog.find(self.caller.require(Operator)?, slug).await?;
        self.intake.drain_outbox().await?;
        self.admin(Operator)?.catch_up(&pipeline).await?;
        // What was released goes, even if the policy then failed.
        let reviewed = self.delivery.review_held(&self.caller, &pipeline, None).await;
        let report = self.delivery.deliver(pipeline, &Stop::default(), false).await?;
        reviewed.map(|_| report)
    }

    /// Sends the records that match again, in the order received, from their stored content and with fresh attempts.
    ///
    /// A filter that names no state picks failed and dead records, or, if it names ids and is forced, any. A settled
    /// record stays as it is, and a new one is made from it, once. Nothing that a withdrawal took back goes again, and
    /// replaying a held withdrawal says that it is no slip. To reach only what was counted, give the filter an
    /// [`as_of`](RecordFilter::as_of).
    pub async fn replay(&self, slug: &str, filter: &RecordFilter, options: ReplayOptions) -> Result<Replayed> {
        self.admin(Operator)?.replay(slug, filter, options).await
    }

    /// Replays one failed, dead or settled record with other content, which is stored beside the original.
    ///
    /// The content is a JSON object with the same id; for a reject, it is the fixed text in its own format. In an
    /// export, the corrected record needs a new decision. The same correction again changes nothing.
    ///
    /// It overrides no other operator: for a record that was discarded, or corrected and delivered, use
    /// [`correct_as_of`](Self::correct_as_of).
    pub async fn correct(&self, id: RecordId, content: impl Into<Bytes>) -> Result<()> {
        self.admin(Operator)?.correct(id, content.into(), None).await
    }

    /// As [`correct`](Self::correct), for somebody who saw the record at the moment that its trace gave.
    ///
    /// It is a [`Conflict`](crate::ErrorKind::Conflict) if the record has been dealt with since.
    pub async fn correct_as_of(&self, id: RecordId, content: impl Into<Bytes>, seen: AsOf) -> Result<()> {
        self.admin(Operator)?.correct(id, content.into(), Some(seen)).await
    }

    /// Gives up the held, waiting, failed and dead records that match, and returns how many they were.
    ///
    /// They stay on the books with the reason, and a replay can still send them.
    pub async fn discard(&self, slug: &str, filter: &RecordFilter, reason: &str) -> Result<u64> {
        self.admin(Operator)?.discard(slug, filter, reason).await
    }

    /// Lets the held records that match leave, and returns how many they were.
    ///
    /// It is refused if one of the decision's redactions matches in none of them.
    pub async fn release(&self, slug: &str, filter: &RecordFilter, decision: &Decision) -> Result<u64> {
        let caller = self.caller.require(Operator)?;
        let pipeline = &*self.find(slug).await?;
        Release { service: &self.delivery, caller, pipeline, decision }.carry_out(filter).await
    }

    /// What [`release`](Self::release) would let leave. It changes nothing, and the view is audited.
    pub async fn preview_release(
        &self,
        slug: &str,
        filter: &RecordFilter,
        decision: &Decision,
    ) -> Result<ReleasePreview> {
        let caller = self.caller.require(Operator)?;
        Release { service: &self.delivery, caller, pipeline: &*self.find(slug).await?, decision }.preview(filter).await
    }

    /// Wipes all that a pipeline holds about one external id, for good, and drops whatever arrives for it later.
    ///
    /// Unsettled records are discarded. The receiver is not told. If the pipeline has never seen the id, this changes
    /// nothing and is [`NotFound`](crate::ErrorKind::NotFound). It reads all that the tenant has stored, to say where
    /// else the id is.
    pub async fn erase(&self, slug: &str, external_id: &str) -> Result<Erased> {
        self.erase_with(slug, external_id, &EraseOptions::default()).await
    }

    /// As [`erase`](Self::erase), with options.
    pub async fn erase_with(&self, slug: &str, external_id: &str, options: &EraseOptions) -> Result<Erased> {
        self.admin(Admin)?.erase_with(slug, external_id, options).await
    }

    /// Applies each pipeline's `retention`, and returns how many rows and files that touched. Push workers do this by themselves.
    pub async fn apply_retention(&self) -> Result<u64> {
        self.admin(Admin)?.retain(&mut Scrubs::default()).await
    }
}
