//! Accepting payloads: a few statements for a whole commit, however many it holds.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use connector_core::model::{
    Arrival, Category, Digest, Duplicates, Origin, PayloadId, PipelineKey, Place, RecordId, Resend, State,
};
use connector_core::rules::{History, Occasion, Verdict, classify, forget, removals};
use connector_core::store::{Intake, LogEntry};
use connector_core::{Receipt, Result};

use super::id_index::{self, IdIndex, KeyedRecord};
use super::ledger::{Ledgers, Progress, Side};
use super::versions::BUSY_FROM;
use super::{bodies, events, history, installments, members};
use crate::db::{Insert, Number, Session, row, to_json};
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
    /// The payloads that turned out in their last installment to keep no body. The caller must forget their repeats.
    pub(crate) bodiless: Vec<PayloadId>,
    /// For the caller to append.
    pub(crate) events: Vec<LogEntry>,
    followers: Vec<KeyedRecord>,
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
    let mut accepted = Accepted::default();
    let mut with_events = Vec::new();
    for (intake, keys) in intakes.iter().zip(&keys) {
        let request = request_key(intake).map(|key| (intake.pipeline, intake.digest, key));
        if let Some(first) = request.and_then(|request| first_receipts.get(&request)) {
            accepted.receipts.push(first.clone());
            continue;
        }
        let history = histories.entry(intake.pipeline).or_default();
        let receipt = Taking { session, intake, rows: &mut rows, accepted: &mut accepted }.all(keys, history, ledgers);
        let (receipt, is_stored) = receipt.await?;
        first_receipts.extend(request.filter(|_| is_stored).map(|request| (request, repeated(receipt.clone()))));
        with_events.extend((is_stored && receipt.rejects + receipt.outdated > 0).then(|| (intake, receipt.clone())));
        accepted.receipts.push(receipt);
    }
    rows.flush(session).await?;
    for (intake, receipt) in with_events {
        accepted.events.extend(events::of_arrivals(session, intake, &receipt).await?);
    }
    for history in histories.into_values() {
        keep_notes(session, history).await?;
    }
    id_index::file(session, std::mem::take(&mut accepted.followers)).await?;
    Ok(accepted)
}

/// One intake on its way into the rows.
struct Taking<'a> {
    session: &'a Session<'a>,
    intake: &'a Intake,
    rows: &'a mut Rows,
    accepted: &'a mut Accepted,
}

