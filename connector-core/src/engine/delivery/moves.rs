//! Turns events into a commit: the machine decides each change, equal changes are grouped, and stories are kept.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::engine::access::{AuditEntry, Caller};
use crate::engine::base::{Base, Loggable};
use crate::engine::catalog::PipelineRevision;
use crate::model::{CallId, Category, Digest, Record, RecordId, State, Timestamp};
use crate::rules::{Change, Event, Standing, next};
use crate::store::{Commit, DocumentWrite, LogEntry, Move, NewStanding, Patch, Update};

/// Errors are grouped and listed, and some quote a receiver, so their length is bounded.
const LONGEST_ERROR: usize = 1000;

/// One thing that happened to a record.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Step {
    /// When.
    pub when: Timestamp,
    /// What, such as `received`, `refused` or `replayed`.
    pub event: String,
    /// The state that it led to.
    pub state: Option<State>,
    /// The attempt that it spent, from 1.
    pub attempt: Option<u32>,
    /// The category of the failure.
    pub category: Option<Category>,
    /// The error or the reason. It may quote the receiver.
    pub note: Option<String>,
    /// The call that it happened in.
    pub call: Option<CallId>,
    /// The operator who did it.
    pub actor: Option<String>,
}

impl Step {
    const PUT_OFF: &str = "put off";

    /// Whether it is the failure that left a record with this many attempts spent.
    pub(crate) fn is_failure_at(&self, attempts: u32) -> bool {
        self.attempt == Some(attempts) || self.event == Self::PUT_OFF
    }

    pub(crate) fn new(when: Timestamp, event: &str) -> Self {
        let event = event.to_owned();
        Self { when, event, state: None, attempt: None, category: None, note: None, call: None, actor: None }
    }
}

impl Loggable for Step {
    const LOG: &str = "step";
}

/// The name of an event in a record's story. The usual way through is left out: the record's own row tells it.
fn told_as(event: Event, change: Change, is_correction: bool) -> Option<&'static str> {
    Some(match event {
        Event::Claim | Event::Delivered | Event::NotTaken | Event::Unchanged | Event::Annotate => return None,
        Event::Overtake { .. } => return None,
        Event::Retrial { .. } if change.keeps_times => return None,
        Event::Retrial { .. } => "given another chance",
        Event::Replay { .. } | Event::Copy | Event::Supersede if is_correction => "corrected",
        Event::Copy => "sent again",
        Event::Release => "released",
        Event::Hold => "held",
        Event::TransformFailed(_) => "held back",
        Event::PutOff { .. } => Step::PUT_OFF,
        Event::Unknown { .. } => "outcome unknown",
        Event::CutShort => "cut short by a shutdown",
        Event::Refused(..) => "refused",
        Event::Replay { .. } => "replayed",
        Event::Amend => "still unreadable",
        Event::Supersede => "superseded",
        Event::Discard | Event::Needless => "discarded",
    })
}

/// A factor for a delay. It only shortens, so that a record is always due after the delay that the settings name.
pub(super) fn jitter() -> f64 {
    1.0 - fastrand::f64() / 5.0
}

pub(crate) struct Moves<'a> {
    base: &'a Base,
    caller: &'a Caller,
    pipeline: &'a PipelineRevision,
    now: Timestamp,
    /// One for the whole commit, so that equal changes stay equal.
    jitter: f64,
    groups: HashMap<(State, Update), Group>,
    entries: Vec<LogEntry>,
}

#[derive(Default)]
struct Group {
    records: Vec<(RecordId, Option<Digest>)>,
    /// The latest change to any of them that was seen.
    changed: u64,
}

impl<'a> Moves<'a> {
    pub(crate) fn new(base: &'a Base, caller: &'a Caller, pipeline: &'a PipelineRevision) -> Self {
        Self { base, caller, pipeline, now: base.now(), jitter: jitter(), groups: HashMap::new(), entries: Vec::new() }
    }

    /// Commits an operator's act on `count` records together with its entry, unless there are none.
    pub(crate) async fn commit_act(
        self,
        action: &str,
        count: u64,
        why: &str,
        document: Option<DocumentWrite>,
    ) -> Result<u64> {
        let Self { base, pipeline, .. } = self;
        if count > 0 {
            let entry = self.audit(action, Some(why));
            base.commit(self.into_commit().with_documents(document).with_entry(entry)).await?;
            base.wakes.wake(pipeline.key);
        }
        Ok(count)
    }

    /// The audit entry for the act that makes these changes.
    pub(crate) fn audit(&self, action: &str, why: Option<&str>) -> LogEntry {
        let mut ids = Vec::from_iter(self.groups.values().flat_map(|group| &group.records).map(|(id, _)| *id));
        ids.sort_unstable();
        let why = why.map(|why| &why[..why.floor_char_boundary(LONGEST_ERROR)]);
        self.pipeline.log(AuditEntry::on_records(self.caller.actor(), action, &ids, why).entry(self.now), None)
    }

