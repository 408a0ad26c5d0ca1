//! Turns events into a commit: the machine decides each change, equal changes are grouped, and stories are kept.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Connector;
use super::catalog::Entry;
use super::logs::Loggable;
use crate::model::{CallId, Category, Record, RecordId, State, Timestamp};
use crate::rules::{Change, Event, Standing, next};
use crate::store::{Commit, LogEntry, Move, Patch, Update};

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
    pub(super) fn new(when: Timestamp, event: &str) -> Self {
        let event = event.to_owned();
        Self { when, event, state: None, attempt: None, category: None, note: None, call: None, actor: None }
    }
}

impl Loggable for Step {
    const LOG: &str = "step";
}

/// The name of an event in a record's story. The usual way through is left out: the record's own row tells it.
fn told_as(event: Event) -> Option<&'static str> {
    Some(match event {
        Event::Claim | Event::Delivered | Event::NotTaken | Event::Unchanged => return None,
        Event::Release => "released",
        Event::Hold => "held",
        Event::Unfit(_) => "held back",
        Event::Unknown { .. } => "outcome unknown",
        Event::Refused(_) => "refused",
        Event::Replay { .. } => "replayed",
        Event::Amend => "still unreadable",
        Event::Supersede => "superseded",
        Event::Discard => "discarded",
    })
}

/// A factor for a delay. It only shortens, so that a record is always due after the delay that the settings name.
pub(super) fn jitter() -> f64 {
    1.0 - fastrand::f64() / 5.0
}

pub(super) struct Moves<'a> {
    pipeline: &'a Entry,
    actor: Option<&'a str>,
    now: Timestamp,
    /// One for the whole commit, so that equal changes stay equal.
    jitter: f64,
    groups: HashMap<(State, Update), Vec<RecordId>>,
    entries: Vec<LogEntry>,
}

impl Connector {
    pub(super) fn moves<'a>(&'a self, pipeline: &'a Entry) -> Moves<'a> {
        let (groups, entries) = Default::default();
        Moves { pipeline, actor: self.actor.as_deref(), now: self.now(), jitter: jitter(), groups, entries }
    }
}

impl Moves<'_> {
    /// Applies an event to those of the records that it can happen to, and returns how many they are.
    ///
    /// `note` is the error of a failure or the reason for an act; `also` is what else to write.
    pub(super) fn add<'r>(
        &mut self,
        records: impl IntoIterator<Item = &'r Record>,
        event: Event,
        note: Option<&str>,
        also: Update,
    ) -> u64 {
        let mut alike: Vec<(Standing, Vec<RecordId>)> = Vec::new();
        for record in records {
            match alike.iter_mut().find(|(standing, _)| *standing == record.into()) {
                Some((_, ids)) => ids.push(record.id),
                None => alike.push((record.into(), vec![record.id])),
            }
        }
        let note = note.map(|note| &note[..note.floor_char_boundary(LONGEST_ERROR)]);
        let mut moved = 0;
        for (from, ids) in alike {
            let Some(change) = next(from, event, (&self.pipeline.spec.delivery).into()) else { continue };
            moved += ids.len() as u64;
            self.tell(&ids, event, change, note, also.call);
            let update = self.update(event, change, note, also.clone());
            self.groups.entry((from.state, update)).or_default().extend(ids);
        }
        moved
    }

    fn update(&self, event: Event, change: Change, note: Option<&str>, also: Update) -> Update {
        let noted = note.map_or(Patch::Keep, |note| Patch::Set(note.to_owned()));
        let (category, error) = match (event, change.category) {
            (_, Some(category)) => (Patch::Set(category), noted),
            (Event::Delivered | Event::Unchanged | Event::Replay { .. }, _) => (Patch::Clear, Patch::Clear),
            (Event::Discard, _) => (Patch::Keep, noted),
            _ => (Patch::Keep, also.error.clone()),
        };
        Update {
            state: change.to.state,
            attempts: change.to.attempts,
            in_doubt: change.to.in_doubt,
            due_at: change.delay.map(|delay| self.now + delay.mul_f64(self.jitter)),
            updated_at: self.now,
            replayed: matches!(event, Event::Replay { .. }),
            category,
            error,
            ..also
        }
    }

    fn tell(&mut self, ids: &[RecordId], event: Event, change: Change, note: Option<&str>, call: Option<CallId>) {
        let Some(name) = told_as(event) else { return };
        let step = Step {
            state: Some(change.to.state),
            attempt: change.category.map(|_| change.to.attempts),
            category: change.category,
            note: note.map(str::to_owned),
            call,
            actor: self.actor.map(str::to_owned),
            ..Step::new(self.now, name)
        };
        let entry = step.entry(self.pipeline, None, self.now);
        self.entries.extend(ids.iter().map(|id| LogEntry { subject: Some(id.to_string()), ..entry.clone() }));
    }

    pub(super) fn into_commit(self) -> Commit {
        let mut moves: Vec<Move> = self.groups.into_iter().map(|((from, to), ids)| Move::new(ids, from, to)).collect();
        moves.iter_mut().for_each(|group| group.records.sort_unstable());
        moves.sort_unstable_by_key(|group| group.records.first().copied());
        Commit { moves, entries: self.entries, ..Commit::default() }
    }
}
