//! One pipeline: how it stands, and its upkeep.

use askama::Template;
use connector_core::engine::{Finding, PipelineInfo, Status, Trouble};
use connector_core::model::Span;
use connector_core::{PipelineSpec, Result, State};

use super::chart::{Chart, MONTH};
use super::visit::{PageResult, Visit};
use super::{health, words};
use crate::admin::fields::Fields;

/// What each page of a pipeline shows above its tabs.
pub(super) struct Heading {
    pub(super) info: PipelineInfo,
    pub(super) status: Status,
}

impl Heading {
    pub(super) async fn of(visit: &Visit) -> Result<Self> {
        let (info, status) =
            tokio::try_join!(visit.connector.pipeline(visit.slug()), visit.connector.status(visit.slug()))?;
        Ok(Self { info, status })
    }

    pub(super) fn has_webhook(&self) -> bool {
        self.info.spec.transport.verify.is_some()
    }

    pub(super) fn refuses_requests(&self) -> bool {
        self.status.concerns.iter().any(|concern| concern.cause == Trouble::RefusedRequests)
    }

    /// The label and the path of each of its pages.
    pub(super) fn tabs(&self) -> Vec<(&'static str, String)> {
        let tabs = [
            ("Status", "", true),
            ("Fetch runs", "/runs", self.status.fetches),
            ("Calls", "/calls", true),
            ("Refused", "/refused", self.has_webhook() || self.refuses_requests()),
            ("Mapping", "/mappings", !self.info.in_code || self.info.mapping_version > 0),
            ("Settings", "/settings", true),
            ("Upkeep", "/upkeep", true),
        ];
        let shown = tabs.into_iter().filter(|(.., shown)| *shown);
        shown.map(|(label, path, _)| (label, format!("/pipelines/{}{path}", self.status.slug))).collect()
    }

    pub(super) fn route(&self) -> String {
        let spec = &self.info.spec;
        let [from, to] = [&spec.transport.plugin.kind, &spec.delivery.plugin.kind].map(|kind| words::kind(kind));
        format!("{} → {to}", spec.follows().map_or(from, |followed| format!("Follows {followed}")))
    }
}

#[derive(Template)]
#[template(path = "pipeline/status.html")]
struct StatusPage<'a> {
    visit: &'a Visit,
    pipeline: Heading,
    charts: [Chart; 2],
}

impl StatusPage<'_> {
    fn webhook(&self) -> String {
        let own = format!("{}{}", self.visit.origin, self.visit.base);
        let root = self.visit.admin.webhooks_at.as_ref().unwrap_or(&own);
        format!("{root}/webhook/by-slug/{}", self.pipeline.status.slug)
    }

    fn pace(&self) -> Fields {
        pace(&self.pipeline.info.spec, self.pipeline.status.fetches)
    }

    fn usual_pace(&self) -> Fields {
        pace(&PipelineSpec::default(), false)
    }
}

/// The fields of the form for a pipeline's pace.
pub(super) fn pace(PipelineSpec { transport, delivery, .. }: &PipelineSpec, fetches: bool) -> Fields {
    let pace = Fields::default()
        .with("batch_size", delivery.batch_size)
        .with("interval", delivery.interval)
        .with("timeout", delivery.timeout)
        .with("concurrency", delivery.concurrency)
        .with("max_attempts", delivery.max_attempts)
        .with("retry_delay", delivery.retry_delay);
    let text = |span: Option<Span>| span.map(|span| span.to_string()).unwrap_or_default();
    if fetches {
        pace.with("fetch_interval", text(transport.interval)).with("fetch_timeout", text(transport.timeout))
    } else {
        pace
    }
}

pub(super) async fn status(visit: Visit) -> PageResult {
    let now = visit.connector.now();
    let (pipeline, activity) = tokio::try_join!(Heading::of(&visit), visit.connector.activity(MONTH.start(now)))?;
    visit.show(&StatusPage { visit: &visit, pipeline, charts: Chart::both(now, activity.get(visit.slug())) })
}

#[derive(Template)]
#[template(path = "pipeline/upkeep.html")]
struct Upkeep<'a> {
    visit: &'a Visit,
    pipeline: Heading,
    public_key: Option<String>,
    /// What a search for a person found, a line for each pipeline.
    found: Vec<String>,
}

pub(super) async fn upkeep(visit: Visit) -> PageResult {
    upkeep_with(visit, Vec::new()).await
}

pub(super) async fn upkeep_with(visit: Visit, found: Vec<String>) -> PageResult {
    let pipeline = Heading::of(&visit).await?;
    // A pipeline that cannot be built has no key to show, and its status says why.
    let public_key = visit.connector.public_key(Some(visit.slug())).await.ok().flatten().map(|key| key.to_pem());
    visit.show(&Upkeep { visit: &visit, pipeline, public_key, found })
}

#[derive(Template)]
#[template(path = "pipeline/check.html")]
struct Check<'a> {
    visit: &'a Visit,
    pipeline: Heading,
    findings: [(&'static str, Finding); 2],
}

pub(super) async fn check(visit: Visit) -> PageResult {
    let checked = visit.connector.check(visit.slug()).await?;
    let findings = [("Source", checked.source), ("Receiver", checked.registry)];
    visit.show(&Check { visit: &visit, pipeline: Heading::of(&visit).await?, findings })
}
