//! The concerns that are about records: dead, failed or held.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::concern::{Concern, Trouble, counted};
use crate::Result;
use crate::engine::admin::AdminService;
use crate::engine::catalog::PipelineRevision;
use crate::model::{Category, Counts, Digest, FaultSide, Record, RecordFilter, State};
use crate::store::RecordQuery;

/// The cause of many records is told from the newest of them, so that a status costs the same however many they are.
const SAMPLE: usize = 200;
/// Waiting for a decision is an export's usual work, for so long.
const DECIDE_WITHIN: Duration = Duration::from_secs(24 * 3600);

impl AdminService<'_> {
    pub(super) async fn dead_letters(&self, pipeline: &PipelineRevision, counts: &Counts) -> Result<Option<Concern>> {
        let summary = counted(counts.of(State::Dead), "dead letter");
        let concern = self.of_failures(pipeline, counts, State::Dead, Trouble::DeadLetters, summary).await?;
        let list = format!("/dead-letters?pipeline={}", pipeline.spec.slug);
        Ok(concern.map(|it| it.advise("These are not delivered until somebody fixes them.", "See why", list)))
    }

    pub(super) async fn failed_records(&self, pipeline: &PipelineRevision, counts: &Counts) -> Result<Option<Concern>> {
        let summary = format!("{} failed", counted(counts.of(State::Failed), "record"));
        let concern = self.of_failures(pipeline, counts, State::Failed, Trouble::FailedRecords, summary).await?;
        let advice = "Each is tried again until its attempts are used up, and is then a dead letter.";
        let list = format!("/activity?pipeline={}&state=failed", pipeline.spec.slug);
        Ok(concern.map(|it| it.passing_if(true).advise(advice, "See which", list)))
    }

    async fn of_failures(
        &self,
        pipeline: &PipelineRevision,
        counts: &Counts,
        state: State,
        cause: Trouble,
        summary: String,
    ) -> Result<Option<Concern>> {
        if counts.of(state) == 0 {
            return Ok(None);
        }
        let filter = RecordFilter::all().pipeline(pipeline.key).state(state);
        let sample = self.base.store.records(&RecordQuery::new(filter.clone(), SAMPLE).newest_first()).await?;
        let mut sorts = BTreeMap::<i64, Vec<&Record>>::new();
        sample.iter().for_each(|record| sorts.entry(sort_of(record)).or_default().push(record));
        let commonest = sorts.values().max_by_key(|alike| alike.len()).map(|alike| alike[0]);
        let (Some(example), Some(first)) = (commonest, self.first(filter).await?) else { return Ok(None) };
        let is_the_receivers = example.category == Some(Category::Transient);
        let side = if is_the_receivers { FaultSide::Receiver } else { FaultSide::Data };
        // Each attempt moves a failed record's own time.
        let since = if state == State::Failed && first.attempts > 1 { first.received_at } else { first.updated_at };
        let concern = Concern::new(cause, side, since, summary).touching(counts.of(state));
        Ok(Some(Concern { reason: example.error.clone(), sorts: sorts.into_keys().collect(), ..concern }))
    }

    pub(super) async fn held(
        &self,
        pipeline: &PipelineRevision,
        [withdrawals, members, undecided]: [u64; 3],
    ) -> Result<Vec<Concern>> {
        let held = RecordFilter::all().pipeline(pipeline.key).state(State::Held);
        let list = format!("/activity?pipeline={}&state=held", pipeline.spec.slug);
        let mut concerns = Vec::new();
        if withdrawals > 0
            && let Some(first) = self.first(held.clone().category(Category::Configuration)).await?
        {
            let advice = "The source took these back, and the receiver has not been told. Each says what it needs.";
            let summary = counted(withdrawals, "held withdrawal");
            let concern = Concern::new(Trouble::HeldWithdrawals, FaultSide::Data, first.updated_at, summary);
            concerns.push(concern.touching(withdrawals).advise(
                advice,
                "See them",
                format!("{list}&category=configuration"),
            ));
        }
        if members > 0
            && let Some(first) = self.first(held.clone()).await?
        {
            let summary = format!("{} held for a parent", counted(members, "record"));
            let concern =
                Concern::new(Trouble::HeldMembers, FaultSide::Data, first.updated_at, summary).passing_if(true);
            concerns.push(concern.touching(members).advise(
                "Each goes by itself once its parent is delivered. If that was given up, discard these too.",
                "See which",
                list.clone(),
            ));
        }
        if undecided > 0
            && let oldest = self.base.store.records(&RecordQuery::new(held, SAMPLE)).await?
            && let Some(first) = oldest.iter().find(|record| record.awaits_decision())
            && self.base.now().since(first.updated_at) > DECIDE_WITHIN
        {
            let summary = format!("{} held for a decision", counted(undecided, "record"));
            let concern = Concern::new(Trouble::UndecidedRecords, FaultSide::Data, first.updated_at, summary);
            concerns.push(concern.touching(undecided).advise("Release or discard them.", "Review", list));
        }
        Ok(concerns)
    }

    pub(super) async fn first(&self, filter: RecordFilter) -> Result<Option<Record>> {
        Ok(self.base.store.records(&RecordQuery::new(filter, 1)).await?.pop())
    }
}

/// Errors are of one sort if they differ only in words with a digit, such as ids, rows and values.
fn sort_of(record: &Record) -> i64 {
    let words = record.error.iter().flat_map(|error| error.split_whitespace());
    let words = BTreeSet::from_iter(words.filter(|word| !word.contains(|letter: char| letter.is_numeric())));
    Digest::of(format!("{:?} {words:?}", record.category)).short()
}
