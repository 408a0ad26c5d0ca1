//! What came in and what went out.

use std::collections::BTreeMap;
use std::time::Duration;

use connector_core::engine::AccessRole::{Operator, Viewer};
use connector_core::engine::{CallRecord, FetchRun, Logged, RefusedRequest, ReportScope};
use connector_core::model::{Activity, Digest, Origin, Payload, Timestamp};
use connector_core::schemars::{self, JsonSchema};
use connector_core::{Receipt, Result};
use serde::{Deserialize, Serialize};

use super::call::{Call, Data, Page};
use super::table::Table;
use crate::admin::reply::Download;

pub(super) fn add_to(table: &mut Table) {
    table.tag = "History";
    table.add("GET /api/activity", Viewer, "By slug, what each pipeline did in each hour", list_activity);
    table.add("GET /api/runs", Viewer, "Fetch runs, newest first", list_runs);
    table.add("GET /api/calls", Viewer, "Calls to receivers, newest first", list_calls);
    table.add("GET /api/refused", Viewer, "Refused webhook requests, newest first", list_refused_requests);
    table.add("GET /api/pipelines/{slug}/runs/{run}", Viewer, "One fetch run", show_run);
    table.add("GET /api/pipelines/{slug}/payloads", Viewer, "Its payloads, newest first", list_payloads);
    table.add("GET /api/pipelines/{slug}/report", Operator, "What became of all that it received", download_report);
    table.add("GET /api/payloads/{payload}", Viewer, "One payload, without its body", show_payload);
    table.add(
        "GET /api/payloads/{payload}/body",
        Operator,
        "Its bytes as they came; the view is audited",
        download_payload,
    );
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OfPipeline {
    /// The slug of one pipeline. By default, all.
    pub(super) pipeline: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Since {
    /// By default, a day ago.
    since: Option<Timestamp>,
}

async fn list_activity(call: Call<Since>) -> Result<Data<BTreeMap<String, Vec<Activity>>>> {
    let since = call.query.since.unwrap_or(call.connector().now() - Duration::from_secs(86_400));
    call.connector().activity(since).await.map(Data)
}

async fn list_runs(call: Call<OfPipeline>) -> Result<Page<Logged<FetchRun>>> {
    let slug = call.query.pipeline.as_deref();
    let paging = &call.paging;
    Ok(paging.log(call.connector().runs(slug, paging.key()?, paging.limit).await?))
}

async fn show_run(call: Call) -> Result<Data<Logged<FetchRun>>> {
    call.connector().run(call.slug(), call.path.get("run")).await.map(Data)
}

async fn list_calls(call: Call<OfPipeline>) -> Result<Page<Logged<CallRecord>>> {
    let slug = call.query.pipeline.as_deref();
    let paging = &call.paging;
    Ok(paging.log(call.connector().calls(slug, paging.key()?, paging.limit).await?))
}

async fn list_refused_requests(call: Call<OfPipeline>) -> Result<Page<Logged<RefusedRequest>>> {
    let slug = call.query.pipeline.as_deref();
    let paging = &call.paging;
    Ok(paging.log(call.connector().refused_requests(slug, paging.key()?, paging.limit).await?))
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Payload")]
struct Listed {
    #[serde(flatten)]
    receipt: Receipt,
    origin: Origin,
    received_at: Timestamp,
    /// The SHA-256 digest of the body.
    digest: Digest,
    /// The length of the body.
    size: u64,
}

impl From<Payload> for Listed {
    fn from(Payload { receipt, origin, received_at, digest, size, .. }: Payload) -> Self {
        Self { receipt, origin, received_at, digest, size }
    }
}

async fn list_payloads(call: Call) -> Result<Page<Listed>> {
    let payloads = call.connector().payloads(call.slug(), call.paging.key()?, call.paging.limit).await?;
    Ok(call.paging.page(payloads.into_iter().map(Listed::from).collect(), |payload| payload.receipt.payload_id))
}

async fn show_payload(call: Call) -> Result<Data<Listed>> {
    Ok(Data(call.connector().payload(call.path.parse("payload")?).await?.1.into()))
}

async fn download_payload(call: Call) -> Result<Download> {
    Download::payload(call.connector(), call.path.parse("payload")?).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reporting {
    /// Only the payloads of this fetch run.
    run: Option<String>,
    /// Received at or after this moment or date.
    since: Option<Timestamp>,
    /// Received before this moment or date.
    until: Option<Timestamp>,
    /// Write it for a spreadsheet, not as JSON.
    #[serde(default)]
    csv: bool,
}

async fn download_report(call: Call<Reporting>) -> Result<Download> {
    let mut scope = ReportScope::default();
    (scope.run, scope.since, scope.until) = (call.query.run.clone(), call.query.since, call.query.until);
    Download::report(call.connector(), call.slug(), &scope, call.query.csv).await
}
