//! Calls, and putting each on disk just before it is made.

use std::sync::Arc;

use super::Sender;
use super::moves::Moves;
use crate::memory::Room;
use crate::model::{CallId, Digest, Json, Record};
use crate::rules::Event;
use crate::sha256::Sha256;
use crate::store::Update;

pub(super) struct Member {
    pub(crate) record: Record,
    pub(super) transformed: Transformed,
    /// That of its batch.
    pub(super) _room: Arc<Room>,
}

/// A call. Until it is claimed, its records are still in the queue on disk.
pub(super) struct PlannedCall {
    pub(crate) id: CallId,
    pub(crate) members: Vec<Member>,
    /// It is part of a call that was refused.
    pub(super) is_half: bool,
    /// It is made to learn whether a call that keeps being turned away is itself the cause.
    pub(super) is_trial: bool,
}

impl PlannedCall {
    pub(crate) fn records(&self) -> impl Iterator<Item = &Record> {
        self.members.iter().map(|member| &member.record)
    }

    pub(crate) fn external_ids(&self) -> impl Iterator<Item = &String> {
        self.records().filter_map(|record| record.external_id.as_ref())
    }
}

impl Sender {
    /// A call whose id follows from its members and their content, so that any process arrives at the same one.
    pub(crate) fn plan(&self, members: Vec<Member>) -> PlannedCall {
        let spec = &self.pipeline.spec;
        let mut hash = Sha256::new();
        for label in [&spec.id, &spec.sender, &spec.register] {
            hash.update(label.as_deref().unwrap_or_default());
            hash.update([0]);
        }
        for Member { record, transformed, .. } in &members {
            hash.update(record.id.as_i64().to_be_bytes());
            hash.update(record.replays.wrapping_add(record.overtaken).to_be_bytes());
            hash.update(transformed.value.as_str());
        }
        let hash = hash.finish();
        PlannedCall { id: CallId(std::array::from_fn(|at| hash[at])), members, is_half: false, is_trial: false }
    }

    pub(super) fn stamped(&self) -> Update {
        Update { mapping: Some(self.parts.mapping.clone()), ..Update::default() }
    }

    pub(super) fn claim(&self, call: &PlannedCall, moves: &mut Moves<'_>) {
        let members = call.members.iter().map(|member| (&member.record, member.transformed.output));
        moves.add_mapped(members, Event::Claim, None, Update { call: Some(call.id), ..self.stamped() });
    }
}

pub(super) struct Transformed {
    pub(crate) value: Json,
    /// Set under `skip_unchanged`.
    pub(super) output: Option<Digest>,
    /// The external id may be among what was redacted, so it stays behind.
    pub(super) redacted: bool,
}
