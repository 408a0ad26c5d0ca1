use std::collections::HashMap;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use connector_core::engine::{DeliveryReport, PipelineInfo};
use connector_core::{Connector, Result};
use serde::Serialize;

use super::done_if;
use crate::output::{Output, counted, note};

/// Long enough for the lease of a process that crashed to run out.
const WAIT_FOR_HOLDER: Duration = Duration::from_secs(12);

#[derive(clap::Args)]
pub(crate) struct Deliver {
    /// The pipeline; all of them when absent
    slug: Option<String>,
}

#[derive(Serialize)]
struct Line<'a> {
    slug: &'a str,
    #[serde(flatten)]
    report: &'a DeliveryReport,
}

impl Deliver {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        let pipelines = match &self.slug {
            Some(slug) => vec![connector.pipeline(slug).await?],
            None => followers_last(connector.pipelines().await?),
        };
        let give_up_at = Instant::now() + WAIT_FOR_HOLDER;
        let mut all_went = true;
        for spec in pipelines.iter().map(|pipeline| &pipeline.spec) {
            if spec.is_paused() {
                note(format_args!("{0} is paused. To deliver: connector resume {0}", spec.slug));
            }
            match deliver(connector, &spec.slug, give_up_at).await {
                Ok(report) => all_went &= describe(&spec.slug, &report, out),
                Err(error) if self.slug.is_some() => return Err(error),
                Err(error) => {
                    note(format_args!("error: {}: {error}", spec.slug));
                    all_went = false;
                }
            }
        }
        // Nothing else would, where this command stands in for a server.
        connector.apply_retention().await?;
        Ok(done_if(all_went))
    }
}

fn followers_last(mut pipelines: Vec<PipelineInfo>) -> Vec<PipelineInfo> {
    let links = pipelines.iter().filter_map(|it| Some((it.spec.slug.clone(), it.spec.follows()?.to_owned())));
    let links = HashMap::<_, _>::from_iter(links);
    let depth =
        |slug| std::iter::successors(links.get::<String>(&slug), |slug| links.get(*slug)).take(links.len()).count();
    pipelines.sort_by_cached_key(|pipeline| depth(pipeline.spec.slug.clone()));
    pipelines
}

async fn deliver(connector: &Connector, slug: &str, give_up_at: Instant) -> Result<DeliveryReport> {
    loop {
        let report = connector.deliver_due(slug).await?;
        if !report.busy || Instant::now() >= give_up_at {
            return Ok(report);
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Whether nothing holds the pipeline up.
fn describe(slug: &str, report: &DeliveryReport, out: Output) -> bool {
    let DeliveryReport { calls, delivered, failed, dead, .. } = *report;
    let words = match report.busy {
        true => format!("{slug}: another process is delivering"),
        false => format!("{slug}: {delivered} delivered, {failed} failed, {dead} dead, in {}", counted(calls, "call")),
    };
    out.result(&Line { slug, report }, words);
    if report.awaits_parents {
        note(format_args!("{slug} has records that wait for their parents. To send both: connector deliver"));
    }
    let Some((fault, until)) = report.fault.as_ref().zip(report.resumes_at) else { return true };
    note(format_args!("error: {slug} is held up: {} [{}]", fault.reason, fault.category));
    note(format_args!("It backs off until {until}. To end that sooner: connector resume {slug}"));
    false
}
