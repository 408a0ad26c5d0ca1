//! Calls, and putting each on disk just before it is made.

use std::sync::Arc;

use super::Sender;
use super::moves::Moves;
use crate::deliverer::CallIds;
use crate::memory::Room;
use crate::model::{CallId, Digest, Json, Record};
use crate::rules::Event;
use crate::store::Update;

pub(super) struct Member {
    pub(crate) record: Record,
    pub(super) transformed: Transformed,
    /// That of its batch.
    pub(super) _room: Arc<Room>,
}

impl Member {
    pub(super) fn round(&self) -> u32 {
        self.record.replays.wrapping_add(self.record.overtaken)
    }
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
    pub(crate) fn plan(&self, members: Vec<Member>) -> PlannedCall {
        let contents = members.iter().map(|member| (member.record.id, member.round(), &member.transformed.value));
        PlannedCall { id: CallIds::new(&self.pipeline.spec).of(contents), members, is_half: false, is_trial: false }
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
