//! A pipeline's runs, calls, refusals and mappings.

use askama::Template;
use axum::response::{IntoResponse, Response};
use connector_core::Result;
use connector_core::engine::{CallRecord, Difference, FetchRun, Logged, MappingVersion, RefusedRequest, ReportScope};

use super::pipeline::Subject;
use super::visit::{ROWS, Visit};
use super::{health, words};
use crate::admin::reply::Download;

/// Each version that is shown costs a comparison.
const VERSIONS: usize = 20;

#[derive(Template)]
#[template(path = "pipeline/runs.html")]
struct Runs<'a> {
    visit: &'a Visit,
    pipeline: Subject,
    older: Option<String>,
    runs: Vec<Logged<FetchRun>>,
}

pub(super) async fn runs(visit: Visit) -> Result<Response> {
    let runs = visit.connector().runs(Some(visit.slug()), visit.field("after")?, ROWS).await?;
    visit.show(&Runs { visit: &visit, pipeline: Subject::of(&visit).await?, older: visit.older_in_log(&runs), runs })
}

#[derive(Template)]
#[template(path = "pipeline/calls.html")]
struct Calls<'a> {
    visit: &'a Visit,
    pipeline: Subject,
    older: Option<String>,
    calls: Vec<Logged<CallRecord>>,
}

pub(super) async fn calls(visit: Visit) -> Result<Response> {
    let calls = visit.connector().calls(Some(visit.slug()), visit.field("after")?, ROWS).await?;
    visit.show(&Calls { visit: &visit, pipeline: Subject::of(&visit).await?, older: visit.older_in_log(&calls), calls })
}

#[derive(Template)]
#[template(path = "pipeline/refused.html")]
struct Refused<'a> {
    visit: &'a Visit,
    pipeline: Subject,
    older: Option<String>,
    requests: Vec<Logged<RefusedRequest>>,
}

pub(super) async fn refused(visit: Visit) -> Result<Response> {
    let requests = visit.connector().refused_requests(Some(visit.slug()), visit.field("after")?, ROWS).await?;
    let pipeline = Subject::of(&visit).await?;
    let older = visit.older_in_log(&requests);
    visit.show(&Refused { visit: &visit, pipeline, older, requests })
}

#[derive(Template)]
#[template(path = "pipeline/mappings.html")]
struct Mappings<'a> {
    visit: &'a Visit,
    pipeline: Subject,
    /// Newest first, each with what it changed.
    versions: Vec<(MappingVersion, Vec<Difference>)>,
}

pub(super) async fn mappings(visit: Visit) -> Result<Response> {
    let pipeline = Subject::of(&visit).await?;
    let spec = &pipeline.info.spec;
    let mut versions = Vec::new();
    let connector = visit.connector().for_tenant(spec.tenant_name());
    let profile = spec.mapping.as_ref().and_then(|mapping| mapping.profile.as_ref()).unwrap_or(&spec.slug);
    for mapping in connector.mapping_versions(profile).await?.into_iter().rev().take(VERSIONS) {
        let changes = match mapping.version {
            ..=1 => Vec::new(),
            version => connector.compare_mappings(profile, version - 1, version).await?,
        };
        versions.push((mapping, changes));
    }
    visit.show(&Mappings { visit: &visit, pipeline, versions })
}

pub(super) async fn download_report(visit: Visit) -> Result<Response> {
    let mut scope = ReportScope::default();
    (scope.run, scope.since, scope.until) = (visit.field("run")?, visit.field("since")?, visit.field("until")?);
    Ok(Download::report(visit.connector(), visit.slug(), &scope, true).await?.into_response())
}
