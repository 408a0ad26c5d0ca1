//! Writing what happened. One commit settles the calls that were answered and claims the next, so a crash leaves only
//! the calls in flight in doubt.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::claim::PlannedCall;
use super::prepare::RecordAction;
use super::{DeliveryReport, Sender};
use crate::Result;
use crate::engine::base::Loggable;
use crate::model::{CallId, Category, Failure, Record};
use crate::rules::Event;
use crate::store::{Commit, Patch, Update};

/// One call that was made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CallRecord {
    /// Its message id.
    pub id: CallId,
    /// The records in it.
    pub records: u64,
    /// How many of them the receiver took.
    pub delivered: u64,
    /// The receiver's id for it.
    pub correlation_id: Option<String>,
    /// The category of its failure.
    pub category: Option<Category>,
    /// Why it failed as a whole. What the receiver said of one record is kept with that record.
    pub error: Option<String>,
    /// How long it took, in milliseconds.
    pub millis: u64,
    /// For an export, the receiver's answer. Only a record's trace has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<String>,
}

impl Loggable for CallRecord {
    const LOG: &str = "call";
}

impl CallRecord {
    pub(crate) fn new(id: CallId, size: usize, failure: Option<&Failure>, took: Duration) -> Self {
        let error = failure.map(|failure| match failure.is_refusal() {
            true => "the receiver refused its content".to_owned(),
            false => failure.reason.clone(),
        });
        let records = size as u64;
        let millis = took.as_millis() as u64;
        let category = failure.map(Failure::category);
        Self { id, records, delivered: 0, correlation_id: None, category, error, millis, reply: None }
    }
}

/// What happened to some records of a call.
pub(super) struct Outcome {
    pub(crate) records: Vec<Record>,
    pub(crate) event: Event,
    pub(crate) note: Option<String>,
    pub(crate) also: Update,
}

/// What is known, and not yet on disk.
#[derive(Default)]
pub(super) struct Settlement {
    pub(super) outcomes: Vec<Outcome>,
    pub(crate) calls: Vec<CallRecord>,
}

/// What a run is about to do. Unlike a settlement, it can be given up and prepared again.
#[derive(Default)]
pub(super) struct Claims {
    /// The records that need no call.
    pub(super) kept_back: Vec<(Record, RecordAction)>,
    pub(crate) calls: Vec<PlannedCall>,
}

impl Claims {
    pub(crate) fn is_empty(&self) -> bool {
        self.kept_back.is_empty() && self.calls.is_empty()
    }

    /// Those that stand, and are not settled as delivered.
    fn withdrawals(&self) -> Vec<&Record> {
        use RecordAction::{Outdated, Renew, Unchanged};
        let kept =
            self.kept_back.iter().filter(|(_, action)| !matches!(action, Outdated(_) | Renew(..) | Unchanged(..)));
        let all = kept.map(|(record, _)| record).chain(self.calls.iter().flat_map(PlannedCall::records));
        all.filter(|record| record.traits.withdrawal.is_some()).collect()
    }
}

impl Sender {
    pub(crate) async fn write(
        &self,
        settlement: &Settlement,
        claims: &Claims,
        standing: Commit,
    ) -> Result<DeliveryReport> {
        let mut moves = self.moves();
        let mut delivered = Vec::new();
        let mut unknown = Vec::new();
        for Outcome { records, event, note, also } in &settlement.outcomes {
            moves.add(records, *event, note.as_deref(), also.clone());
            delivered.extend(records.iter().filter(|_| *event == Event::Delivered));
            unknown.extend(records.iter().filter(|_| matches!(event, Event::Unknown { .. } | Event::CutShort)));
        }
        self.note_overtaken(&delivered, true, &mut moves).await?;
        self.note_overtaken(&unknown, false, &mut moves).await?;
        let mut renewed = Vec::new();
        for (record, action) in &claims.kept_back {
            match action {
                RecordAction::Unchanged(output, correlation_id) => {
                    delivered.push(record);
                    let also = Update { correlation_id: correlation_id.clone(), ..self.stamped() };
                    moves.add_mapped([(record, Some(*output))], Event::Unchanged, None, also)
                }
                RecordAction::Fail((category, why)) => {
                    moves.add([record], Event::TransformFailed(*category), Some(why), self.stamped())
                }
                RecordAction::Unreleased => moves.add([record], Event::Hold, None, Update::default()),
                RecordAction::Outdated(why) => moves.add([record], Event::Supersede, Some(why), Update::default()),
                RecordAction::Renew(judged, why) => {
                    renewed.push((record, judged));
                    moves.add([record], Event::Supersede, Some(why), Update::default())
                }
                RecordAction::Needless(why) => moves.add([record], Event::Needless, Some(why), Update::default()),
                RecordAction::Task(why) => {
                    let also = Update { category: Patch::Set(Category::Configuration), ..Update::default() };
                    moves.add([record], Event::Hold, Some(why), also)
                }
                RecordAction::AwaitParent(why) => {
                    moves.add([record], Event::Hold, Some(why), Update { category: Patch::Clear, ..Update::default() })
                }
                RecordAction::Send(_) | RecordAction::Withdraw => 0,
            };
        }
        self.supersede_withdrawn(&claims.withdrawals(), &mut moves).await?;
        self.supersede_relatives(&delivered, &mut moves).await?;
        let mut commit = moves.into_commit();
        commit.add(standing);
        commit.intakes = self.copies(&renewed).await?;
        let holds_withdrawals = claims.kept_back.iter().any(|(_, action)| matches!(action, RecordAction::Task(_)));
        commit.documents.extend(holds_withdrawals.then(|| self.note_held()));

        // Apart, since half of a refused call is settled first and then claimed.
        let mut moves = self.moves();
        claims.calls.iter().for_each(|call| self.claim(call, &mut moves));
        commit.moves.extend(moves.into_commit().moves);
        let log = |call: &CallRecord| self.pipeline.log(call.entry(self.base.now()), Some(call.id.to_string()));
        commit.entries.extend(settlement.calls.iter().map(log));
        Ok(DeliveryReport { calls: settlement.calls.len() as u64, ..self.commit(commit).await? })
    }
}
