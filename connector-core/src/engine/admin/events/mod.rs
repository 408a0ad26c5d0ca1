//! Reading the log of events, with what its entries point to.

mod position;

use serde::Serialize;

pub use position::Position;

use super::AdminService;
use super::outcomes::Outcome;
use crate::engine::access::Redact;
use crate::engine::base::from_text;
use crate::engine::delivery::Step;
use crate::engine::intake::FetchRun;
use crate::model::{Fault, FaultSide, PipelineKey, Record, RecordId, State, Timestamp};
use crate::store::{EVENT_LOG, LogEntry, LogQuery, NewStanding, StoredEvent};
use crate::{Error, Result};

const ENTRIES_A_READ: usize = 200;
/// A read ends with the entry that brings it to so many.
const EVENTS_A_READ: usize = 1000;

/// Something that happened in a pipeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Event {
    /// Save it with what you make of the event. A stream that is opened with it starts at the next.
    pub position: Position,
    /// When it happened.
    pub at: Timestamp,
    /// The slug of the pipeline.
    pub pipeline: String,
    /// What happened.
    pub kind: EventKind,
}

/// What can happen. Ids, errors and reasons are looked up as the event is read, so erasure and retention reach them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A record was delivered, failed, died, was superseded, discarded or held, or was put back in the queue.
    ///
    /// Its arrival is an event only if it starts dead, as a reject does, or superseded.
    Record(Outcome),
    /// Trouble began to hold the pipeline up on this side, or became of another category.
    FaultRaised(FaultSide, Fault),
    /// It ended, or the pipeline was saved, which has a receiver tried afresh.
    FaultCleared(FaultSide),
    /// A reading of the source ended. Once retention has taken its record, it has only its id and outcome.
    RunEnded(Box<FetchRun>),
}

impl Redact for Event {
    fn redact(&mut self) {
        match &mut self.kind {
            EventKind::Record(outcome) => outcome.redact(),
            EventKind::RunEnded(run) => run.withdrawn.clear(),
            EventKind::FaultRaised(..) | EventKind::FaultCleared(_) => {}
        }
    }
}

impl AdminService<'_> {
    /// Checks that the position is of this database, and makes [`Position::NOW`] one that can be kept.
    pub(crate) async fn event_position(&self, position: Position) -> Result<Position> {
        if position == Position::START {
            return Ok(position);
        }
        let after = (position != Position::NOW).then(|| position.entry - 1);
        let found = self.base.store.entries(&LogQuery { after, ..LogQuery::new(EVENT_LOG, 1) }).await?.pop();
        let end_of = |entry: LogEntry| Position { entry: entry.id, events: u32::MAX as usize, at: entry.at };
        match after {
            None => Ok(found.map_or(Position::START, end_of)),
            Some(_) if found.is_some_and(|it| (it.id, it.at) == (position.entry, position.at)) => Ok(position),
            Some(_) => Err(Error::invalid(
                "this database has no event at that position, so it is another one, or was restored from a backup; \
                 start from `Position::START`",
            )),
        }
    }

    /// The next events that the caller may see, and the cursor after them. `None` if nothing is new.
    pub(crate) async fn events_after(&self, (after, had): (i64, usize)) -> Result<Option<(Vec<Event>, (i64, usize))>> {
        let query = LogQuery { after: Some(after), ..LogQuery::new(EVENT_LOG, ENTRIES_A_READ) };
        let mut events = Vec::new();
        let mut last = None;
        for entry in self.base.store.entries(&query).await? {
            let had = if last.replace(entry.id).is_none() { had } else { 0 };
            let key = entry.pipeline.unwrap_or_default();
            let pipeline = self.catalog.owner_in(&self.catalog.known_snapshot(), self.caller, key).await?;
            let Some(pipeline) = pipeline else { continue };
            let event = |(kind, events)| {
                let position = Position { entry: entry.id, events, at: entry.at };
                self.caller.visible(Event { position, at: entry.at, pipeline: pipeline.spec.slug.clone(), kind })
            };
            events.extend(self.events_in(key, &entry).await?.into_iter().zip(1..).skip(had).map(event));
            if events.len() >= EVENTS_A_READ {
                break;
            }
        }
        Ok(last.map(|last| (events, (last, 0))))
    }

    async fn events_in(&self, key: PipelineKey, entry: &LogEntry) -> Result<Vec<EventKind>> {
        Ok(vec![match from_text(EVENT_LOG, &entry.body)? {
            StoredEvent::Records(standing, ranges) => {
                let numbers = ranges.into_iter().flat_map(|(first, last)| first..=last);
                let ids = Vec::from_iter(numbers.map(|number| RecordId::new(key, number)));
                let mut events = Vec::with_capacity(ids.len());
                for record in self.base.records_by_id(&ids).await? {
                    events.push(EventKind::Record(self.outcome_then(record, standing, entry.at).await?));
                }
                return Ok(events);
            }
            StoredEvent::FaultRaised { side, category, since, subject } => {
                let logged = self.catalog.log_about::<Fault>(key, subject).await?.pop().map(|logged| logged.what);
                EventKind::FaultRaised(
                    side,
                    logged.unwrap_or(Fault::new(category, "its reason is no longer kept", since)),
                )
            }
            StoredEvent::FaultCleared(side) => EventKind::FaultCleared(side),
            StoredEvent::RunEnded { run: id, outcome } => {
                let logged = self.catalog.log_about::<FetchRun>(key, id.clone()).await?.pop().map(|logged| logged.what);
                let mut run = logged.unwrap_or(FetchRun { id, outcome, ..FetchRun::default() });
                self.intake.name_withdrawn(&mut run).await?;
                EventKind::RunEnded(run.into())
            }
        }])
    }

    /// The record as it stood at that time. If it has moved on since, its story tells why it failed.
    async fn outcome_then(&self, mut record: Record, then: NewStanding, at: Timestamp) -> Result<Outcome> {
        let NewStanding(state, attempts, unproven) = then;
        if (record.state, record.attempts, record.updated_at) != (state, attempts, at) && !state.is_settled() {
            let steps = self.catalog.log_about::<Step>(record.id.pipeline(), record.id.to_string()).await?;
            let is_that = |step: &Step| (step.when, step.state) == (at, Some(state)) && step.is_failure_at(attempts);
            match steps.into_iter().map(|logged| logged.what).find(is_that) {
                Some(step) => (record.category, record.error) = (step.category, step.note),
                None if record.state == State::Discarded || record.reject.is_none() => {
                    (record.category, record.error) = (None, None);
                }
                None => {}
            }
        }
        Ok(Record { state, attempts, unproven, ..record }.into())
    }
}
