//! Accepting payloads: a few statements for a whole commit, however many it holds.

use std::borrow::Cow;
use std::collections::HashMap;

use connector_core::model::{
    Arrival, Category, Digest, Origin, PayloadId, PipelineKey, Place, RecordId, Resend, State,
};
use connector_core::rules::{History, Verdict, classify, forget};
use connector_core::store::Intake;
use connector_core::{Receipt, Result};

use super::history;
use super::id_index::{self, IdIndex, KeyedRecord};
use super::ledger::{Ledgers, Side};
use crate::db::{Insert, Session, origin_json, row};
use crate::keys::{id_key, request_key};

/// Bounds the copies of a large payload's records that are in memory at once.
const RECORDS_A_FLUSH: usize = 1024;

type Request = (PipelineKey, Digest, i64);

#[derive(Default)]
pub(crate) struct Accepted {
    pub(crate) receipts: Vec<Receipt>,
    /// The records that are the first of their id, which the caller must add to the index.
    pub(crate) firsts: Vec<KeyedRecord>,
    /// The records whose replay turned out to be of an erased person, which the caller must wipe.
    pub(crate) held_an_erased_id: Vec<RecordId>,
}

pub(crate) async fn accept(
    session: &Session<'_>,
    index: &IdIndex,
    intakes: &[Intake],
    ledgers: &mut Ledgers,
) -> Result<Accepted> {
    let keys: Vec<Vec<_>> = intakes.iter().map(id_keys).collect();
    let mut first_receipts = read_first_receipts(session, intakes).await?;
    let mut histories = history::read(session, index, intakes, &keys, ledgers).await?;
    let mut rows = Rows::new();
    let mut followers = Vec::new();
    let mut accepted = Accepted::default();

    for (intake, keys) in intakes.iter().zip(&keys) {
        let request = request_key(intake).map(|key| (intake.pipeline, intake.digest, key));
        if let Some(first) = request.and_then(|request| first_receipts.get(&request)) {
            accepted.receipts.push(first.clone());
            continue;
        }
        let ledger = ledgers.of(intake.pipeline, Side::Intake);
        let mut receipt = Receipt::default();
        receipt.payload_id = PayloadId::new(intake.pipeline, ledger.payloads + 1);
        receipt.first_record = RecordId::new(intake.pipeline, ledger.records + 1);
        let history = histories.entry(intake.pipeline).or_default();
        let verdicts = classify(&intake.arrivals, history, &intake.policy, &receipt, intake.received_at);
        receipt.childless = note_childless(session, intake).await?;
        ledger.childless += receipt.childless;
        ledger.unmatched = if intake.parents.matched { 0 } else { ledger.unmatched + receipt.childless };
        receipt.held_erased = verdicts.contains(&Verdict::Erased);
        let nothing_new = receipt.childless == 0 && !verdicts.iter().any(|it| matches!(it, Verdict::New { .. }));
        if intake.policy.reread && nothing_new {
            ledger.payloads += 1;
            accepted.receipts.push(receipt);
            continue;
        }
        let keep_body = !(receipt.held_erased || intake.origin.run.is_some() && nothing_new);
        let mut origin = Cow::Borrowed(&intake.origin);
        if origin.proof.is_some() && !(keep_body && intake.body.is_some()) {
            origin.to_mut().proof = None;
        }

        for ((arrival, &key), verdict) in intake.arrivals.iter().zip(keys).zip(verdicts) {
            match verdict {
                Verdict::New { state, follows, resend } => {
                    let id = RecordId::new(intake.pipeline, ledger.records + 1 + receipt.records + receipt.rejects);
                    let new = NewRecord { id, payload: receipt.payload_id, key, state, follows, resend };
                    rows.add_record(intake, arrival, new);
                    receipt.outdated += u64::from(state == State::Superseded);
                    *(if arrival.reject.is_some() { &mut receipt.rejects } else { &mut receipt.records }) += 1;
                    (if follows { &mut followers } else { &mut accepted.firsts }).extend(key.map(|key| (key, id)));
                    ledger.count(state, 1);
                    if arrival.replay_of.is_none() && intake.origin.replay_of.is_none() {
                        ledger.last_arrival = ledger.last_arrival.max(Some(intake.received_at));
                    }
                }
                Verdict::Duplicate => {
                    receipt.duplicates += u64::from(!intake.policy.reread);
                    if keep_body && intake.body.is_some() || arrival.replay_of.is_some() {
                        rows.repeats.add(row![receipt.payload_id, key, arrival.replay_of]);
                    }
                }
                Verdict::Erased => {
                    receipt.duplicates += u64::from(!intake.policy.reread);
                    accepted.held_an_erased_id.extend(arrival.replay_of);
                    forget(origin.to_mut(), arrival);
                }
            }
            if rows.unwritten_records == RECORDS_A_FLUSH {
                rows.flush_records(session).await?;
            }
        }
        rows.add_payload(intake, &origin, &receipt, request.map(|(.., key)| key))?;
        if let Some(body) = intake.body.as_ref().filter(|_| keep_body) {
            rows.bodies.add(row![receipt.payload_id, body]);
        }
        ledgers.accepted(&receipt, intake.received_at);
        first_receipts.extend(request.map(|request| (request, repeated(receipt.clone()))));
        accepted.receipts.push(receipt);
    }
    rows.flush(session).await?;
    keep_places(session, histories.into_values()).await?;
    id_index::file(session, followers).await?;
    Ok(accepted)
}

