//! The small form for how fast a pipeline works.

use connector_core::engine::Tuning;
use connector_core::model::Span;
use connector_core::{Error, PipelineSpec};

use super::conflict::Versions;
use super::pipeline::{self, Heading};
use super::refusal;
use super::visit::{PageResult, Visit};

pub(super) async fn save(mut visit: Visit) -> PageResult {
    let Heading { info, status, .. } = Heading::of(&visit).await?;
    let theirs = pipeline::pace(&info.spec, status.fetches);
    let versions = Versions { typed: &visit.fields, yours: &visit.fields, theirs: &theirs, revision: info.revision };
    let (merged, changed) = versions.merge(|name| refusal::label(name).to_owned());
    // Only the pace is saved, so no other change is in the way.
    if !changed.is_empty() {
        visit.note_conflict(merged, changed, Vec::new()).await?;
        return pipeline::status(visit).await;
    }
    visit.fields = merged;
    let count = |name| visit.field::<u32>(name).map_err(|_| Error::setting(name, "give a whole number, from 1 up"));
    let size = |name| count(name).map(|count| count.map(|count| count as usize));
    let mut tuning = Tuning::default();
    tuning.rest_to_default = true;
    (tuning.batch_size, tuning.concurrency) = (size("batch_size")?, size("concurrency")?);
    (tuning.interval, tuning.timeout) = (visit.field("interval")?, visit.field("timeout")?);
    (tuning.max_attempts, tuning.retry_delay) = (count("max_attempts")?, visit.field("retry_delay")?);
    let PipelineSpec { transport, .. } = &info.spec;
    let shown = |name, saved: Option<Span>| if status.fetches { visit.field(name) } else { Ok(saved) };
    tuning.fetch_interval = shown("fetch_interval", None)?;
    tuning.fetch_timeout = shown("fetch_timeout", transport.timeout)?;
    visit.connector.tune(visit.slug(), &tuning, Some(info.revision)).await?;
    visit.finish(&visit.below_pipeline(""), "The new pace is saved.")
}
