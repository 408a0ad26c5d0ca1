//! Calls, and putting each on disk just before it is made.

use super::Sender;
use super::prepare::Shaped;
use crate::engine::moves::Moves;
use crate::model::{CallId, Record};
use crate::rules::Event;
use crate::sha256::Sha256;
use crate::store::Update;

pub(super) struct Member {
    pub(super) record: Record,
    pub(super) shaped: Shaped,
}

/// A call. Until it is claimed, its records are still in the queue on disk.
pub(super) struct Planned {
    pub(super) id: CallId,
    pub(super) members: Vec<Member>,
    /// It is part of a call that was refused.
    pub(super) is_half: bool,
    /// It is made to learn whether a call that keeps being turned away is itself the cause.
    pub(super) is_trial: bool,
}

impl Planned {
    pub(super) fn records(&self) -> impl Iterator<Item = &Record> {
        self.members.iter().map(|member| &member.record)
    }

    pub(super) fn external_ids(&self) -> impl Iterator<Item = &String> {
        self.records().filter_map(|record| record.external_id.as_ref())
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
            hash.update(record.replays.wrapping_add(record.overtaken).to_be_bytes());
            hash.update(shaped.value.as_str());
        }
        let hash = hash.finish();
        Planned { id: CallId(std::array::from_fn(|at| hash[at])), members, is_half: false, is_trial: false }
    }

    pub(super) fn stamped(&self) -> Update {
        Update { mapping: Some(self.parts.mapping.clone()), ..Update::default() }
    }

    pub(super) fn claim(&self, call: &Planned, moves: &mut Moves<'_>) {
        let members = call.members.iter().map(|member| (&member.record, member.shaped.output));
        moves.add_mapped(members, Event::Claim, None, Update { call: Some(call.id), ..self.stamped() });
    }
}
