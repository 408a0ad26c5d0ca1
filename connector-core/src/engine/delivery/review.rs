//! Asking the host's policy about the held records of exports.

use std::collections::HashMap;
use std::time::Duration;

use super::DeliveryService;
use super::decision::{Decision, ReleasePolicy};
use super::release::Release;
use crate::engine::access::Caller;
use crate::engine::catalog::PipelineRevision;
use crate::model::{Direction, PipelineKey, Record, RecordFilter, RecordId, State, Timestamp};
use crate::task::contained_future;
use crate::{Error, ErrorKind, Result};

/// How soon a policy is asked again about a record that it left held.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// For each export: when the policy was last asked from the start, and how far it has been asked since.
#[derive(Default)]
pub(crate) struct Reviewed(HashMap<PipelineKey, (Timestamp, Option<RecordId>)>);

impl DeliveryService {
    /// Asks the policy about the held records after this one, and returns the last that it was asked about.
    pub(crate) async fn review_held(
        &self,
        caller: &Caller,
        pipeline: &PipelineRevision,
        mut after: Option<RecordId>,
    ) -> Result<Option<RecordId>> {
        let is_export = pipeline.spec.direction == Direction::Export && pipeline.delivers();
        let Some(policy) = self.release_policy.as_ref().filter(|_| is_export) else { return Ok(after) };
        let held = RecordFilter::all().state(State::Held);
        let mut walk = self.base.walk(pipeline.key, held).await?.with_content().starting_after(after);
        while let Some(page) = walk.page().await? {
            after = page.last().map(|record| record.id);
            walk.advance(self.review_page(caller, pipeline, &**policy, page).await).await?;
        }
        Ok(after)
    }

    /// A record on which the policy gives nothing usable stays held, and holds up no other.
    async fn review_page(
        &self,
        caller: &Caller,
        pipeline: &PipelineRevision,
        policy: &dyn ReleasePolicy,
        page: Vec<Record>,
    ) -> Result<()> {
        let stays_held = |record: &Record, why: &dyn std::fmt::Display| {
            tracing::warn!(pipeline = pipeline.spec.slug, record = %record.id, %why, "the release policy left it held");
        };
        let mut decided = HashMap::<Decision, Vec<Record>>::new();
        let mut outcome = Ok(());
        for record in page.into_iter().filter(Record::awaits_decision) {
            match contained_future(policy.decide(&pipeline.spec.slug, &record)).await {
                Some(Ok(Some(decision))) => decided.entry(decision).or_default().push(record),
                Some(Ok(None)) => {}
                Some(Err(failure)) if failure.is_refusal() => stays_held(&record, &"it was refused"),
                Some(Err(failure)) => {
                    outcome = Err(Error::unavailable(format!("the release policy failed: {failure}")));
                    break;
                }
                None => stays_held(&record, &"the policy panicked"),
            }
        }
        let mut decided = Vec::from_iter(decided);
        decided.sort_unstable_by_key(|(_, records)| records[0].id);
        for (decision, records) in decided {
            let released = async {
                decision.check()?;
                let slip = "one of its redactions matches in none of the export's records; try it in a dry run";
                // The nearest field is left out of the log, since a key may be about a person.
                let unquoted =
                    |error: Error| if error.problems().is_empty() { error } else { Error::setting("redactions", slip) };
                let release = Release { service: self, caller, pipeline, decision: &decision };
                release.check_policy_redactions(&records).await.map_err(unquoted)?;
                release.release_records(&records).await
            };
            match released.await {
                Err(error) if error.kind() == ErrorKind::Settings => stays_held(&records[0], &error),
                other => other.map(drop)?,
            }
        }
        outcome
    }

    /// One pipeline's trouble holds up no other.
    pub(crate) async fn review_all(&self, reviewed: &mut Reviewed) -> Result<()> {
        let pipelines = self.catalog.recent_snapshot().await?;
        let mut outcome = Ok(());
        for pipeline in Vec::from_iter(pipelines.pipelines().filter(|it| it.spec.direction == Direction::Export)) {
            let (began, after) = reviewed.0.entry(pipeline.key).or_default();
            if self.base.watch().is_past(*began, ASK_AGAIN_AFTER) {
                (*began, *after) = (self.base.now(), None);
            }
            match self.review_held(&Caller::PROGRAM, pipeline, *after).await {
                Ok(last) => *after = last,
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}
