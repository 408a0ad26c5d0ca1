//! A pipeline's runs, calls and refusals.

use askama::Template;
use axum::response::IntoResponse;
use connector_core::engine::{CallRecord, FetchRun, Logged, RefusedRequest, ReportScope};

use super::pipeline::Heading;
use super::visit::{PageResult, ROWS, Visit};
use super::{health, words};
use crate::admin::reply::Download;

#[derive(Template)]
#[template(path = "pipeline/runs.html")]
struct Runs<'a> {
    visit: &'a Visit,
    pipeline: Heading,
    older: Option<String>,
    runs: Vec<Logged<FetchRun>>,
}

pub(super) async fn runs(visit: Visit) -> PageResult {
    let runs = visit.connector.runs(Some(visit.slug()), visit.field("after")?, ROWS).await?;
    visit.show(&Runs { visit: &visit, pipeline: Heading::of(&visit).await?, older: visit.older_in_log(&runs), runs })
}

#[derive(Template)]
#[template(path = "pipeline/calls.html")]
struct Calls<'a> {
    visit: &'a Visit,
    pipeline: Heading,
    older: Option<String>,
    calls: Vec<Logged<CallRecord>>,
}

pub(super) async fn calls(visit: Visit) -> PageResult {
    let calls = visit.connector.calls(Some(visit.slug()), visit.field("after")?, ROWS).await?;
    visit.show(&Calls { visit: &visit, pipeline: Heading::of(&visit).await?, older: visit.older_in_log(&calls), calls })
}

#[derive(Template)]
#[template(path = "pipeline/refused.html")]
struct Refused<'a> {
    visit: &'a Visit,
    pipeline: Heading,
    older: Option<String>,
    requests: Vec<Logged<RefusedRequest>>,
}

pub(super) async fn refused(visit: Visit) -> PageResult {
    let requests = visit.connector.refused_requests(Some(visit.slug()), visit.field("after")?, ROWS).await?;
    let pipeline = Heading::of(&visit).await?;
    visit.show(&Refused { visit: &visit, pipeline, older: visit.older_in_log(&requests), requests })
}

pub(super) async fn download_report(visit: Visit) -> PageResult {
    let mut scope = ReportScope::default();
    (scope.run, scope.since, scope.until) = (visit.field("run")?, visit.field("since")?, visit.field("until")?);
    Ok(Download::report(&visit.connector, visit.slug(), &scope, true).await?.into_response())
}
