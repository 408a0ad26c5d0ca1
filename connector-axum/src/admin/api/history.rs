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

pub(super) fn add_to(api: &mut Table) {
    api.tag = "History";
    api.add("GET /activity", Viewer, "By slug, what each pipeline did in each hour", list_activity);
    api.add("GET /runs", Viewer, "Fetch runs, newest first", list_runs);
    api.add("GET /calls", Viewer, "Calls to receivers, newest first", list_calls);
    api.add("GET /refused", Viewer, "Refused webhook requests, newest first", list_refused_requests);
    api.add("GET /pipelines/{slug}/runs/{run}", Viewer, "One fetch run", show_run);
    api.add("GET /pipelines/{slug}/payloads", Viewer, "Its payloads, newest first", list_payloads);
    api.add("GET /pipelines/{slug}/report", Operator, "What became of all that it received", download_report);
    api.add("GET /payloads/{payload}", Viewer, "One payload, without its body", show_payload);
    api.add("GET /payloads/{payload}/body", Operator, "Its bytes as they came; the view is audited", download_payload);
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
    let since = call.query.since.unwrap_or(call.connector.now() - Duration::from_secs(86_400));
    call.connector.activity(since).await.map(Data)
}

async fn list_runs(call: Call<OfPipeline>) -> Result<Page<Logged<FetchRun>>> {
    let Call { connector, query, paging, .. } = call;
    Ok(paging.log(connector.runs(query.pipeline.as_deref(), paging.key()?, paging.limit).await?))
}

async fn show_run(call: Call) -> Result<Data<Logged<FetchRun>>> {
    call.connector.run(call.slug(), call.path.get("run")).await.map(Data)
}

async fn list_calls(call: Call<OfPipeline>) -> Result<Page<Logged<CallRecord>>> {
    let Call { connector, query, paging, .. } = call;
    Ok(paging.log(connector.calls(query.pipeline.as_deref(), paging.key()?, paging.limit).await?))
}

async fn list_refused_requests(call: Call<OfPipeline>) -> Result<Page<Logged<RefusedRequest>>> {
    let Call { connector, query, paging, .. } = call;
    Ok(paging.log(connector.refused_requests(query.pipeline.as_deref(), paging.key()?, paging.limit).await?))
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Payload")]
struct PayloadInfo {
    #[serde(flatten)]
    receipt: Receipt,
    origin: Origin,
    received_at: Timestamp,
    /// The SHA-256 digest of the body.
    digest: Digest,
    /// The length of the body.
    size: u64,
}

impl From<Payload> for PayloadInfo {
    fn from(Payload { receipt, origin, received_at, digest, size, .. }: Payload) -> Self {
        Self { receipt, origin, received_at, digest, size }
    }
}

async fn list_payloads(call: Call) -> Result<Page<PayloadInfo>> {
    let payloads = call.connector.payloads(call.slug(), call.paging.key()?, call.paging.limit).await?;
    Ok(call.paging.page(payloads.into_iter().map(PayloadInfo::from).collect(), |payload| payload.receipt.payload_id))
}

async fn show_payload(call: Call) -> Result<Data<PayloadInfo>> {
    Ok(Data(call.connector.payload(call.path.parse("payload")?).await?.1.into()))
}

async fn download_payload(call: Call) -> Result<Download> {
    Download::payload(&call.connector, call.path.parse("payload")?).await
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
    Download::report(&call.connector, call.slug(), &scope, call.query.csv).await
}
