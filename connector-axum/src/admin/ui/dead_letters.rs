//! The dead letter queue, by cause.

use askama::Template;
use connector_core::State;
use connector_core::engine::{PipelineInfo, Status};
use connector_core::model::Tally;

use super::picking::{causes, fingerprint};
use super::visit::{PageResult, Visit};
use super::words;
use crate::admin::fields::Fields;

/// The most causes that are listed for one pipeline.
const CAUSES: usize = 25;

#[derive(Template)]
#[template(path = "dead_letters.html")]
struct DeadLetters<'a> {
    visit: &'a Visit,
    pipelines: Vec<PipelineInfo>,
    queues: Vec<(Status, Vec<Tally>)>,
    /// The records that have failed, and have attempts left.
    failed: u64,
}

/// The query that picks the records of one cause.
fn picking(cause: &Tally) -> Fields {
    let category = cause.category.map(|category| category.as_str()).unwrap_or_default();
    let error = cause.error.as_deref().map(fingerprint).unwrap_or_default();
    Fields::default().with("state", State::Dead).with("category", category).with("cause", error)
}

pub(super) async fn show(visit: Visit) -> PageResult {
    let only = visit.fields.given("pipeline");
    let (mut queues, mut failed) = (Vec::new(), 0);
    for status in visit.connector.statuses().await?.into_iter().filter(|it| only.is_none_or(|slug| slug == it.slug)) {
        failed += status.count(State::Failed);
        if status.count(State::Dead) > 0 {
            let causes = causes(&visit, &status.slug).await?;
            queues.push((status, causes));
        }
    }
    visit.show(&DeadLetters { visit: &visit, pipelines: visit.connector.pipelines().await?, queues, failed })
}
