//! How pipelines and records stand, and what happened to them.

use std::collections::BTreeMap;

use super::Connector;
use crate::Result;
use crate::engine::access::AccessRole::{Operator, Viewer};
use crate::engine::admin::{Content, Paging, Report, ReportFormat, ReportScope, Status, Trace};
use crate::engine::base::Logged;
use crate::engine::delivery::CallRecord;
use crate::engine::intake::{FetchRun, RefusedRequest};
use crate::model::{Activity, AsOf, Payload, PayloadId, Record, RecordFilter, RecordId, Tally, Timestamp};

impl Connector {
    /// How one pipeline stands.
    pub async fn status(&self, slug: &str) -> Result<Status> {
        self.visible(self.admin(Viewer)?.status(slug).await)
    }

    /// How each pipeline that this handle sees stands, in the order of their slugs.
    pub async fn statuses(&self) -> Result<Vec<Status>> {
        self.visible(self.admin(Viewer)?.statuses().await)
    }

    /// By slug, the hours since this moment in which a pipeline did anything, oldest first.
    pub async fn activity(&self, since: Timestamp) -> Result<BTreeMap<String, Vec<Activity>>> {
        self.admin(Viewer)?.activity(since).await
    }

    /// Sets the gauges of each pipeline's backlog, ages, fault and quiet source, through the `metrics` facade.
    ///
    /// They are read from the store, so every process reports the same. Call this before each scrape.
    pub async fn publish_metrics(&self) -> Result<()> {
        self.admin(Viewer)?.publish_metrics().await
    }

    /// One page of a pipeline's records, without their content.
    pub async fn records(&self, slug: &str, filter: &RecordFilter, paging: Paging) -> Result<Vec<Record>> {
        self.visible(self.admin(Viewer)?.records(slug, filter, paging).await)
    }

    /// How many of a pipeline's records match, by state and cause, the largest group first.
    pub async fn tally(&self, slug: &str, filter: &RecordFilter) -> Result<Vec<Tally>> {
        self.visible(self.admin(Viewer)?.tally(slug, filter).await)
    }

    /// The pipeline's present moment. Count and act with it in the [filter](RecordFilter::as_of), and the act reaches
    /// no record that the count did not.
    pub async fn as_of(&self, slug: &str) -> Result<AsOf> {
        self.base.moment_of(self.find(slug).await?.key).await
    }

    /// The records with this record id, payload id, external id or correlation id, in any pipeline that this handle
    /// sees, without their content. Each comes with its pipeline's slug. Past `limit`, the older ones are left out.
    pub async fn search(&self, id: &str, limit: usize) -> Result<Vec<(String, Record)>> {
        self.visible(self.admin(Viewer)?.search(id, limit).await)
    }

    /// One record's story. [`search`](Self::search) finds a record by its other ids.
    pub async fn trace(&self, id: RecordId) -> Result<Trace> {
        self.visible(self.admin(Viewer)?.trace(id).await)
    }

    /// What a record holds. The view is audited.
    pub async fn content(&self, id: RecordId) -> Result<Content> {
        self.admin(Operator)?.content(id).await
    }

    /// One page of a pipeline's payloads, newest first, without their bodies.
    pub async fn payloads(&self, slug: &str, before: Option<PayloadId>, limit: usize) -> Result<Vec<Payload>> {
        self.visible(self.admin(Viewer)?.payloads(slug, before, limit).await)
    }

    /// One payload without its body, and its pipeline's slug.
    pub async fn payload(&self, id: PayloadId) -> Result<(String, Payload)> {
        self.visible(self.admin(Viewer)?.payload(id).await)
    }

    /// One payload with its body as it came, unless that was wiped. The view is audited.
    pub async fn payload_with_body(&self, id: PayloadId) -> Result<Payload> {
        self.admin(Operator)?.payload_with_body(id).await
    }

    /// A report on what a pipeline received, from each source id to its correlation id. It holds no record content.
    pub async fn report(&self, slug: &str, scope: &ReportScope, format: ReportFormat) -> Result<Report> {
        self.admin(Operator)?.report(slug, scope, format).await
    }

    /// One page of the runs that have ended, newest first: of one pipeline, or of all that this handle sees.
    pub async fn runs(&self, slug: Option<&str>, before: Option<i64>, limit: usize) -> Result<Vec<Logged<FetchRun>>> {
        self.visible(self.admin(Viewer)?.runs(slug, before, limit).await)
    }

    /// One run that has ended, by its id.
    pub async fn run(&self, slug: &str, id: &str) -> Result<Logged<FetchRun>> {
        self.visible(self.admin(Viewer)?.run(slug, id).await)
    }

    /// One page of the calls that were made, newest first: of one pipeline, or of all that this handle sees.
    pub async fn calls(
        &self,
        slug: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Logged<CallRecord>>> {
        let mut calls: Vec<Logged<CallRecord>> = self.catalog.log_page(&self.caller, slug, before, limit).await?;
        // A reply may echo records. It is shown with the record, where the view is audited.
        calls.iter_mut().for_each(|call| call.what.reply = None);
        Ok(calls)
    }

    /// One page of the latest refused requests, newest first: of one pipeline, or of all that this handle sees.
    pub async fn refused_requests(
        &self,
        slug: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Logged<RefusedRequest>>> {
        self.catalog.log_page(&self.caller, slug, before, limit).await
    }
}