fn repeated(mut receipt: Receipt) -> Receipt {
    receipt.repeat = true;
    receipt
}

/// Returns how many of them are new.
async fn note_childless(session: &Session<'_>, intake: &Intake) -> Result<u64> {
    let rows = intake.parents.childless.iter().map(|&parent| row![intake.pipeline, parent]);
    Insert::into("connector_childless (pipeline, parent)").with(rows).flush(session, "ON CONFLICT DO NOTHING").await
}

async fn keep_places(session: &Session<'_>, histories: impl Iterator<Item = History>) -> Result<()> {
    let places = histories.flat_map(|history| history.placed);
    let rows = places.map(|(id, (Place(payload, item), version))| row![id, payload, item, version.as_ref()]);
    let replace =
        "ON CONFLICT (id) DO UPDATE SET payload = excluded.payload, item = excluded.item, version = excluded.version";
    Insert::into("connector_places (id, payload, item, version)").with(rows).flush(session, replace).await.map(drop)
}

fn id_keys(intake: &Intake) -> Vec<Option<i64>> {
    intake.arrivals.iter().map(|arrival| Some(id_key(intake.pipeline, arrival.external_id.as_ref()?))).collect()
}

async fn read_first_receipts(session: &Session<'_>, intakes: &[Intake]) -> Result<HashMap<Request, Receipt>> {
    let keys: Vec<_> = intakes.iter().filter_map(request_key).collect();
    if keys.is_empty() {
        return Ok(HashMap::new());
    }
    let sql = session.sql(
        "SELECT id, first_record, records, duplicates, rejects, childless, digest, request_key
         FROM connector_payloads WHERE request_key",
    );
    let found: Vec<(Receipt, Digest, i64)> = session.all(sql.one_of(keys)).await?;
    Ok(found
        .into_iter()
        .map(|(first, digest, key)| ((first.payload_id.pipeline(), digest, key), repeated(first)))
        .collect())
}

/// What the store decided about a new record.
struct NewRecord {
    id: RecordId,
    payload: PayloadId,
    key: Option<i64>,
    state: State,
    follows: bool,
    resend: Option<Resend>,
}

/// The rows that are yet to be written.
struct Rows {
    unwritten_records: usize,
    arrivals: Insert<'static, 12>,
    records: Insert<'static, 9>,
    payloads: Insert<'static, 12>,
    bodies: Insert<'static, 2>,
    repeats: Insert<'static, 3>,
}

impl Rows {
    fn new() -> Self {
        Self {
            unwritten_records: 0,
            arrivals: Insert::into(
                "connector_arrivals (id, payload, item, follows, reject, replay_of, id_key, external_id, version, \
                 digest, original, traits)",
            ),
            records: Insert::into(
                "connector_records (id, state, received_at, updated_at, category, error, decision, correction, resend)",
            ),
            payloads: Insert::into(
                "connector_payloads (id, first_record, records, duplicates, rejects, childless, received_at, size, \
                 request_key, run, digest, origin)",
            ),
            bodies: Insert::into("connector_bodies (id, body)"),
            repeats: Insert::into("connector_repeats (payload, id_key, replay_of)"),
        }
    }

    #[rustfmt::skip]
    fn add_record(&mut self, intake: &Intake, arrival: &Arrival, new: NewRecord) {
        let (stage, reason) = arrival.reject.as_ref().map(|(stage, reason)| (*stage, reason)).unzip();
        self.unwritten_records += 1;
        self.arrivals.add(row![
            new.id, new.payload, arrival.row, new.follows, stage, arrival.replay_of, new.key,
            arrival.external_id.as_ref(), arrival.version.as_ref(), arrival.digest, &arrival.original,
            arrival.traits.to_text().as_ref(),
        ]);
        self.records.add(row![
            new.id, new.state, intake.received_at, intake.received_at, stage.map(|_| Category::Permanent), reason,
            arrival.release.as_ref(), arrival.correction.as_ref(), new.resend,
        ]);
    }

    fn add_payload(&mut self, intake: &Intake, origin: &Origin, receipt: &Receipt, request: Option<i64>) -> Result<()> {
        let is_only_the_erased = receipt.held_erased && intake.arrivals.len() == 1;
        let (digest, request) = if is_only_the_erased { (Digest::default(), None) } else { (intake.digest, request) };
        let size = intake.body.as_ref().map_or(0, |body| body.len());
        #[rustfmt::skip]
        self.payloads.add(row![
            receipt.payload_id, receipt.first_record, receipt.records, receipt.duplicates, receipt.rejects,
            receipt.childless, intake.received_at, size, request, origin.run.as_ref(), digest, origin_json(origin)?,
        ]);
        Ok(())
    }

    async fn flush_records(&mut self, session: &Session<'_>) -> Result<()> {
        self.unwritten_records = 0;
        self.arrivals.flush(session, "").await?;
        self.records.flush(session, "").await.map(drop)
    }

    async fn flush(&mut self, session: &Session<'_>) -> Result<()> {
        self.flush_records(session).await?;
        self.payloads.flush(session, "").await?;
        self.bodies.flush(session, "").await?;
        self.repeats.flush(session, "ON CONFLICT DO NOTHING").await.map(drop)
    }
}
