//! Picks the records of a run and decides the fate of each, with no write.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::claim::{Member, PlannedCall, Transformed};
use super::crowd::{Crowd, is_free};
use super::{DeliveryService, Sender};
use crate::Result;
use crate::engine::base::{LARGEST_PAGE, LARGEST_READ_BYTES};
use crate::engine::catalog::TransformError;
use crate::json::{Node, Path};
use crate::memory::Room;
use crate::model::{
    Category, Digest, Direction, Json, Payload, PayloadId, PipelineKey, Provenance, Record, RecordFilter, RecordId,
    State, Withdrawal,
};
use crate::rules::{Backoff, plan_calls};
use crate::store::RecordQuery;
use crate::task::compute;

/// While a call is out, a record is held as it was mapped, as the deliverer was given it, and in the request.
const COPIES_IN_A_CALL: usize = 3;
const BYTES_BESIDE_CONTENT: usize = 1024;

pub(super) enum RecordAction {
    Send(Transformed),
    /// It maps to what was last delivered, under this correlation id.
    Unchanged(Digest, Option<String>),
    Fail(TransformError),
    Unreleased,
    /// Another record of its id has taken its place, as this says.
    Outdated(String),
    /// A copy takes its place, as the filters now judge it, for this reason.
    Renew(Option<Withdrawal>, &'static str),
    /// It is a withdrawal, and what that means is not yet decided.
    Withdraw,
    /// It is a withdrawal that needs no call, for this reason.
    Needless(String),
    /// It is a withdrawal that a person must see to.
    Task(String),
    AwaitParent(String),
}

impl RecordAction {
    pub(super) fn bytes(&self) -> usize {
        if let Self::Send(transformed) = self { transformed.value.as_str().len() } else { 0 }
    }
}

pub(super) struct Batch {
    pub(crate) calls: Vec<PlannedCall>,
    /// The records that need no call.
    pub(super) kept_back: Vec<(Record, RecordAction)>,
    pub(crate) backlog: Backlog,
}

/// What is left in the queue behind a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Backlog {
    /// It took all that was due.
    Nothing,
    /// It is not full, but some records had to stay out of it.
    Some,
    /// It is full.
    More,
    /// Members whose parents are in their own queue.
    AwaitsParents,
}

/// What shaping needs from the store, beside the records.
pub(super) struct Surroundings {
    pub(super) redactions: HashMap<String, Vec<Path>>,
    payloads: HashMap<PayloadId, Payload>,
    passed: HashSet<RecordId>,
}

impl DeliveryService {
    fn queues(&self, pipeline: PipelineKey, limit: usize) -> [RecordQuery; 2] {
        let query = |state| RecordQuery::new(RecordFilter::all().pipeline(pipeline).state(state), limit);
        [RecordQuery { due_by: Some(self.base.now()), ..query(State::Failed) }, query(State::Waiting)]
    }

