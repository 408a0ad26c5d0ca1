//! The kept counters. Their rows are also the pipelines' locks.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use connector_core::model::{PayloadId, PipelineKey, RecordId, State, Timestamp};
use connector_core::{Receipt, Result};

use crate::db::{Insert, Number, STATES, Session, from_json, from_row, row, to_json};
use crate::keys::hour_key;

/// Intake and changes of state count in separate rows, so that neither waits for the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    Intake = 0,
    Moves = 1,
}

pub(crate) type Key = (PipelineKey, Side);

impl Side {
    pub(crate) fn both(pipeline: PipelineKey) -> [Key; 2] {
        [(pipeline, Self::Intake), (pipeline, Self::Moves)]
    }
}

const COUNTERS: &str = "payloads, records, duplicates, childless, unmatched, tombstones, sealed, keyless, aged, head, \
                        changes, last_arrival, held, waiting, sending, failed, dead, delivered, superseded, discarded, \
                        progress";

#[derive(Default)]
pub(crate) struct Ledger {
    /// The last payload number given.
    pub(super) payloads: u64,
    /// The last record number given.
    pub(super) records: u64,
    pub(super) duplicates: u64,
    pub(super) childless: u64,
    pub(super) unmatched: u64,
    /// Those under the open key.
    pub(crate) tombstones: u64,
    /// The tombstones under the secret key.
    pub(crate) sealed: u64,
    /// A process that lacks the secret key has taken in a payload.
    pub(crate) keyless: bool,
    /// The last record number that retention has passed.
    pub(crate) aged: u64,
    /// See [`super::queue`].
    pub(super) head: i64,
    /// How many moves have been made.
    pub(super) changes: u64,
    pub(super) last_arrival: Option<Timestamp>,
    states: [i64; STATES.len()],
    /// Set while a payload is stored in [installments](super::installments).
    pub(crate) progress: Option<Progress>,
}

impl Ledger {
    fn count(&mut self, state: State, change: i64) {
        self.states[state.encode() as usize] += change;
    }

    /// The receipt of the next payload, as far as that has come.
    pub(super) fn receipt(&self, pipeline: PipelineKey, progress: &Progress) -> Receipt {
        let mut receipt = Receipt::default();
        receipt.payload_id = PayloadId::new(pipeline, self.payloads + 1);
        receipt.first_record = RecordId::new(pipeline, self.records + 1);
        receipt.records = progress.records;
        receipt.rejects = progress.rejects;
        receipt.duplicates = progress.duplicates;
        receipt.childless = progress.childless;
        receipt.withdrawals = progress.withdrawals;
        receipt.held_erased = progress.held_erased;
        receipt.outdated = progress.states[State::Superseded.encode() as usize].unsigned_abs();
        receipt
    }
}

/// What a payload has brought, and the ledger does not yet count.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// That of the intake lease under which it is stored. `None` once it is being undone.
    pub(super) token: Option<i64>,
    pub(super) records: u64,
    pub(super) rejects: u64,
    pub(super) duplicates: u64,
    pub(super) childless: u64,
    #[serde(default)]
    pub(super) withdrawals: u64,
    pub(super) states: [i64; STATES.len()],
    /// It has a record that is no replay.
    pub(super) has_news: bool,
    pub(super) held_erased: bool,
    /// Its endpoint and file name, once an erased person has been taken out of them.
    pub(super) names: Option<(String, Option<String>)>,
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
pub(crate) struct Ledgers {
    rows: BTreeMap<Key, Ledger>,
    hours: BTreeMap<(Key, Timestamp), Hour>,
}

impl Ledgers {
    pub(crate) async fn lock(session: &Session<'_>, keys: BTreeSet<Key>) -> Result<Self> {
        let rows = keys.into_iter().map(|(pipeline, side)| row![pipeline, side as i64]);
        let lock = "ON CONFLICT (pipeline, side) DO UPDATE SET aged = connector_ledgers.aged RETURNING pipeline, side,";
        let mut ledgers = Self::default();
        for sql in Insert::into("connector_ledgers (pipeline, side)").with(rows).statements(session.dialect()) {
            ledgers.rows.extend(session.all::<(Key, Ledger)>(sql.push(lock).push(COUNTERS)).await?);
        }
        Ok(ledgers)
    }

