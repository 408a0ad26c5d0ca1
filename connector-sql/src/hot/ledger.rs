//! The kept counters. Their rows are also the pipelines' locks.

use std::collections::BTreeMap;

use connector_core::model::{PipelineKey, RecordId, State, Timestamp};
use connector_core::{Receipt, Result};

use crate::db::{Insert, Number, Row, STATES, Session, row};
use crate::hours;

/// Intake and changes of state count in separate rows, so that neither waits for the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Intake = 0,
    Moves = 1,
}

pub(super) type Key = (PipelineKey, Side);

impl Side {
    pub(super) fn both(pipeline: PipelineKey) -> [Key; 2] {
        [(pipeline, Self::Intake), (pipeline, Self::Moves)]
    }
}

macro_rules! counters {
    () => {
        "payloads, records, duplicates, childless, unmatched, tombstones, sealed, keyless, aged, head, changes, \
         last_arrival, held, waiting, sending, failed, dead, delivered, superseded, discarded"
    };
}

#[derive(Default)]
pub(super) struct Ledger {
    /// The last payload number given.
    pub(super) payloads: u64,
    /// The last record number given.
    pub(super) records: u64,
    pub(super) duplicates: u64,
    pub(super) childless: u64,
    pub(super) unmatched: u64,
    /// Those under the open key.
    pub(super) tombstones: u64,
    /// The tombstones under the secret key.
    pub(super) sealed: u64,
    /// A process that lacks the secret key has taken in a payload.
    pub(super) keyless: bool,
    /// The last record number that retention has passed.
    pub(super) aged: u64,
    /// See [`crate::head`].
    pub(super) head: i64,
    /// How many moves have been made.
    pub(super) changes: u64,
    pub(super) last_arrival: Option<Timestamp>,
    states: [i64; STATES.len()],
}

impl Ledger {
    pub(super) fn count(&mut self, state: State, change: i64) {
        self.states[state.number() as usize] += change;
    }
}

#[derive(Default)]
struct Hour {
    received: u64,
    delivered: u64,
    dead: u64,
    first: Option<Receipt>,
    last: Option<Receipt>,
}

/// The ledger rows that one transaction has locked, with its changes to them.
#[derive(Default)]
pub(super) struct Ledgers {
    rows: BTreeMap<Key, Ledger>,
    hours: BTreeMap<(Key, Timestamp), Hour>,
}

impl Ledgers {
    pub(super) async fn lock(session: &Session<'_>, mut keys: Vec<Key>) -> Result<Self> {
        keys.sort_unstable();
        keys.dedup();
        let rows = keys.into_iter().map(|(pipeline, side)| row![pipeline, side as i64]);
        let lock = concat!(
            "ON CONFLICT (pipeline, side) DO UPDATE SET aged = connector_ledgers.aged RETURNING pipeline, side, ",
            counters!()
        );
        let mut ledgers = Self::default();
        for sql in Insert::into("connector_ledgers (pipeline, side)").with(rows).statements(session.dialect()) {
            ledgers.rows.extend(session.all(sql.push(lock), read).await?);
        }
        Ok(ledgers)
    }

    pub(super) fn of(&mut self, pipeline: PipelineKey, side: Side) -> &mut Ledger {
        self.rows.get_mut(&(pipeline, side)).expect("a transaction locks every ledger that it writes")
    }

    pub(super) fn accepted(&mut self, receipt: &Receipt, at: Timestamp) {
        let pipeline = receipt.payload_id.pipeline();
        let ledger = self.of(pipeline, Side::Intake);
        ledger.payloads += 1;
        ledger.records += receipt.records + receipt.rejects;
        ledger.duplicates += receipt.duplicates;

        let hour = self.hours.entry(((pipeline, Side::Intake), hours::start_of(at))).or_default();
        hour.received += receipt.records + receipt.rejects;
        hour.dead += receipt.rejects;
        hour.first.get_or_insert_with(|| receipt.clone());
        hour.last = Some(receipt.clone());
    }

    pub(super) fn moved(&mut self, pipeline: PipelineKey, count: u64, from: State, to: State, at: Timestamp) {
        let ledger = self.of(pipeline, Side::Moves);
        ledger.count(from, -count.number());
        ledger.count(to, count.number());
        if from != to && matches!(to, State::Delivered | State::Dead) {
            let hour = self.hours.entry(((pipeline, Side::Moves), hours::start_of(at))).or_default();
            *(if to == State::Dead { &mut hour.dead } else { &mut hour.delivered }) += count;
        }
    }

    pub(super) async fn save(self, session: &Session<'_>) -> Result<()> {
        let mut rows = Insert::into(concat!("connector_ledgers (pipeline, side, ", counters!(), ")"));
        for ((pipeline, side), ledger) in self.rows {
            let Ledger { payloads, records, duplicates, childless, unmatched, tombstones, sealed, keyless, .. } =
                ledger;
            let Ledger { aged, head, changes, last_arrival, states, .. } = ledger;
            let [held, waiting, sending, failed, dead, delivered, superseded, discarded] = states;
            #[rustfmt::skip]
            rows.add(row![
                pipeline, side as i64, payloads, records, duplicates, childless, unmatched, tombstones, sealed, keyless,
                aged, head, changes, last_arrival, held, waiting, sending, failed, dead, delivered, superseded, discarded,
            ]);
        }
        let replace: Vec<_> = counters!().split(", ").map(|name| format!("{name} = excluded.{name}")).collect();
        rows.run_with(session, &format!("ON CONFLICT (pipeline, side) DO UPDATE SET {}", replace.join(", "))).await?;

        let mut hours = Insert::into(
            "connector_hours AS h (pipeline, hour, side, received, delivered, dead, \
             first_record, last_record, first_payload, last_payload)",
        );
        for (((pipeline, side), start), Hour { received, delivered, dead, first, last }) in self.hours {
            let (first_record, first_payload) = first.map(|first| (first.first_record, first.payload_id)).unzip();
            let (last_record, last_payload) = last.map(|last| (last_record(&last), last.payload_id)).unzip();
            #[rustfmt::skip]
            hours.add(row![
                pipeline, start, side as i64, received, delivered, dead,
                first_record, last_record, first_payload, last_payload,
            ]);
        }
        let add = "ON CONFLICT (pipeline, hour, side) DO UPDATE SET received = h.received + excluded.received,
                   delivered = h.delivered + excluded.delivered, dead = h.dead + excluded.dead,
                   last_record = excluded.last_record, last_payload = excluded.last_payload";
        hours.run_with(session, add).await
    }
}

fn last_record(receipt: &Receipt) -> RecordId {
    RecordId::from_i64(receipt.first_record.as_i64() + (receipt.records + receipt.rejects).number() - 1)
}

fn read(row: &mut Row) -> Result<(Key, Ledger)> {
    let key = (row.take()?, if row.take::<i64>()? == Side::Intake as i64 { Side::Intake } else { Side::Moves });
    let mut ledger = Ledger {
        payloads: row.take()?,
        records: row.take()?,
        duplicates: row.take()?,
        childless: row.take()?,
        unmatched: row.take()?,
        tombstones: row.take()?,
        sealed: row.take()?,
        keyless: row.take()?,
        aged: row.take()?,
        head: row.take()?,
        changes: row.take()?,
        last_arrival: row.maybe()?,
        ..Ledger::default()
    };
    for count in &mut ledger.states {
        *count = row.take()?;
    }
    Ok((key, ledger))
}