    pub(super) async fn has_due(&self, pipeline: PipelineKey) -> Result<bool> {
        for query in self.queues(pipeline, 1) {
            if !self.base.store.records(&query).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Sender {
    fn queued(&self) -> RecordFilter {
        self.filter().state(State::Waiting).state(State::Failed)
    }

    /// Without their content.
    pub(super) async fn records_in_doubt(&self) -> Result<Vec<Record>> {
        let query = RecordQuery { in_doubt: true, ..RecordQuery::new(self.queued(), i32::MAX as usize) };
        self.base.store.records(&query).await
    }

    /// The first call among these records, whole, whatever the batch size has become since it was made.
    pub(super) async fn first_call(&self, in_doubt: &[Record]) -> Result<Vec<Record>> {
        self.with_content(in_doubt.iter().filter(|record| record.call == in_doubt[0].call), usize::MAX).await
    }

    /// A record to send alone while the call with `stuck` keeps being turned away. Each time it is the next that is due.
    pub(super) async fn record_for_trial(&self, stuck: &[Record], last: Option<RecordId>) -> Result<Vec<Record>> {
        let now = self.base.now();
        let is_that_call = |record: &Record| matches!(stuck, [only] if only.id == record.id);
        let can_go = |it: &&Record| it.due_at <= Some(now) && !it.in_doubt && !is_that_call(it);
        for after in [last, None] {
            let query = RecordQuery { after, ..RecordQuery::new(self.queued(), stuck.len() + LARGEST_PAGE) };
            let page = self.base.store.records(&query).await?;
            let out_of_turn = self.out_of_turn(&page).await?;
            if let Some(record) = page.iter().filter(can_go).find(|record| !out_of_turn.contains(&record.id)) {
                return self.with_content([record], usize::MAX).await;
            }
        }
        Ok(Vec::new())
    }

    /// Those of these records that are still in the queue, with their content.
    async fn with_content(&self, records: impl IntoIterator<Item = &Record>, bytes: usize) -> Result<Vec<Record>> {
        let filter = RecordFilter { ids: records.into_iter().map(|record| record.id).collect(), ..self.queued() };
        let limit = filter.ids.len();
        if limit == 0 {
            return Ok(Vec::new());
        }
        self.base.store.records(&RecordQuery::new(filter, limit).with_content(bytes)).await
    }

    /// The next records in the order received, one for each external id that is not busy.
    pub(super) async fn read_due(
        &self,
        busy: &HashSet<String>,
        backoff: &Backoff,
        crowd: &mut Option<Crowd>,
    ) -> Result<(Vec<Record>, Backlog)> {
        let store = &self.base.store;
        let size = self.pipeline.spec.delivery.batch_size;
        let [mut retries, mut waiting] =
            self.delivery.queues(self.pipeline.key, size).map(|query| query.with_content(LARGEST_READ_BYTES));
        // Retries take at most half of a batch, so that they block nobody.
        retries.limit = size.div_ceil(2);
        let mut records = if backoff.holds_retries(self.now()) { Vec::new() } else { store.records(&retries).await? };
        waiting.limit -= records.len();
        crowd.take_if(|crowd| !crowd.still_holds());
        if waiting.limit > 0 && crowd.is_none() {
            let head = store.records(&waiting).await?;
            if is_crowded(&head, waiting.limit) {
                *crowd = Some(Crowd::new());
            } else {
                records.extend(head);
            }
        }
        if let Some(crowd) = crowd.as_mut().filter(|_| waiting.limit > 0) {
            let firsts = self.read_past(crowd, busy, waiting.limit).await?;
            records.extend(self.with_content(&firsts, LARGEST_READ_BYTES).await?);
        }
        if backoff.is_cautious() {
            let first = records.into_iter().find(|record| is_free(record, busy) && !record.in_doubt);
            return Ok((Vec::from_iter(first), Backlog::Some));
        }
        records.sort_unstable_by_key(|record| record.id);
        let mut seen = HashSet::with_capacity(records.len());
        let keep: Vec<bool> = records
            .iter()
            .map(|it| is_free(it, busy) && it.external_id.as_ref().is_none_or(|id| seen.insert(id)) && !it.in_doubt)
            .collect();
        let backlog = match (is_full(&records, size), keep.contains(&false) || crowd.is_some()) {
            (true, _) => Backlog::More,
            (false, true) => Backlog::Some,
            (false, false) => Backlog::Nothing,
        };
        Ok((records.into_iter().zip(keep).filter_map(|(record, keep)| keep.then_some(record)).collect(), backlog))
    }

    /// A batch ends where its mapped records are twice as much as a read may be. A call in doubt stays whole.
    pub(super) async fn prepare(&self, records: Vec<Record>, mut backlog: Backlog, mut room: Room) -> Result<Batch> {
        let surroundings = Surroundings {
            redactions: self.delivery.redactions(self.pipeline.key, &records).await?,
            payloads: self.payloads_for_provenance(&records).await?,
            passed: self.passed_by_older(&records).await?,
        };
        let count = records.len();
        let sender = self.clone();
        let bytes = records.iter().map(Record::content_bytes).sum();
        let decide = move || {
            let mut decided = Vec::with_capacity(count);
            let mut mapped = 0;
            for mut record in records {
                if mapped >= 2 * LARGEST_READ_BYTES && !record.in_doubt {
                    break;
                }
                let action = sender.action(&record, &surroundings);
                mapped += action.bytes();
                if !matches!(action, RecordAction::Renew(..)) {
                    (record.original, record.correction) = (None, None);
                }
                decided.push((record, action));
            }
            (decided, mapped, surroundings)
        };
        let (mut records, mut mapped, surroundings) = compute(bytes, decide).await?;
        self.drop_withdrawn(&mut records).await?;
        let awaits_parents = self.await_parents(&mut records).await?;
        mapped += self.decide_withdrawals(&mut records, surroundings).await?;
        if awaits_parents {
            backlog = Backlog::AwaitsParents;
        } else if records.len() < count {
            backlog = Backlog::More;
        }
        room.settle_at(room_for(records.len(), mapped));
        let room = Arc::new(room);
        self.compare_with_delivered(&mut records).await?;
        let mut members = Vec::with_capacity(records.len());
        let mut kept_back = Vec::new();
        for (record, action) in records {
            match action {
                RecordAction::Send(transformed) => members.push(Member { record, transformed, _room: room.clone() }),
                action => kept_back.push((record, action)),
            }
        }
        let groups = plan_calls(members, self.parts.deliverer.call_size(), |member| &member.record);
        Ok(Batch { calls: groups.into_iter().map(|members| self.plan(members)).collect(), kept_back, backlog })
    }

    fn action(&self, record: &Record, surroundings: &Surroundings) -> RecordAction {
        let transformer = &self.parts.transformer;
        let Some(content) = record.content().filter(|content| !content.is_empty()) else {
            return RecordAction::Fail((Category::Permanent, "its content was wiped; discard it".to_owned()));
        };
        match transformer.filters.judge(content, &record.traits) {
            Err(why) => return RecordAction::Fail((Category::Configuration, why)),
            Ok(judged) if judged.as_ref() != record.traits.withdrawal.as_deref() => {
                return RecordAction::Renew(judged, "the filters now judge it otherwise, so a copy takes its place");
            }
            Ok(judged) if surroundings.passed.contains(&record.id) => {
                return RecordAction::Renew(judged, "an older version arrived behind it, so a copy takes its place");
            }
            Ok(Some(_)) => return RecordAction::Withdraw,
            Ok(None) => {}
        }
        let Some(redactions) = self.redactions_of(record, surroundings) else { return RecordAction::Unreleased };
        match transformer.transform(content, &record.traits, redactions) {
            Ok(value) => self.to_send(record, value, !redactions.is_empty(), surroundings),
            Err(error) => RecordAction::Fail(error),
        }
    }

    /// `None` if it needs a decision, and has none.
    pub(super) fn redactions_of<'a>(&self, record: &Record, surroundings: &'a Surroundings) -> Option<&'a [Path]> {
        match &record.release {
            Some(decision) => surroundings.redactions.get(decision).map(Vec::as_slice),
            None => (self.pipeline.spec.direction != Direction::Export).then_some(&[]),
        }
    }

    pub(super) fn to_send(
        &self,
        record: &Record,
        mut value: Json,
        redacted: bool,
        surroundings: &Surroundings,
    ) -> RecordAction {
        let delivery = &self.pipeline.spec.delivery;
        let output = delivery.skip_unchanged.then(|| {
            let content = Node::parse(value.as_str()).map_or_else(|_| Digest::of(value.as_str()), |node| node.digest());
            Digest::of([self.parts.target.0, content.0].as_flattened())
        });
        if let Some(payload) = surroundings.payloads.get(&record.payload) {
            let mut provenance = Provenance::of(record, payload, self.pipeline.spec.tenant_name());
            provenance.mapping_profile.clone_from(&self.parts.mapping.profile);
            provenance.mapping_version = Some(self.parts.mapping.version);
            provenance.external_id.take_if(|_| redacted);
            match self.parts.transformer.with_provenance(value, &provenance) {
                Ok(extended) => value = extended,
                Err(error) => return RecordAction::Fail(error),
            }
        }
        RecordAction::Send(Transformed { value, output, redacted })
    }

    async fn payloads_for_provenance(&self, records: &[Record]) -> Result<HashMap<PayloadId, Payload>> {
        if self.pipeline.spec.delivery.provenance_as.is_none() {
            return Ok(HashMap::new());
        }
        self.base.payloads_of(self.pipeline.key, records).await
    }
}

/// What so many records, with so much content, take until their calls are answered.
pub(super) fn room_for(records: usize, bytes: usize) -> usize {
    records * BYTES_BESIDE_CONTENT + bytes * COPIES_IN_A_CALL
}

fn is_full(page: &[Record], limit: usize) -> bool {
    page.len() == limit || page.iter().map(Record::content_bytes).sum::<usize>() >= LARGEST_READ_BYTES
}

/// Whether further versions of its ids take over a quarter of a page that has more behind it.
fn is_crowded(page: &[Record], limit: usize) -> bool {
    let mut seen = HashSet::new();
    let followers = page.iter().filter(|record| record.follows);
    is_full(page, limit) && followers.filter(|record| !seen.insert(&record.external_id)).count() * 4 > page.len()
}
