//! The reads of records and payloads that several services make. They are for any tenant.

use std::collections::{BTreeSet, HashMap};

use super::Base;
use super::logs::LARGEST_PAGE;
use crate::Result;
use crate::model::{AsOf, Counts, Payload, PayloadId, PipelineKey, Record, RecordFilter, RecordId, State};
use crate::store::{PayloadQuery, RecordQuery};

/// About the most content that one read holds.
pub(crate) const LARGEST_READ_BYTES: usize = 4 << 20;

impl Base {
    /// Visits all that a query picks, a page at a time.
    pub(crate) async fn each_record(&self, mut query: RecordQuery, mut visit: impl FnMut(Record)) -> Result<()> {
        loop {
            let page = self.store.records(&query).await?;
            // Its content can cut a page short.
            let may_have_more = page.len() == query.limit || query.content_bytes.is_some();
            query.after = page.last().filter(|_| may_have_more).map(|record| record.id);
            page.into_iter().for_each(&mut visit);
            if query.after.is_none() {
                return Ok(());
            }
        }
    }

    /// These records of one pipeline, without their content.
    pub(crate) async fn records_by_id(&self, ids: &[RecordId]) -> Result<Vec<Record>> {
        let mut records = Vec::with_capacity(ids.len());
        for some in ids.chunks(LARGEST_PAGE) {
            let filter = RecordFilter { ids: some.to_vec(), ..RecordFilter::all().pipeline(some[0].pipeline()) };
            records.extend(self.store.records(&RecordQuery::new(filter, some.len())).await?);
        }
        Ok(records)
    }

    /// For each of these external ids that the query finds, at least the first `each` of its records.
    pub(crate) async fn first_of_each(
        &self,
        ids: impl IntoIterator<Item = &String>,
        query: &RecordQuery,
        each: usize,
    ) -> Result<HashMap<String, Vec<Record>>> {
        let mut found = HashMap::<_, Vec<_>>::new();
        let external_ids = Vec::from_iter(ids.into_iter().cloned());
        if !external_ids.is_empty() {
            let filter = RecordFilter { external_ids, ..query.filter.clone() };
            let query = RecordQuery { filter, per_id: Some(each), limit: i32::MAX as usize, ..query.clone() };
            for record in self.store.records(&query).await? {
                found.entry(record.external_id.clone().unwrap_or_default()).or_default().push(record);
            }
        }
        Ok(found)
    }

    /// The newest record of each of these external ids that is in one of these states.
    pub(crate) async fn newest_of_each(
        &self,
        pipeline: PipelineKey,
        ids: impl IntoIterator<Item = &String>,
        states: &[State],
    ) -> Result<HashMap<String, Record>> {
        let filter = RecordFilter { states: states.to_vec(), ..RecordFilter::all().pipeline(pipeline) };
        let found = self.first_of_each(ids, &RecordQuery::new(filter, 0).newest_first(), 1).await?;
        Ok(found.into_iter().filter_map(|(id, records)| Some((id, records.into_iter().next()?))).collect())
    }

    pub(crate) async fn moment_of(&self, pipeline: PipelineKey) -> Result<AsOf> {
        Ok(self.store.counts(&[pipeline]).await?.first().map(Counts::as_of).unwrap_or_default())
    }

    pub(crate) async fn stored_payload(&self, id: PayloadId, with_body: bool) -> Result<Option<Payload>> {
        let query = PayloadQuery { ids: vec![id], with_body, ..PayloadQuery::new(id.pipeline(), 1) };
        Ok(self.store.payloads(&query).await?.pop())
    }

    /// The payloads that these records came from, without their bodies.
    pub(crate) async fn payloads_of(&self, key: PipelineKey, page: &[Record]) -> Result<HashMap<PayloadId, Payload>> {
        let ids = Vec::from_iter(page.iter().map(|record| record.payload).collect::<BTreeSet<_>>());
        if ids.is_empty() {
            return Ok(HashMap::new());
        }
        let query = PayloadQuery::new(key, ids.len());
        let payloads = self.store.payloads(&PayloadQuery { ids, ..query }).await?;
        Ok(payloads.into_iter().map(|payload| (payload.receipt.payload_id, payload)).collect())
    }
}
