//! Holding a mapping against the records that have come lately.

use super::AdminService;
use crate::Result;
use crate::engine::catalog::{PipelineRevision, Runnable, Transformer};
use crate::mapper::Drift;
use crate::model::{AsOf, Cause, Record, RecordFilter, RecordId, Withdrawal};
use crate::store::{Order, RecordQuery};
use crate::task::{compute, lock};

/// The most records that count as recent, and as what the source had before.
const SAMPLE: usize = 200;
const SAMPLE_BYTES: usize = 8 << 20;

/// Of the first records ever seen, how many show what the source has always had.
pub(super) fn first_half(records: usize) -> usize {
    records.div_ceil(2)
}

impl AdminService<'_> {
    /// The drift of the saved mapping, which is worked out again only once records have come or changed.
    pub(super) async fn drift_at(&self, pipeline: &PipelineRevision, parts: &Runnable, moment: AsOf) -> Result<Drift> {
        if let Some((_, drift)) = lock(&parts.drift).as_ref().filter(|(then, _)| *then == moment) {
            return Ok(drift.clone());
        }
        let drift = self.drift(pipeline, &parts.transformer).await?;
        *lock(&parts.drift) = Some((moment, drift.clone()));
        Ok(drift)
    }

    /// A field is new if the records from before the saved mapping lack it, since its author had those to look at.
    pub(crate) async fn drift(&self, pipeline: &PipelineRevision, transformer: &Transformer) -> Result<Drift> {
        let Some(mut watch) = transformer.watch() else { return Ok(Drift::default()) };
        let _sampling = self.base.memory.sampling.lock().await;
        let recent = self.sample(pipeline, Order::NewestFirst, None).await?;
        let first_mapped = RecordId::new(pipeline.key, pipeline.stored.mapped_after + 1);
        let mut earlier = self.sample(pipeline, Order::NewestFirst, Some(first_mapped)).await?;
        if earlier.is_empty() {
            earlier = self.sample(pipeline, Order::OldestFirst, None).await?;
            // Retention may have wiped those.
            if earlier.is_empty() {
                earlier.extend(recent.iter().rev().cloned());
            }
            earlier.truncate(first_half(earlier.iter().take_while(|it| it.payload == earlier[0].payload).count()));
        }
        compute(usize::MAX, move || {
            let content = |record: &Record| record.content().cloned().unwrap_or_default();
            earlier.iter().for_each(|record| watch.know(&content(record), &record.traits));
            recent.iter().for_each(|record| watch.see(&content(record), &record.traits));
            let drift = watch.drift();
            let oldest = recent.last().filter(|_| !drift.unmatched.is_empty());
            Drift { sampled: oldest.map(|oldest| (oldest.received_at, recent.len() as u64)), ..drift }
        })
        .await
    }

    async fn sample(&self, pipeline: &PipelineRevision, order: Order, after: Option<RecordId>) -> Result<Vec<Record>> {
        let filter = RecordFilter::all().pipeline(pipeline.key);
        let query = RecordQuery { order, after, ..RecordQuery::new(filter, SAMPLE).with_content(SAMPLE_BYTES) };
        let mut records = self.base.store.records(&query).await?;
        records.retain(|record| record.reject.is_none() && record.replay_of.is_none() && record.content().is_some());
        // Who is deleted may have no fields left.
        let has_fields = |it: &Withdrawal| it.cause == Cause::Unwanted || it.is_by_filter() && !it.is_sure();
        records.retain(|record| record.traits.withdrawal.as_deref().is_none_or(has_fields));
        Ok(records)
    }
}
