//! `withdraw_missing`: the ids that a complete read no longer had.
//!
//! Whatever a source says, new or again, gets a place in that payload. So the missing are those with no place in the read.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::engine::access::Caller;
use crate::engine::base::{DocumentType, LARGEST_PAGE, LARGEST_READ_BYTES};
use crate::engine::catalog::PipelineRevision;
use crate::engine::intake::IntakeService;
use crate::model::{
    Arrival, Category, Cause, Digest, Doubt, Fault, Origin, PayloadId, Receipt, Record, RecordFilter, RecordId, State,
    Timestamp, Withdrawal,
};
use crate::rules::is_alias;
use crate::store::{Commit, Expect, RecordQuery};
use crate::{Error, Result};

/// More than so many, and more than this part of all, are more likely a fault of the source than deletions.
const FEW: u64 = 10;
const ONE_IN: u64 = 5;

/// A read that lacked too many ids. It stands until an operator confirms it, or another complete read ends.
#[derive(Serialize, Deserialize)]
pub(crate) struct Vanished {
    /// The first payload of the read.
    read_from: PayloadId,
    pub(crate) count: u64,
    of: u64,
    since: Timestamp,
}

impl DocumentType for Vanished {
    const KIND: &str = "vanished";
}

impl Vanished {
    pub(crate) fn fault(&self, slug: &str) -> Fault {
        let Self { count, of, .. } = self;
        let reason = format!(
            "a complete read lacked {count} of {of} ids, so none was withdrawn; put the source right, or if they are \
             really gone, confirm that with `connector withdraw {slug} --missing {count}`"
        );
        Fault::new(Category::Configuration, reason, self.since)
    }
}

struct Missing {
    withdrawals: Vec<Arrival>,
    /// The ids that stood before the read.
    of: u64,
}

impl IntakeService {
    /// Withdraws what the read that began with this payload lacked, unless that is too much. `fenced` guards each commit.
    pub(super) async fn withdraw_missing(
        &self,
        pipeline: &PipelineRevision,
        read_from: PayloadId,
        origin: Origin,
        fenced: Commit,
    ) -> Result<Vec<Receipt>> {
        let Missing { withdrawals, of } = self.missing(pipeline, read_from).await?;
        let count = withdrawals.len() as u64;
        if count <= FEW || count * ONE_IN <= of {
            return self.store_missing(pipeline, read_from, withdrawals, origin, fenced).await;
        }
        let since = self.base.value::<Vanished>(pipeline.key).await?.map_or(self.base.now(), |before| before.since);
        let write = Vanished { read_from, count, of, since }.write(pipeline.key, Expect::Any);
        self.base.commit(fenced.with_documents([write])).await.map(|()| Vec::new())
    }

    /// The ids that [`Self::confirm_missing`] would withdraw. The view is audited.
    pub(crate) async fn missing_ids(&self, caller: &Caller, slug: &str) -> Result<Vec<String>> {
        let pipeline = self.catalog.find(caller, slug).await?;
        let Some(Vanished { read_from, .. }) = self.vanished(&pipeline).await? else { return Ok(Vec::new()) };
        self.catalog.audit_view(caller, &pipeline, "the missing ids").await?;
        Ok(self.missing(&pipeline, read_from).await?.withdrawals.into_iter().filter_map(|it| it.external_id).collect())
    }

    pub(crate) async fn vanished(&self, pipeline: &PipelineRevision) -> Result<Option<Vanished>> {
        let matters = pipeline.spec.withdraw_missing && !pipeline.stored.retired;
        if matters { self.base.value(pipeline.key).await } else { Ok(None) }
    }

    pub(crate) async fn confirm_missing(&self, caller: &Caller, slug: &str, expected: u64) -> Result<u64> {
        let pipeline = self.catalog.find(caller, slug).await?;
        pipeline.require_enabled()?;
        let Some(Vanished { read_from, .. }) = self.vanished(&pipeline).await? else { return Ok(0) };
        let withdrawals = self.missing(&pipeline, read_from).await?.withdrawals;
        if withdrawals.len() as u64 > expected {
            let count = withdrawals.len();
            let message =
                format!("{count} ids are missing, not {expected}, so none was withdrawn; confirm that number");
            return Err(Error::conflict(message));
        }
        let now = self.base.now();
        let entry = pipeline.audit(caller, now, "withdraw", format!("{} missing ids", withdrawals.len()));
        self.base.commit(Commit::default().with_entry(entry)).await?;
        let origin = pipeline.origin("missing", now);
        let receipts = self.store_missing(&pipeline, read_from, withdrawals, origin, Commit::default()).await?;
        Ok(receipts.iter().map(|receipt| receipt.records).sum())
    }

