//! Puts calls on disk before they are sent, and takes up those that a crash left there.

use std::collections::BTreeMap;

use super::prepare::{Batch, Fate, Shaped};
use super::{DeliveryReport, Sender};
use crate::Result;
use crate::engine::moves::Moves;
use crate::model::{CallId, Record, State};
use crate::rules::{Event, plan_calls};
use crate::sha256::Sha256;
use crate::store::{RecordQuery, Update};

pub(super) struct Member {
    pub(super) record: Record,
    pub(super) shaped: Shaped,
}

pub(super) struct Planned {
    pub(super) id: CallId,
    pub(super) members: Vec<Member>,
}

impl Planned {
    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.members.iter().map(|member| &member.record)
    }
}

impl Sender {
    /// A call whose id follows from its members and their content, so that any process arrives at the same one.
    pub(super) fn plan(&self, members: Vec<Member>) -> Planned {
        let spec = &self.entry.spec;
        let mut hash = Sha256::new();
        for label in [&spec.id, &spec.sender, &spec.register] {
            hash.update(label.as_deref().unwrap_or_default());
            hash.update([0]);
        }
        for Member { record, shaped } in &members {
            hash.update(record.id.as_i64().to_be_bytes());
            hash.update(record.replays.to_be_bytes());
            hash.update(shaped.value.as_str());
        }
        let hash = hash.finish();
        Planned { id: CallId(std::array::from_fn(|at| hash[at])), members }
    }

    fn stamped(&self) -> Update {
        Update { mapping: Some(self.parts.mapping.clone()), ..Update::default() }
    }

    /// Adds the moves that put these records in their calls.
    pub(super) fn enter(&self, calls: &[Planned], moves: &mut Moves<'_>) {
        for call in calls {
            for alike in call.members.chunk_by(|left, right| left.shaped.output == right.shaped.output) {
                let also = Update { call: Some(call.id), output: alike[0].shaped.output, ..self.stamped() };
                moves.add(alike.iter().map(|member| &member.record), Event::Claim, None, also);
            }
        }
    }

    /// Writes the fate of every record in one commit, and returns the calls to make.
    pub(super) async fn claim(&self, batch: Batch) -> Result<(Vec<Planned>, DeliveryReport)> {
        let mut moves = self.connector.moves(&self.entry);
        let (mut members, mut unchanged) = (Vec::with_capacity(batch.records.len()), Vec::new());
        for (record, fate) in batch.records {
            match fate {
                Fate::Send(shaped) => members.push(Member { record, shaped }),
                Fate::Unchanged(output, correlation_id) => {
                    moves.add([&record], Event::Unchanged, None, Update { output, correlation_id, ..self.stamped() });
                    unchanged.push(record);
                }
                Fate::Unfit((category, reason)) => {
                    moves.add([&record], Event::Unfit(category), Some(&reason), self.stamped());
                }
                Fate::Unreleased => {
                    moves.add([&record], Event::Hold, None, Update::default());
                }
                Fate::Outdated => {
                    moves.add([&record], Event::Supersede, Some("a newer version was delivered"), Update::default());
                }
            }
        }
        self.supersede_earlier(&unchanged.iter().collect::<Vec<_>>(), &mut moves).await?;
        let groups = plan_calls(members, self.parts.deliverer.call_size(), |member| &member.record);
        let mut calls: Vec<Planned> = groups.into_iter().map(|members| self.plan(members)).collect();
        self.enter(&calls, &mut moves);
        let report = self.commit(moves.into_commit()).await?;
        calls.iter_mut().flat_map(|call| &mut call.members).for_each(|member| member.record.state = State::Sending);
        Ok((calls, report))
    }

    /// Records that are `sending` when a lease is taken were left by a holder that died: their outcome is unknown.
    pub(super) async fn recover(&self) -> Result<DeliveryReport> {
        let query = RecordQuery::new(self.filter().state(State::Sending), i32::MAX as usize);
        let mut calls: BTreeMap<Option<CallId>, Vec<Record>> = BTreeMap::new();
        for record in self.connector.store().records(&query).await? {
            calls.entry(record.call).or_default().push(record);
        }
        if calls.is_empty() {
            return Ok(DeliveryReport::default());
        }
        let mut moves = self.connector.moves(&self.entry);
        for (call, records) in calls {
            let (event, note) = (Event::Unknown { alone: records.len() == 1 }, "the worker stopped during the call");
            moves.add(&records, event, Some(note), Update { call, ..Update::default() });
        }
        self.commit(moves.into_commit()).await
    }
}