    pub(crate) fn of(&mut self, pipeline: PipelineKey, side: Side) -> &mut Ledger {
        self.rows.get_mut(&(pipeline, side)).expect("a transaction locks every ledger that it writes")
    }

    pub(super) fn accepted(&mut self, receipt: &Receipt, progress: &Progress, at: Timestamp) {
        let pipeline = receipt.payload_id.pipeline();
        let ledger = self.of(pipeline, Side::Intake);
        ledger.payloads += 1;
        ledger.records += receipt.records + receipt.rejects;
        ledger.duplicates += receipt.duplicates;
        ledger.states.iter_mut().zip(progress.states).for_each(|(count, more)| *count += more);
        ledger.last_arrival = ledger.last_arrival.max(progress.has_news.then_some(at));

        let hour = self.hours.entry(((pipeline, Side::Intake), hour_key(at))).or_default();
        hour.received += receipt.records + receipt.rejects;
        hour.dead += receipt.rejects;
        hour.first.get_or_insert_with(|| receipt.clone());
        hour.last = Some(receipt.clone());
    }

    pub(super) fn moved(&mut self, pipeline: PipelineKey, count: u64, from: State, to: State, at: Timestamp) {
        let ledger = self.of(pipeline, Side::Moves);
        ledger.count(from, -count.encode());
        ledger.count(to, count.encode());
        if from != to && matches!(to, State::Delivered | State::Dead) {
            let hour = self.hours.entry(((pipeline, Side::Moves), hour_key(at))).or_default();
            *(if to == State::Dead { &mut hour.dead } else { &mut hour.delivered }) += count;
        }
    }

    pub(crate) async fn save(self, session: &Session<'_>) -> Result<()> {
        let target = format!("connector_ledgers (pipeline, side, {COUNTERS})");
        let mut rows = Insert::into(&target);
        for ((pipeline, side), it) in self.rows {
            let [held, waiting, sending, failed, dead, delivered, superseded, discarded] = it.states;
            #[rustfmt::skip]
            rows.add(row![
                pipeline, side as i64, it.payloads, it.records, it.duplicates, it.childless, it.unmatched,
                it.tombstones, it.sealed, it.keyless, it.aged, it.head, it.changes, it.last_arrival,
                held, waiting, sending, failed, dead, delivered, superseded, discarded,
                it.progress.as_ref().map(to_json).transpose()?,
            ]);
        }
        let replace: Vec<_> = COUNTERS.split(", ").map(|name| format!("{name} = excluded.{name}")).collect();
        rows.flush(session, &format!("ON CONFLICT (pipeline, side) DO UPDATE SET {}", replace.join(", "))).await?;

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
        hours.flush(session, add).await.map(drop)
    }
}

/// For each of these pipelines that has any, or for all, the ids of its records. In ascending order.
pub(crate) async fn record_ids(session: &Session<'_>, pipelines: &[PipelineKey]) -> Result<Vec<RangeInclusive<i64>>> {
    let sql = session.sql("SELECT pipeline << 40, (pipeline << 40) + records FROM connector_ledgers WHERE side = 0");
    let sql = match pipelines {
        [] => sql,
        _ => sql.push("AND pipeline").among(pipelines),
    };
    session.all(sql.push("AND records > 0 ORDER BY pipeline")).await
}

fn last_record(receipt: &Receipt) -> RecordId {
    RecordId::from_i64(receipt.first_record.as_i64() + (receipt.records + receipt.rejects).encode() - 1)
}

from_row!(Side, |row| if row.take::<i64>()? == Side::Intake as i64 { Side::Intake } else { Side::Moves });
#[rustfmt::skip]
from_row!(Ledger {
    payloads, records, duplicates, childless, unmatched, tombstones, sealed, keyless, aged, head, changes, last_arrival,
    states, progress,
});
from_row!(Option<Progress>, |row| row.take::<Option<Bytes>>()?.map(|json| from_json(&json)).transpose()?);
from_row!([i64; STATES.len()], |row| {
    let mut counts = [0; STATES.len()];
    for count in &mut counts {
        *count = row.take()?;
    }
    counts
});