impl Taking<'_> {
    /// Returns the receipt, and whether there is a payload now.
    async fn all(
        mut self,
        keys: &[Option<i64>],
        history: &mut History,
        ledgers: &mut Ledgers,
    ) -> Result<(Receipt, bool)> {
        let Self { session, intake, .. } = self;
        let ledger = ledgers.of(intake.pipeline, Side::Intake);
        let mut progress = installments::resume(ledger, intake.installment)?;
        let before = ledger.receipt(intake.pipeline, &progress);
        let verdicts = classify(&intake.arrivals, history, &intake.policy, &before, intake.received_at);
        let occasion = Occasion::new(&intake.policy, &before, intake.origin.replay_of, intake.received_at);
        let removals = removals(&intake.parents.rosters, &verdicts, history, occasion);
        progress.childless += note_childless(session, intake, before.payload_id).await?;
        progress.held_erased |= verdicts.contains(&Verdict::Erased);
        let is_last = intake.installment.is_none_or(|installment| installment.is_last);
        let nothing_new = is_last
            && progress.childless + progress.records + progress.rejects == 0
            && removals.is_empty()
            && !verdicts.iter().any(|verdict| matches!(verdict, Verdict::New { .. }));
        let is_kept = !(progress.held_erased || intake.origin.run.is_some() && nothing_new);
        let leaves_nothing = intake.policy.reread && nothing_new;
        let body = intake.body.as_ref().filter(|_| is_kept && !leaves_nothing);

        let mut origin = Cow::Borrowed(&intake.origin);
        if let Some((endpoint, file_name)) = progress.names.clone() {
            origin.to_mut().endpoint = endpoint;
            origin.to_mut().file_name = file_name;
        }
        let mut spans = if is_last { bodies::spans_so_far(session, &before).await? } else { Vec::new() };
        let mut duplicates = Vec::new();
        for ((arrival, &key), verdict) in intake.arrivals.iter().zip(keys).zip(verdicts) {
            let repeated = match verdict {
                Verdict::New { state, earlier, resend } => {
                    let id = RecordId::new(intake.pipeline, ledger.records + 1 + progress.records + progress.rejects);
                    let span = body.and_then(|body| bodies::span_of(arrival, body));
                    spans.extend(span.clone());
                    let new = NewRecord { id, payload: before.payload_id, key, state, earlier, resend, span };
                    self.add_record(arrival, new, &mut progress).await?;
                    continue;
                }
                Verdict::Duplicate { of } => {
                    if !leaves_nothing && (body.is_some() || arrival.replay_of.is_some()) {
                        self.rows.repeats.add(row![before.payload_id, key, arrival.replay_of]);
                    }
                    of
                }
                Verdict::Erased => {
                    self.accepted.held_an_erased_id.extend(arrival.replay_of);
                    forget(origin.to_mut(), arrival);
                    None
                }
            };
            if !intake.policy.reread {
                Duplicates::note(&mut duplicates, progress.records + progress.rejects + progress.duplicates, repeated);
                progress.duplicates += 1;
            }
        }
        for (mut arrival, verdict) in removals {
            let Verdict::New { state, earlier, resend } = verdict else { continue };
            if let Some(source) = arrival.replay_of {
                self.rows.flush_records(session).await?;
                members::restore(session, &mut arrival, source).await?;
            }
            let id = RecordId::new(intake.pipeline, ledger.records + 1 + progress.records + progress.rejects);
            let key = arrival.external_id.as_ref().map(|id| id_key(intake.pipeline, id));
            let new = NewRecord { id, payload: before.payload_id, key, state, earlier, resend, span: None };
            self.add_record(&arrival, new, &mut progress).await?;
        }
        duplicates.iter().for_each(|it| self.rows.duplicates.add(row![before.payload_id, it.place, it.count, it.of]));
        let receipt = ledger.receipt(intake.pipeline, &progress);
        if !is_last {
            progress.names = progress.held_erased.then(|| (origin.endpoint.clone(), origin.file_name.clone()));
            ledger.progress = Some(progress);
            return Ok((receipt, false));
        }

        ledger.childless += receipt.childless;
        ledger.unmatched = if intake.parents.matched { 0 } else { ledger.unmatched + receipt.childless };
        self.accepted.bodiless.extend(intake.installment.filter(|_| body.is_none()).map(|_| receipt.payload_id));
        if leaves_nothing {
            ledger.payloads += 1;
            return Ok((receipt, false));
        }
        match body {
            Some(body) => self.rows.bodies.add(row![receipt.payload_id, bodies::remainder(body, &spans, &receipt)]),
            None if origin.proof.is_some() => origin.to_mut().proof = None,
            None => {}
        }
        self.rows.add_payload(intake, &origin, &receipt)?;
        ledgers.accepted(&receipt, &progress, intake.received_at);
        Ok((receipt, true))
    }

    async fn add_record(&mut self, arrival: &Arrival, new: NewRecord, progress: &mut Progress) -> Result<()> {
        *(if arrival.reject.is_some() { &mut progress.rejects } else { &mut progress.records }) += 1;
        progress.states[new.state.encode() as usize] += 1;
        progress.withdrawals += u64::from(arrival.is_withdrawal() && new.earlier > 0 && new.state == State::Waiting);
        progress.has_news |= arrival.replay_of.is_none() && self.intake.origin.replay_of.is_none();
        let keyed = if new.earlier > 0 { &mut self.accepted.followers } else { &mut self.accepted.firsts };
        keyed.extend(new.key.map(|key| (key, new.id)));
        self.rows.add_record(self.intake, arrival, new);
        if self.rows.unwritten_records == RECORDS_A_FLUSH {
            self.rows.flush_records(self.session).await?;
        }
        Ok(())
    }
}

fn repeated(mut receipt: Receipt) -> Receipt {
    receipt.repeat = true;
    receipt
}

