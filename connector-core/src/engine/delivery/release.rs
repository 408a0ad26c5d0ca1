//! Releasing the held records of an export.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::DeliveryService;
use super::decision::{Decision, ReleasePolicy, document_key, held_among};
use super::moves::Moves;
use crate::engine::access::Caller;
use crate::engine::base::DocumentType;
use crate::engine::catalog::PipelineRevision;
use crate::json::Path;
use crate::model::{Direction, FailureKind, PipelineKey, Record, RecordFilter, RecordId, State, Timestamp};
use crate::rules::Event;
use crate::store::{Expect, Patch, Update};
use crate::task::contained_future;
use crate::{Error, ErrorKind, Result};

/// How soon a policy is asked again about a record that it left held.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// For each export: when the policy was last asked from the start, and how far it has been asked since.
#[derive(Default)]
pub(crate) struct Reviewed(HashMap<PipelineKey, (Timestamp, Option<RecordId>)>);

impl DeliveryService {
    pub(crate) async fn release(
        &self,
        caller: &Caller,
        slug: &str,
        filter: &RecordFilter,
        decision: &Decision,
    ) -> Result<u64> {
        let pipeline = self.catalog.find(caller, slug).await?;
        decision.check()?;
        let Some(mut held) = held_among(filter) else { return Ok(0) };
        // A record that arrives after the check has had no part in it.
        held.as_of.get_or_insert(self.base.moment_of(pipeline.key).await?);
        self.try_redactions(&pipeline, &held, decision, true).await?.require_matches()?;
        let mut walk = self.base.walk(pipeline.key, held).await?;
        let mut released = 0;
        while let Some(page) = walk.page().await? {
            released += walk.advance(self.release_records(caller, &pipeline, &page, decision).await).await?;
        }
        Ok(released)
    }

    async fn release_records(
        &self,
        caller: &Caller,
        pipeline: &PipelineRevision,
        records: &[Record],
        decision: &Decision,
    ) -> Result<u64> {
        let mut moves = Moves::new(&self.base, caller, pipeline);
        let note = format!("by decision {} of {}", decision.id, decision.author);
        let also = Update { release: Patch::Set(decision.id.clone()), ..Update::default() };
        let count = moves.add(records, Event::Release, Some(&note), also);
        let write = decision.write(document_key(pipeline.key, &decision.id), Expect::Revision(0));
        let is_new = !self.is_on_record(pipeline, decision).await?;
        moves.commit_act("release", count, is_new.then_some(write)).await
    }

    /// Fails if another decision has its id.
    pub(super) async fn is_on_record(&self, pipeline: &PipelineRevision, decision: &Decision) -> Result<bool> {
        match self.decision(pipeline.key, &decision.id).await? {
            Some(stored) if stored != *decision => {
                let message = "a decision with this id has another author or other redactions; give this one a new id";
                Err(Error::setting("id", message))
            }
            stored => Ok(stored.is_some()),
        }
    }

    pub(crate) async fn decision(&self, pipeline: PipelineKey, id: &str) -> Result<Option<Decision>> {
        self.base.value(document_key(pipeline, id)).await
    }

    /// What each decision behind these records redacts.
    pub(crate) async fn redactions(
        &self,
        pipeline: PipelineKey,
        records: &[Record],
    ) -> Result<HashMap<String, Vec<Path>>> {
        let mut redactions = HashMap::new();
        let ids: BTreeSet<&String> = records.iter().filter_map(|record| record.release.as_ref()).collect();
        for id in ids {
            if let Some(decision) = self.decision(pipeline, id).await? {
                redactions.insert(id.clone(), decision.paths()?);
            }
        }
        Ok(redactions)
    }

    /// Asks the policy about the held records after this one, and returns the last that it was asked about.
    pub(super) async fn review_held(
        &self,
        caller: &Caller,
        pipeline: &PipelineRevision,
        mut after: Option<RecordId>,
    ) -> Result<Option<RecordId>> {
        let policy = self.release_policy.as_ref();
        let Some(policy) = policy.filter(|_| pipeline.spec.direction == Direction::Export && pipeline.delivers())
        else {
            return Ok(after);
        };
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
        for record in page {
            match contained_future(policy.decide(&pipeline.spec.slug, &record)).await {
                Some(Ok(Some(decision))) => decided.entry(decision).or_default().push(record),
                Some(Ok(None)) => {}
                Some(Err(failure)) if failure.kind == FailureKind::Reject => stays_held(&record, &"it was refused"),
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
                self.check_policy_redactions(pipeline, &decision, &records).await.map_err(unquoted)?;
                self.release_records(caller, pipeline, &records, &decision).await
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
        let exports: Vec<_> =
            pipelines.pipelines().filter(|pipeline| pipeline.spec.direction == Direction::Export).collect();
        for pipeline in exports {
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
