//! Looking up records and payloads.

use std::sync::Arc;

use super::AdminService;
use crate::engine::base::{LARGEST_PAGE, LARGEST_READ_BYTES, Logged};
use crate::engine::catalog::PipelineRevision;
use crate::engine::intake::FetchRun;
use crate::model::{Payload, PayloadId, Record, RecordFilter, RecordId, Tally};
use crate::store::{Order, PayloadQuery, RecordQuery};
use crate::{Error, Result};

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
    Error::not_found(format!("there is no `{id}`; check the id"))
}

impl AdminService<'_> {
    pub(crate) async fn runs(
        &self,
        slug: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Logged<FetchRun>>> {
        let mut runs = self.catalog.log_page(self.caller, slug, before, limit).await?;
        for run in &mut runs {
            self.intake.name_withdrawn(&mut run.what).await?;
        }
        Ok(runs)
    }

    pub(crate) async fn run(&self, slug: &str, id: &str) -> Result<Logged<FetchRun>> {
        let found = self.catalog.log_about(self.find(slug).await?.key, id.to_owned()).await?.pop();
        let unknown = || format!("`{slug}` has no record of that run; it may not have ended, or be past retention");
        let mut run = found.ok_or_else(|| Error::not_found(unknown()))?;
        self.intake.name_withdrawn(&mut run.what).await?;
        Ok(run)
    }

    pub(crate) async fn records(&self, slug: &str, filter: &RecordFilter, paging: Paging) -> Result<Vec<Record>> {
        self.caller.may_use(filter)?;
        let query =
            RecordQuery::new(filter.clone().pipeline(self.find(slug).await?.key), paging.limit.min(LARGEST_PAGE));
        self.base.store.records(&RecordQuery { order: paging.order, after: paging.after, ..query }).await
    }

    pub(crate) async fn tally(&self, slug: &str, filter: &RecordFilter) -> Result<Vec<Tally>> {
        self.caller.may_use(filter)?;
        self.base.store.tally(&filter.clone().pipeline(self.find(slug).await?.key)).await
    }

    pub(crate) async fn payloads(&self, slug: &str, before: Option<PayloadId>, limit: usize) -> Result<Vec<Payload>> {
        let query = PayloadQuery::new(self.find(slug).await?.key, limit.min(LARGEST_PAGE));
        self.base.store.payloads(&PayloadQuery { order: Order::NewestFirst, after: before, ..query }).await
    }

    pub(crate) async fn payload(&self, id: PayloadId) -> Result<(String, Payload)> {
        let (pipeline, payload) = self.one_payload(id, |_| {}).await?;
        Ok((pipeline.spec.slug.clone(), payload))
    }

    pub(crate) async fn payload_with_body(&self, id: PayloadId) -> Result<Payload> {
        let (pipeline, payload) = self.one_payload(id, |query| query.with_body = true).await?;
        self.catalog.audit_view(self.caller, &pipeline, &id.to_string()).await?;
        Ok(payload)
    }

    /// `also` asks for what is not read by default.
    pub(super) async fn one_payload(
        &self,
        id: PayloadId,
        also: fn(&mut PayloadQuery),
    ) -> Result<(Arc<PipelineRevision>, Payload)> {
        let pipeline = self.catalog.owner(self.caller, id.pipeline()).await?.ok_or_else(|| unknown(id))?;
        let mut query = PayloadQuery { ids: vec![id], ..PayloadQuery::new(pipeline.key, 1) };
        also(&mut query);
        Ok((pipeline, self.base.store.payloads(&query).await?.pop().ok_or_else(|| unknown(id))?))
    }

    pub(super) async fn one_record(&self, id: RecordId, with_content: bool) -> Result<(Arc<PipelineRevision>, Record)> {
        let pipeline = self.catalog.owner(self.caller, id.pipeline()).await?.ok_or_else(|| unknown(id))?;
        let query = RecordQuery::new(RecordFilter::all().pipeline(pipeline.key).id(id), 1);
        let query = RecordQuery { content_bytes: with_content.then_some(LARGEST_READ_BYTES), ..query };
        Ok((pipeline, self.base.store.records(&query).await?.pop().ok_or_else(|| unknown(id))?))
    }
}