    async fn store_missing(
        &self,
        pipeline: &PipelineRevision,
        read_from: PayloadId,
        withdrawals: Vec<Arrival>,
        origin: Origin,
        fenced: Commit,
    ) -> Result<Vec<Receipt>> {
        let mut receipts = Vec::new();
        for some in withdrawals.chunks(LARGEST_PAGE) {
            let mut intake = self.withdrawals(pipeline, origin.clone(), some.to_vec());
            (intake.policy.unless_said_since, intake.policy.reread) = (Some(read_from), true);
            receipts.extend(self.commit_and_count(fenced.clone(), vec![intake.into()]).await?);
        }
        self.base.commit(fenced.with_documents([Vanished::delete(pipeline.key, Expect::Any)])).await?;
        Ok(receipts)
    }

    async fn missing(&self, pipeline: &PipelineRevision, read_from: PayloadId) -> Result<Missing> {
        let all = RecordQuery::new(RecordFilter::all().pipeline(pipeline.key), LARGEST_PAGE).newest_first();
        let name_of = |record: &Record| record.external_id.as_ref().map(|id| Digest::of(id).short());
        let is_nameless = |record: &Record| record.reject.is_some() && record.source_id().is_none();
        let mut seen = HashSet::new();
        let mut doubt = None;
        let see = |record: Record| {
            if is_nameless(&record) && !record.state.is_settled() {
                doubt = Some(Doubt::UnreadItem);
            }
            seen.extend(name_of(&record));
        };
        self.base.each_record(RecordQuery { said_since: Some(read_from), ..all.clone() }, see).await?;

        let (mut judged, mut lacked, mut of) = (HashSet::new(), Vec::new(), 0);
        let stood_before = |record: &Record| u64::from(record.follows || record.payload < read_from);
        let judge = |record: Record| {
            let stands = record.state != State::Superseded && !is_nameless(&record);
            let Some(name) = name_of(&record).filter(|name| stands && judged.insert(*name)) else { return };
            if !record.takes_back() && !record.external_id.as_deref().is_some_and(is_alias) {
                of += stood_before(&record);
                lacked.extend((!seen.contains(&name)).then_some(record));
            }
        };
        self.base.each_record(all, judge).await?;

        let out_of_reach = self.out_of_reach(pipeline, &lacked).await?;
        let mut withdrawals = Vec::new();
        for record in lacked.into_iter().rev() {
            let doubt = out_of_reach.contains(&record.id).then_some(Doubt::OutOfReach).or(doubt.clone());
            let withdrawal = Withdrawal { cause: Cause::Missing, doubt };
            if record.traits.withdrawal.as_deref() == Some(&withdrawal) {
                of -= stood_before(&record);
            } else if let Some(id) = record.external_id {
                withdrawals.push(Arrival { version: record.version, ..Arrival::withdrawal(id, withdrawal) });
            }
        }
        Ok(Missing { withdrawals, of })
    }

    /// Those that may lie before the cursor's `start`, where no read goes.
    async fn out_of_reach(&self, pipeline: &PipelineRevision, records: &[Record]) -> Result<HashSet<RecordId>> {
        let reader = &self.catalog.runnable(pipeline).await?.reader;
        let mut found = HashSet::new();
        for some in records.chunks(LARGEST_PAGE).filter(|_| reader.has_start()) {
            let ids = some.iter().map(|record| record.id).collect();
            let filter = RecordFilter { ids, ..RecordFilter::all().pipeline(pipeline.key) };
            let query = RecordQuery::new(filter, some.len()).with_content(LARGEST_READ_BYTES);
            self.base.each_record(query, |it| found.extend((!reader.reaches(&it)).then_some(it.id))).await?;
        }
        Ok(found)
    }
}
