//! Trying settings on a sample, on the source's first page, or on stored records.

use connector_core::engine::{Draft, Previewed, Trial, Upload};
use connector_core::mapper::Drift;
use connector_core::model::RecordFilter;
use connector_core::{Json, PipelineSpec, Result};

use super::visit::Visit;
use super::words::{counted, number};
use crate::admin::request::LARGEST_SAMPLE;

const TRIED_RECORDS: usize = 1000;
/// Of those that fail, and again of the others.
pub(super) const SHOWN: usize = 20;

pub(super) enum Tried {
    Sample(Sample),
    Stored(Trial),
}

pub(super) struct Sample {
    pub(super) failed: Vec<Previewed>,
    pub(super) others: Vec<Previewed>,
    pub(super) drift: Drift,
    /// The body of the first call, where the deliverer can show it.
    pub(super) envelope: Option<Json>,
}

impl Sample {
    pub(super) fn summary(&self) -> String {
        let all = counted((self.failed.len() + self.others.len()) as u64, "record");
        let sent = self.others.iter().filter(|record| !record.filtered).count() as u64;
        match self.failed.len() as u64 {
            0 => format!("None of {all} fails, and {} would be sent.", number(sent)),
            failed => format!(
                "{} of {all} fail{}, and {} would be sent.",
                number(failed),
                if failed == 1 { "s" } else { "" },
                number(sent)
            ),
        }
    }
}

pub(super) fn figures(trial: &Trial) -> [(&'static str, u64); 6] {
    [
        ("Would be sent", trial.passed),
        ("Held back", trial.failed),
        ("Filtered out", trial.filtered),
        ("Newly fixed", trial.fixed),
        ("Newly broken", trial.broken),
        ("Changed", trial.changed),
    ]
}

pub(super) async fn on_stored(visit: &Visit, spec: &PipelineSpec) -> Result<Tried> {
    visit
        .connector
        .try_draft(&spec.slug, &Draft::from(spec), &RecordFilter::all(), TRIED_RECORDS)
        .await
        .map(Tried::Stored)
}

/// With no sample, on the source's first page.
pub(super) async fn on_sample(visit: &Visit, spec: &PipelineSpec, sample: Option<&str>) -> Result<Tried> {
    let mut preview = visit.connector.preview(spec).await?;
    let records = match sample {
        Some(sample) => {
            let name = if sample.trim_start().starts_with(['{', '[']) { "sample.json" } else { "sample.csv" };
            preview.read_within(Upload::new(sample.to_owned()).file_name(name), LARGEST_SAMPLE).await?
        }
        None => visit.connector.preview_source(&spec.slug, &preview).await?,
    };
    let drift = preview.drift(&records);
    let (failed, others): (Vec<_>, Vec<_>) = records.into_iter().partition(|it| it.outcome.is_err() && !it.filtered);
    let first = &others[..others.len().min(spec.delivery.batch_size)];
    let envelope = preview.envelopes(first).await.ok().and_then(|envelopes| envelopes.into_iter().next());
    Ok(Tried::Sample(Sample { failed, others, drift, envelope }))
}