    /// Applies an event to those of the records that it can happen to, and returns how many they are.
    ///
    /// `note` is the error of a failure or the reason for an act; `also` is what else to write.
    pub(crate) fn add<'r>(
        &mut self,
        records: impl IntoIterator<Item = &'r Record>,
        event: Event,
        note: Option<&str>,
        also: Update,
    ) -> u64 {
        self.add_mapped(records.into_iter().map(|record| (record, None)), event, note, also)
    }

    /// As [`Self::add`], with the digest of what each record maps to.
    pub(super) fn add_mapped<'r>(
        &mut self,
        records: impl IntoIterator<Item = (&'r Record, Option<Digest>)>,
        event: Event,
        note: Option<&str>,
        also: Update,
    ) -> u64 {
        let policy = (&self.pipeline.spec.delivery).into();
        let changes = records.into_iter().filter_map(|(record, output)| {
            let change = next(record.into(), event, policy)?;
            let times = change.keeps_times.then_some((record.updated_at, record.due_at));
            Some(((record.state, change, times), record, output))
        });
        let changes = Vec::from_iter(changes);
        let note = note.map(|note| &note[..note.floor_char_boundary(LONGEST_ERROR)]);
        for alike in changes.chunk_by(|left, right| left.0 == right.0) {
            let (from, change, times) = alike[0].0;
            if let Some(entry) = self.log_entry(event, change, note, &also) {
                let about = |id: RecordId| LogEntry { subject: Some(id.to_string()), ..entry.clone() };
                self.entries.extend(alike.iter().map(|(_, record, _)| about(record.id)));
            }
            let mut update = self.update(event, change, note, also.clone());
            if let Some((updated_at, due_at)) = times {
                (update.updated_at, update.due_at) = (updated_at, also.due_at.or(due_at));
            }
            let group = self.groups.entry((from, update)).or_default();
            for (_, record, output) in alike {
                group.records.push((record.id, *output));
                group.changed = group.changed.max(record.changed);
            }
        }
        changes.len() as u64
    }

    fn update(&self, event: Event, change: Change, note: Option<&str>, also: Update) -> Update {
        let noted = note.map_or(Patch::Keep, |note| Patch::Set(note.to_owned()));
        let (category, error) = match (event, change.category) {
            (_, Some(category)) => (Patch::Set(category), noted),
            (Event::Delivered | Event::Unchanged | Event::Replay { .. }, _) => (Patch::Clear, Patch::Clear),
            (Event::PutOff { .. }, _) => (Patch::Clear, noted),
            (Event::Discard, _) => (Patch::Keep, noted),
            (Event::Release, _) => (Patch::Clear, Patch::Clear),
            (Event::Needless, _) => (Patch::Clear, noted),
            (Event::Hold, _) if note.is_none() => (Patch::Clear, Patch::Clear),
            (Event::Hold, _) => (also.category.clone(), noted),
            _ => (also.category.clone(), also.error.clone()),
        };
        let Standing { state, attempts, in_doubt, unproven, retrials, maybe_stored, overtaken, .. } = change.to;
        Update {
            state,
            attempts,
            in_doubt,
            unproven,
            retrials,
            maybe_stored,
            overtaken,
            due_at: change.delay.map(|delay| self.now + delay.mul_f64(self.jitter)),
            updated_at: self.now,
            replayed: matches!(event, Event::Replay { .. } | Event::Copy),
            category,
            error,
            // What a settled record went out with stays as it is. The copy carries the correction.
            correction: also.correction.filter(|_| event != Event::Copy),
            ..also
        }
    }

    fn log_entry(&self, event: Event, change: Change, note: Option<&str>, also: &Update) -> Option<LogEntry> {
        let name = told_as(event, change, also.correction.is_some())?;
        let step = Step {
            state: Some(change.to.state).filter(|_| !change.keeps_times),
            attempt: change.category.map(|_| change.to.attempts),
            category: change.category,
            note: note.map(str::to_owned),
            call: also.call,
            actor: self.caller.name().map(str::to_owned),
            ..Step::new(self.now, name)
        };
        Some(self.pipeline.log(step.entry(self.now), None))
    }

    /// It conflicts if any of its records has changed since it was read, even if that is in the same state again.
    pub(crate) fn into_commit(self) -> Commit {
        let to_move = |((from, update), Group { mut records, changed }): (_, Group)| {
            records.sort_unstable_by_key(|(id, _)| *id);
            let outputs = records.iter().map(|(_, output)| *output).collect::<Option<_>>().unwrap_or_default();
            let records = records.into_iter().map(|(id, _)| id).collect();
            Move { outputs, unchanged_since: Some(changed), ..Move::new(records, from, update) }
        };
        let mut moves: Vec<Move> = self.groups.into_iter().map(to_move).collect();
        moves.sort_unstable_by_key(|group| group.records.first().copied());
        let mut entries = self.entries;
        for Move { records, update, .. } in moves.iter().filter(|group| is_news(group)) {
            entries.extend(NewStanding(update.state, update.attempts, update.unproven).entries(records, self.now));
        }
        Commit { moves, entries, ..Commit::default() }
    }
}

/// Whether hosts are told of it: every failure, and every change of state but into a call and back out of it.
fn is_news(Move { from, update, .. }: &Move) -> bool {
    match (*from, update.state) {
        (_, State::Sending) | (State::Sending, State::Waiting) => false,
        (from, to) => from != to || !to.is_settled() && matches!(update.error, Patch::Set(_)),
    }
}
