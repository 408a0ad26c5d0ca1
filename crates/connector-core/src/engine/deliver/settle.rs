//! Writes what happened to a run's records, in one commit.

use std::collections::HashMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::claim::Planned;
use super::send::{Answered, Answers};
use super::{DeliveryReport, Sender};
use crate::deliverer::Reply;
use crate::engine::guard::Tries;
use crate::engine::logs::Loggable;
use crate::engine::moves::Moves;
use crate::model::{CallId, Category, Direction, Failure, FailureKind, Record};
use crate::rules::Event;
use crate::store::{LogEntry, Update};
use crate::{ErrorKind, Result};

const RETRY_STORE_AFTER: Duration = Duration::from_millis(500);
const LONGEST_KEPT_REPLY: usize = 64 << 10;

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
    fn new(id: CallId, size: usize, failure: Option<&Failure>, took: Duration) -> Self {
        let error = failure.map(|failure| match failure.kind {
            FailureKind::Reject => "the receiver refused its content".to_owned(),
            _ => failure.reason.clone(),
        });
        let (records, millis, category) = (size as u64, took.as_millis() as u64, failure.map(Failure::category));
        Self { id, records, delivered: 0, correlation_id: None, category, error, millis, reply: None }
    }
}

pub(super) struct Settled {
    pub(super) report: DeliveryReport,
    /// Some records returned to the head of the queue.
    pub(super) went_back: bool,
    pub(super) stopped_by: Option<Failure>,
}

/// When a receiver refuses several records one by one and takes none, the fault is ours and not theirs.
fn refuses_everything(answered: &[Answered]) -> bool {
    let refused = |it: &&Answered| it.answer.as_ref().is_err_and(|failure| failure.kind == FailureKind::Reject);
    let refused: Vec<&Record> = answered.iter().filter(refused).flat_map(|it| it.call.records()).collect();
    // Records that were each found bad before are no new evidence when their retries meet in one run.
    let fresh = refused.iter().filter(|record| record.attempts == 0).count();
    let suspected = refused.iter().any(|record| record.category == Some(Category::Configuration));
    refused.len() == answered.len() && (fresh > 1 || (refused.len() > 1 && suspected))
}

impl Sender {
    /// Keeps trying while the database is away, since giving up would have the calls made again.
    pub(super) async fn settle(&self, answers: Answers, halt: &CancellationToken) -> Result<Settled> {
        let (mut tries, mut last_chances) = (Tries::default(), 3);
        loop {
            match tries.settle(self.try_to_settle(&answers).await).await {
                Ok(Some(settled)) => return Ok(settled),
                Ok(None) => {}
                Err(error) if error.kind() == ErrorKind::Unavailable && last_chances > 0 => {
                    last_chances -= i32::from(halt.is_cancelled());
                    tokio::time::sleep(RETRY_STORE_AFTER).await;
                }
                Err(error) => return Err(error),
            }
        }
    }

    async fn try_to_settle(&self, answers: &Answers) -> Result<Settled> {
        let mut moves = self.connector.moves(&self.entry);
        let halved = answers.halved.iter();
        let mut calls: Vec<_> =
            halved.map(|(id, size, why, took)| CallRecord::new(*id, *size, Some(why), *took)).collect();
        let (mut delivered, mut stopped_by) = (Vec::new(), None);
        let mut went_back = !answers.never_begun.is_empty();
        let misconfigured = refuses_everything(&answers.answered);
        for Answered { call, answer, took } in &answers.answered {
            let mut logged = CallRecord::new(call.id, call.members.len(), answer.as_ref().err(), *took);
            match answer {
                Ok(reply) => {
                    let taken = take_reply(call, reply, &mut moves);
                    (logged.delivered, logged.correlation_id) = (taken.len() as u64, reply.correlation_id.clone());
                    // With nothing taken it is no receipt, and no erasure could find what it quotes.
                    logged.reply = self.receipt_text(reply).filter(|_| !taken.is_empty());
                    delivered.extend(taken);
                    went_back |= reply.others_wait;
                }
                Err(failure) => {
                    let event = failure_event(failure.kind, call.members.len() == 1, misconfigured);
                    moves.add(
                        call.records(),
                        event,
                        Some(&failure.reason),
                        Update { call: Some(call.id), ..Update::default() },
                    );
                    if failure.kind != FailureKind::Reject {
                        went_back = true;
                        stopped_by.get_or_insert_with(|| failure.clone());
                    }
                }
            }
            calls.push(logged);
        }
        if misconfigured {
            let reason =
                "the receiver refused every record, each on its own; check the mapping and the delivery settings";
            stopped_by = Some(Failure::configuration(reason));
        }
        moves.add(answers.never_begun.iter().flat_map(Planned::records), Event::NotTaken, None, Update::default());
        self.supersede_earlier(&delivered, &mut moves).await?;

        let mut commit = moves.into_commit();
        commit.entries.extend(calls.iter().map(|call| self.log_entry(call)));
        let report = DeliveryReport { calls: calls.len() as u64, ..self.commit(commit).await? };
        Ok(Settled { report, went_back, stopped_by })
    }

    fn receipt_text(&self, reply: &Reply) -> Option<String> {
        let text = reply.text.as_deref().filter(|_| self.entry.spec.direction == Direction::Export)?;
        Some(text[..text.floor_char_boundary(LONGEST_KEPT_REPLY)].to_owned())
    }

    fn log_entry(&self, call: &CallRecord) -> LogEntry {
        call.entry(&self.entry, Some(call.id.to_string()), self.connector.now())
    }
}

fn failure_event(kind: FailureKind, alone: bool, misconfigured: bool) -> Event {
    match kind {
        FailureKind::Unavailable | FailureKind::Blocked => Event::NotTaken,
        FailureKind::Retry => Event::Unknown { alone },
        FailureKind::Reject if !misconfigured => Event::Refused(Category::Permanent),
        FailureKind::Reject | FailureKind::Configuration => Event::Refused(Category::Configuration),
    }
}

/// Adds the moves that a reply asks for, and returns the records that were delivered.
fn take_reply<'a>(call: &'a Planned, reply: &Reply, moves: &mut Moves<'_>) -> Vec<&'a Record> {
    let rejected: HashMap<usize, &str> = reply.rejected.iter().map(|(place, why)| (*place, why.as_str())).collect();
    let answered = Update { correlation_id: reply.correlation_id.clone(), ..Update::default() };
    let mut others = Vec::with_capacity(call.members.len());
    for (place, record) in call.records().enumerate() {
        match rejected.get(&place) {
            Some(why) => {
                let also = Update { call: Some(call.id), ..answered.clone() };
                moves.add([record], Event::Refused(Category::Permanent), Some(why), also);
            }
            None => others.push(record),
        }
    }
    if reply.others_wait {
        moves.add(others, Event::NotTaken, None, Update::default());
        return Vec::new();
    }
    moves.add(others.iter().copied(), Event::Delivered, None, answered);
    others
}