/// Returns how many of them are new.
async fn note_childless(session: &Session<'_>, intake: &Intake, payload: PayloadId) -> Result<u64> {
    let rows = intake.parents.childless.iter().map(|&parent| row![intake.pipeline, parent, payload]);
    let mut insert = Insert::into("connector_childless (pipeline, parent, payload)").with(rows);
    insert.flush(session, "ON CONFLICT DO NOTHING").await
}

/// Writes what the rules have noted of stored records.
async fn keep_notes(session: &Session<'_>, history: History) -> Result<()> {
    members::keep(session, &history.joined).await?;
    if !history.withdrawn.is_empty() {
        let mark = session.sql("UPDATE connector_arrivals SET withdrawn_since = 1 WHERE withdrawn_since = 0 AND id");
        session.run(mark.one_of(history.withdrawn)).await?;
    }
    let places = history.placed.into_iter();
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
        "SELECT id, first_record, records, duplicates, rejects, childless, withdrawals, digest, request_key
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
    earlier: usize,
    resend: Option<Resend>,
    span: Option<Range<usize>>,
}

/// The rows that are yet to be written.
struct Rows {
    unwritten_records: usize,
    arrivals: Insert<'static, 13>,
    records: Insert<'static, 10>,
    payloads: Insert<'static, 13>,
    bodies: Insert<'static, 2>,
    repeats: Insert<'static, 3>,
    duplicates: Insert<'static, 4>,
}

impl Rows {
    fn new() -> Self {
        Self {
            unwritten_records: 0,
            arrivals: Insert::into(
                "connector_arrivals (id, payload, item, follows, reject, replay_of, id_key, external_id, version, \
                 digest, original, traits, body_at)",
            ),
            records: Insert::into(
                "connector_records (id, state, received_at, updated_at, category, error, decision, correction, resend, \
                 busy_key)",
            ),
            payloads: Insert::into(
                "connector_payloads (id, first_record, records, duplicates, rejects, childless, withdrawals, \
                 received_at, size, request_key, run, digest, origin)",
            ),
            bodies: Insert::into("connector_bodies (id, body)"),
            repeats: Insert::into("connector_repeats (payload, id_key, replay_of)"),
            duplicates: Insert::into("connector_duplicates (payload, place, items, record)"),
        }
    }

    #[rustfmt::skip]
    fn add_record(&mut self, intake: &Intake, arrival: &Arrival, new: NewRecord) {
        let (stage, reason) = arrival.reject.as_ref().map(|(stage, reason)| (*stage, reason)).unzip();
        self.unwritten_records += 1;
        self.arrivals.add(row![
            new.id, new.payload, arrival.row, new.earlier > 0, stage, arrival.replay_of, new.key,
            arrival.external_id.as_ref(), arrival.version.as_ref(), arrival.digest, &arrival.original,
            arrival.traits.to_text().as_ref(), new.span.map(|span| span.start),
        ]);
        self.records.add(row![
            new.id, new.state, intake.received_at, intake.received_at, stage.map(|_| Category::Permanent), reason,
            arrival.release.as_ref(), arrival.correction.as_ref(), new.resend,
            new.key.filter(|_| new.earlier >= BUSY_FROM),
        ]);
    }

    fn add_payload(&mut self, intake: &Intake, origin: &Origin, receipt: &Receipt) -> Result<()> {
        let is_only_the_erased = receipt.held_erased && intake.arrivals.len() == 1 && intake.installment.is_none();
        let (digest, request) =
            if is_only_the_erased { (Digest::default(), None) } else { (intake.digest, request_key(intake)) };
        let size = intake.body.as_ref().map_or(0, |body| body.len());
        #[rustfmt::skip]
        self.payloads.add(row![
            receipt.payload_id, receipt.first_record, receipt.records, receipt.duplicates, receipt.rejects,
            receipt.childless, receipt.withdrawals, intake.received_at, size, request, origin.run.as_ref(), digest,
            to_json(origin)?,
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
        self.duplicates.flush(session, "").await?;
        self.repeats.flush(session, "ON CONFLICT DO NOTHING").await.map(drop)
    }
}
