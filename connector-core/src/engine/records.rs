//! Looking up records and payloads.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::Connector;
use super::catalog::Entry;
use super::logs::LARGEST_PAGE;
use crate::model::{AsOf, Counts, Payload, PayloadId, PipelineKey, Record, RecordFilter, RecordId, Tally};
use crate::store::{Order, PayloadQuery, RecordQuery};
use crate::{Error, ErrorKind, Result};

/// About the most content that one read holds.
pub(super) const LARGEST_READ_BYTES: usize = 16 << 20;

/// Which page of a list of records. By default, the first hundred that were received.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Paging {
    /// The last record of the page before.
    pub after: Option<RecordId>,
    /// The most records to return, up to 1000.
    pub limit: usize,
    /// The order.
    pub order: Order,
}

impl Default for Paging {
    fn default() -> Self {
        Self::oldest(100)
    }
}

impl Paging {
    /// This many, in the order received.
    pub const fn oldest(limit: usize) -> Self {
        Self { after: None, limit, order: Order::OldestFirst }
    }

    /// This many, from the latest back.
    pub const fn newest(limit: usize) -> Self {
        Self { order: Order::NewestFirst, ..Self::oldest(limit) }
    }

    /// Goes on after this record.
    #[must_use]
    pub const fn after(mut self, record: Option<RecordId>) -> Self {
        self.after = record;
        self
    }
}

fn unknown(id: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::NotFound, format!("there is no `{id}`; check the id"))
}

impl Connector {
    /// One page of a pipeline's records, without their content.
    pub async fn records(&self, slug: &str, filter: &RecordFilter, paging: Paging) -> Result<Vec<Record>> {
        let query =
            RecordQuery::new(filter.clone().pipeline(self.entry(slug).await?.key), paging.limit.min(LARGEST_PAGE));
        self.store().records(&RecordQuery { order: paging.order, after: paging.after, ..query }).await
    }

    /// How many of a pipeline's records match, by state and cause, the largest group first.
    pub async fn tally(&self, slug: &str, filter: &RecordFilter) -> Result<Vec<Tally>> {
        self.store().tally(&filter.clone().pipeline(self.entry(slug).await?.key)).await
    }

    /// The pipeline's present moment. Count and act with it in the [filter](RecordFilter::as_of), and the act reaches
    /// no record that the count did not.
    pub async fn as_of(&self, slug: &str) -> Result<AsOf> {
        self.moment_of(self.entry(slug).await?.key).await
    }

    pub(super) async fn moment_of(&self, pipeline: PipelineKey) -> Result<AsOf> {
        Ok(self.store().counts(&[pipeline]).await?.first().map(Counts::as_of).unwrap_or_default())
    }

    /// The records with this record id, payload id, external id or correlation id, in any pipeline that this handle
    /// sees, without their content. Each comes with its pipeline's slug. Past `limit`, the older ones are left out.
    pub async fn search(&self, id: &str, limit: usize) -> Result<Vec<(String, Record)>> {
        let slugs: HashMap<_, _> = self.entries().await?.iter().map(|it| (it.key, it.spec.slug.clone())).collect();
        let (id, limit) = (id.trim(), limit.min(LARGEST_PAGE));
        if slugs.is_empty() || id.is_empty() {
            return Ok(Vec::new());
        }
        let visible = RecordFilter { pipelines: slugs.keys().copied().collect(), ..RecordFilter::all() };
        let filters = [
            id.parse().ok().map(|id| visible.clone().id(id)),
            id.parse().ok().map(|id| RecordFilter { payload: Some(id), ..visible.clone() }),
            Some(visible.clone().external_id(id)),
            Some(RecordFilter { correlation_id: Some(id.to_owned()), ..visible }),
        ];
        let mut found = Vec::new();
        for filter in filters.into_iter().flatten() {
            let query = RecordQuery { order: Order::NewestFirst, ..RecordQuery::new(filter, limit) };
            found.extend(self.store().records(&query).await?);
        }
        found.sort_unstable_by_key(|record| (record.received_at, record.id));
        found.dedup_by_key(|record| record.id);
        let newest = found.split_off(found.len().saturating_sub(limit));
        Ok(newest.into_iter().filter_map(|it| Some((slugs.get(&it.id.pipeline())?.clone(), it))).collect())
    }

    /// One page of a pipeline's payloads, newest first, without their bodies.
    pub async fn payloads(&self, slug: &str, before: Option<PayloadId>, limit: usize) -> Result<Vec<Payload>> {
        let query = PayloadQuery::new(self.entry(slug).await?.key, limit.min(LARGEST_PAGE));
        self.store().payloads(&PayloadQuery { order: Order::NewestFirst, after: before, ..query }).await
    }

    /// One payload without its body, and its pipeline's slug.
    pub async fn payload(&self, id: PayloadId) -> Result<(String, Payload)> {
        let (entry, payload) = self.one_payload(id, false).await?;
        Ok((entry.spec.slug.clone(), payload))
    }

    /// One payload with its body as it came, unless that was wiped. The view is audited.
    pub async fn payload_with_body(&self, id: PayloadId) -> Result<Payload> {
        let (entry, payload) = self.one_payload(id, true).await?;
        self.audit_view(&entry, id.to_string()).await?;
        Ok(payload)
    }

    async fn one_payload(&self, id: PayloadId, with_body: bool) -> Result<(Arc<Entry>, Payload)> {
        let entry = self.owner(id.pipeline()).await?.ok_or_else(|| unknown(id))?;
        Ok((entry, self.stored_payload(id, with_body).await?.ok_or_else(|| unknown(id))?))
    }

    /// Whichever tenant's it is.
    pub(super) async fn stored_payload(&self, id: PayloadId, with_body: bool) -> Result<Option<Payload>> {
        let query = PayloadQuery { ids: vec![id], with_body, ..PayloadQuery::new(id.pipeline(), 1) };
        Ok(self.store().payloads(&query).await?.pop())
    }

    pub(super) async fn one_record(&self, id: RecordId, with_content: bool) -> Result<(Arc<Entry>, Record)> {
        let entry = self.owner(id.pipeline()).await?.ok_or_else(|| unknown(id))?;
        let query = RecordQuery::new(RecordFilter::all().pipeline(entry.key).id(id), 1);
        let query = RecordQuery { content_bytes: with_content.then_some(LARGEST_READ_BYTES), ..query };
        Ok((entry, self.store().records(&query).await?.pop().ok_or_else(|| unknown(id))?))
    }

    /// The payloads that these records came from, without their bodies.
    pub(super) async fn payloads_of(
        &self,
        pipeline: PipelineKey,
        records: &[Record],
    ) -> Result<HashMap<PayloadId, Payload>> {
        let ids = Vec::from_iter(records.iter().map(|record| record.payload).collect::<BTreeSet<_>>());
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let query = PayloadQuery::new(pipeline, ids.len());
        let payloads = self.store().payloads(&PayloadQuery { ids, ..query }).await?;
        Ok(payloads.into_iter().map(|payload| (payload.receipt.payload_id, payload)).collect())
    }
}
