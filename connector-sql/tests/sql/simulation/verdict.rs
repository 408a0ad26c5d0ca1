//! The three promises of delivery, checked against what the receiver got and what the source holds.

use std::collections::{HashMap, HashSet};

use connector_core::State;
use connector_core::model::{Record, RecordId};

use super::receiver::{Event, Got};
use super::source::{FIRST_BAD, Row};

const MAX_ATTEMPTS: usize = 5;

macro_rules! require {
    ($holds:expr, $($why:tt)*) => {
        if !$holds {
            return Err(format!($($why)*));
        }
    };
}

pub(super) struct Ending<'a> {
    pub(super) source: &'a [Vec<Row>],
    pub(super) events: &'a [Event],
    /// All but the rejects, each with what it holds.
    pub(super) records: &'a [(Record, Got)],
}

impl Ending<'_> {
    /// Returns how many good records are dead because they showed every sign of a bad one.
    pub(super) fn check(&self) -> Result<usize, String> {
        self.delivered_means_taken_and_nothing_older_follows()?;
        let framed = self.only_a_record_at_fault_is_left()?;
        self.a_repeat_follows_a_doubt_or_an_operator()?;
        self.attempts_are_spent_on_calls_and_bounded_in_an_outage()?;
        self.the_receiver_holds_what_the_source_does(&framed)?;
        Ok(framed.len())
    }

    fn calls(&self) -> impl Iterator<Item = (&[Got], bool)> {
        self.events.iter().filter_map(|event| match event {
            Event::Call { records, unknown, .. } => Some((records.as_slice(), *unknown)),
            _ => None,
        })
    }

    fn stored(&self, person: usize) -> Vec<Got> {
        self.calls()
            .flat_map(|(records, _)| records)
            .filter(|got| got.stored && !got.is_repeat && got.person == person)
            .copied()
            .collect()
    }

    fn version(&self, id: RecordId) -> Option<u32> {
        self.records.iter().find(|(record, _)| record.id == id)?.0.version.as_ref()?.parse().ok()
    }

    /// Whether the worker learnt that its last call passed. If not, it can only be delivered as unchanged, later on.
    fn was_acknowledged(&self, record: RecordId) -> bool {
        let outcome = |event: &Event| match event {
            Event::Call { records, unknown, .. } => {
                records.iter().find(|got| got.record == record).map(|got| got.stored && !unknown)
            }
            Event::Lost(records) => records.contains(&record).then_some(false),
            _ => None,
        };
        self.events.iter().rev().find_map(outcome) == Some(true)
    }

    fn delivered_means_taken_and_nothing_older_follows(&self) -> Result<(), String> {
        let delivered = || self.records.iter().filter(|(record, _)| record.state == State::Delivered);
        for (record, held) in delivered() {
            let is_no_newer = |id| id <= record.id || self.version(id) < self.version(record.id);
            let is_it = |got: &Got| got.value == held.value && is_no_newer(got.record);
            require!(self.stored(held.person).iter().any(is_it), "{} is delivered, and was never stored", record.id);
        }
        for (person, rows) in self.source.iter().enumerate() {
            // An undone edit brings a value back, so each stands for its earliest row that is not too old.
            let (stored, mut floor) = (self.stored(person), 0);
            for (nth, got) in stored.iter().enumerate() {
                let row = (floor..rows.len()).find(|&at| rows[at].value == got.value);
                require!(row.is_some(), "{got:?} followed a newer value that was delivered");
                let is_its_last = stored[nth + 1..].iter().all(|later| later.record != got.record);
                if is_its_last
                    && self.was_acknowledged(got.record)
                    && delivered().any(|(record, _)| record.id == got.record)
                {
                    floor = row.unwrap_or(floor);
                }
            }
        }
        Ok(())
    }

    fn only_a_record_at_fault_is_left(&self) -> Result<Vec<Got>, String> {
        let left = self.records.iter().filter(|(record, held)| !record.state.is_settled() && held.value < FIRST_BAD);
        let mut framed = Vec::new();
        for (record, held) in left {
            require!(record.state == State::Dead && self.looks_at_fault(record.id), "{record:?} is good, and is left");
            framed.push(*held);
        }
        Ok(framed)
    }

    /// It used up its attempts, the last alone and straight after another record had got through.
    fn looks_at_fault(&self, record: RecordId) -> bool {
        let calls: Vec<_> = self.calls().collect();
        let has_it = |records: &[Got]| records.iter().any(|got| got.record == record);
        let last = calls.iter().rposition(|(records, _)| has_it(records)).unwrap_or(0);
        let failures = calls.iter().filter(|(records, _)| has_it(records)).count() + self.times_lost(record);
        let since_its_last = calls[..last].iter().rev().take_while(|(records, _)| !has_it(records));
        let others_passed = since_its_last.into_iter().any(|(records, unknown)| got_through(records, *unknown));
        failures >= MAX_ATTEMPTS && calls[last].0.len() == 1 && others_passed
    }

    fn times_lost(&self, record: RecordId) -> usize {
        self.events.iter().filter(|event| matches!(event, Event::Lost(records) if records.contains(&record))).count()
    }

    fn a_repeat_follows_a_doubt_or_an_operator(&self) -> Result<(), String> {
        // The records that it is known to have, and each person's value if that is known and no call has been in doubt since.
        let (mut known, mut held, mut repeated) = (HashSet::new(), HashMap::new(), HashSet::new());
        let (mut asked_for, mut members) = (HashMap::<usize, usize>::new(), HashMap::new());
        // Each person and record that was in a call with an unknown outcome.
        let mut doubted = HashSet::new();
        for event in self.events {
            match event {
                Event::Call { id, records, unknown } => {
                    let ids = Vec::from_iter(records.iter().map(|got| got.record));
                    require!(*members.entry(id).or_insert(ids.clone()) == ids, "{id} was used for other members");
                    for got in records {
                        require!(
                            !known.contains(&got.record),
                            "{got:?} was sent again, though it was known to be stored"
                        );
                        let is_certain = |last: &Got| self.is_certain(*last, &doubted);
                        let is_held = held
                            .get(&got.person)
                            .copied()
                            .filter(is_certain)
                            .is_some_and(|last| last.value == got.value);
                        if is_held && repeated.insert(got.record) {
                            let wishes = asked_for.entry(got.person).or_default();
                            require!(*wishes > 0, "{got:?} repeats what the receiver holds, and nobody asked for it");
                            *wishes -= 1;
                        }
                        if got.stored && !unknown {
                            known.insert(got.record);
                            held.insert(got.person, *got);
                        } else if *unknown {
                            doubted.insert((got.person, got.record));
                            held.remove(&got.person);
                        }
                    }
                }
                Event::Lost(records) => {
                    known.retain(|record| !records.contains(record));
                    for (record, got) in self.records.iter().filter(|(record, _)| records.contains(&record.id)) {
                        doubted.insert((got.person, record.id));
                        held.remove(&got.person);
                    }
                }
                Event::Replay(person) => *asked_for.entry(*person).or_default() += 1,
                Event::ProbePassed | Event::LateSuccess => {}
            }
        }
        Ok(())
    }

    /// Whether the worker can know that no record in doubt has replaced the one that was last acknowledged.
    fn is_certain(&self, last: Got, doubted: &HashSet<(usize, RecordId)>) -> bool {
        let may_be_a_repeat = doubted.contains(&(last.person, last.record));
        let is_later =
            |other| other > last.record || (may_be_a_repeat && self.version(other) > self.version(last.record));
        !doubted.iter().any(|&(person, other)| person == last.person && is_later(other))
    }

    fn attempts_are_spent_on_calls_and_bounded_in_an_outage(&self) -> Result<(), String> {
        for (record, _) in self.records {
            let sent = self.calls().filter(|(records, _)| records.iter().any(|got| got.record == record.id)).count();
            let began = sent + self.times_lost(record.id);
            require!(record.attempts as usize <= began, "{record:?} spent attempts on calls that never began");
        }
        let mut unknowns = HashMap::<RecordId, (usize, usize)>::new();
        for event in self.events {
            match event {
                Event::Call { records, unknown: true, .. } => {
                    for got in records {
                        let (_, times) = unknowns.entry(got.record).or_insert((got.person, 0));
                        *times += 1;
                        require!(
                            *times <= MAX_ATTEMPTS,
                            "{got:?} went into an unknown outcome {times} times in one outage"
                        );
                    }
                }
                Event::Call { records, .. } if got_through(records, false) => unknowns.clear(),
                Event::ProbePassed | Event::LateSuccess => unknowns.clear(),
                Event::Replay(person) => unknowns.retain(|_, (of, _)| of != person),
                _ => {}
            }
        }
        Ok(())
    }

    fn the_receiver_holds_what_the_source_does(&self, framed: &[Got]) -> Result<(), String> {
        for truth in self.source.iter().filter_map(|rows| rows.last()) {
            let is_truth = |got: &Got| (got.person, got.value) == (truth.person, truth.value);
            let is_shown = self.records.iter().any(|(record, held)| is_truth(held) && !record.state.is_settled());
            let is_told = is_shown && (truth.value >= FIRST_BAD || framed.iter().any(is_truth));
            let held = self.stored(truth.person).pop();
            require!(
                is_told || held.as_ref().is_some_and(is_truth),
                "the source has {truth:?}, and the receiver {held:?}"
            );
        }
        Ok(())
    }
}

fn got_through(records: &[Got], unknown: bool) -> bool {
    !unknown && records.iter().any(|got| got.stored)
}
