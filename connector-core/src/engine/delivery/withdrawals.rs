//! What a withdrawal sends, if anything, and what it keeps from being sent.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use serde::{Deserialize, Serialize};

use super::prepare::{RecordAction, Surroundings};
use super::relatives::{OVERWRITTEN, WIDENING};
use super::{DeliveryService, Sender};
use crate::Result;
use crate::engine::base::{DocumentType, LARGEST_PAGE, LARGEST_READ_BYTES, to_text};
use crate::engine::catalog::{PipelineRevision, Snapshot};
use crate::model::{
    Category, Cause, Digest, Direction, PipelineKey, Record, RecordFilter, RecordId, Resend, State, Withdrawal,
};
use crate::rules::{Event, IntakePolicy};
use crate::store::{Commit, DocumentWrite, Expect, Intake, RecordQuery, Update};
use crate::task::compute;

/// A fingerprint of the settings under which withdrawals were held. Under others, they get another turn.
#[derive(PartialEq, Serialize, Deserialize)]
struct HeldUnder(i64);

impl DocumentType for HeldUnder {
    const KIND: &str = "held_under";
}

impl HeldUnder {
    fn of(PipelineRevision { spec, .. }: &PipelineRevision) -> Self {
        Self(Digest::of(to_text(&(&spec.withdrawal, &spec.when, &spec.withdrawn_when, &spec.format))).short())
    }
}

/// What the receiver may hold of one id.
#[derive(Default)]
pub(crate) struct Sent {
    /// The last record that is no withdrawal, and was delivered or may have been stored.
    pub(crate) last: Option<Record>,
    /// The withdrawals since then that were delivered, or left to a person.
    withdrawals: Vec<Record>,
}

impl DeliveryService {
    /// The pipelines whose held withdrawals are owed another turn.
    pub(super) async fn withdrawals_to_reconsider(&self, pipelines: &Snapshot) -> Result<Vec<PipelineKey>> {
        let held = self.base.by_pipeline::<HeldUnder>().await?.into_iter();
        let is_stale =
            |(key, under): &(_, HeldUnder)| pipelines.by_key(*key).is_some_and(|it| HeldUnder::of(it) != *under);
        Ok(held.filter(is_stale).map(|(key, _)| key).collect())
    }

    /// For each of these ids, from its records before `before`.
    pub(crate) async fn sent(
        &self,
        pipeline: PipelineKey,
        ids: &HashSet<String>,
        before: Option<RecordId>,
    ) -> Result<HashMap<String, Sent>> {
        let all = RecordFilter::all().pipeline(pipeline);
        let newest = |filter| RecordQuery { after: before, ..RecordQuery::new(filter, 0).newest_first() };
        let is_content = |record: &Record| record.traits.withdrawal.is_none() && record.output != Some(OVERWRITTEN);
        let mut found = HashMap::<_, Vec<Record>>::new();
        for query in [newest(all.clone().state(State::Delivered)), RecordQuery { maybe_stored: true, ..newest(all) }] {
            let (mut open, mut each) = (ids.clone(), 2);
            while !open.is_empty() {
                for (id, records) in self.base.first_of_each(&take(&mut open), &query, each).await? {
                    let delivered = found.get(&id).and_then(|before| before.iter().find(|it| is_content(it)));
                    let ends_it = |record: &Record| is_content(record) || delivered.is_some_and(|it| it.id > record.id);
                    match records.len() >= each && !records.iter().any(ends_it) {
                        true => _ = open.insert(id),
                        false => found.entry(id).or_default().extend(records),
                    }
                }
                each *= WIDENING;
            }
        }
        let to_sent = |mut records: Vec<Record>| {
            let last = records.iter().filter(|it| is_content(it)).max_by_key(|record| record.id).cloned();
            records.retain(|it| it.traits.withdrawal.is_some() && Some(it.id) > last.as_ref().map(|last| last.id));
            Sent { last, withdrawals: records }
        };
        Ok(found.into_iter().map(|(id, records)| (id, to_sent(records))).collect())
    }
}

impl Sender {
    /// Decides the withdrawals of a batch, and returns the bytes that they map to.
    ///
    /// Those whose content is more than one read may hold are left for a later batch.
    pub(super) async fn decide_withdrawals(
        &self,
        batch: &mut Vec<(Record, RecordAction)>,
        mut surroundings: Surroundings,
    ) -> Result<usize> {
        let is_open = |(_, action): &(Record, RecordAction)| matches!(action, RecordAction::Withdraw);
        if !batch.iter().any(is_open) {
            return Ok(0);
        }
        let open = batch.iter().filter(|it| is_open(it) && it.0.follows);
        let ids = open.filter_map(|(record, _)| record.external_id.clone()).collect();
        let mut sent = self.delivery.sent(self.pipeline.key, &ids, None).await?;
        let mut subjects = HashMap::new();
        for (record, action) in batch.iter_mut().filter(|it| is_open(it)) {
            let sent = record.external_id.as_ref().and_then(|id| sent.remove(id)).unwrap_or_default();
            match self.subject_of(record, sent) {
                Ok(subject) => _ = subjects.insert(subject, record.id),
                Err(decided) => *action = *decided,
            }
        }
        if subjects.is_empty() {
            return Ok(0);
        }
        let bytes = if batch.iter().any(|(record, _)| record.in_doubt) { usize::MAX } else { LARGEST_READ_BYTES };
        let filter = RecordFilter { ids: subjects.keys().copied().collect(), ..self.filter() };
        let read = self.base.store.records(&RecordQuery::new(filter, subjects.len()).with_content(bytes)).await?;
        surroundings.redactions.extend(self.delivery.redactions(self.pipeline.key, &read).await?);
        let bytes = read.iter().map(Record::content_bytes).sum();
        let mut subjects = HashMap::<_, _>::from_iter(read.into_iter().map(|subject| (subjects[&subject.id], subject)));
        let (sender, mut decided) = (self.clone(), take(batch));
        let map = move || {
            let mut mapped = 0;
            for (record, action) in &mut decided {
                let Some(subject) = subjects.remove(&record.id) else { continue };
                *action = sender.withdrawal_of(&subject, record, &surroundings);
                mapped += action.bytes();
            }
            decided.retain(|it| !is_open(it));
            (decided, mapped)
        };
        let mapped;
        (*batch, mapped) = compute(bytes, map).await?;
        Ok(mapped)
    }

    /// The record whose content this withdrawal is to send, or else what becomes of it.
    fn subject_of(&self, record: &Record, sent: Sent) -> Result<RecordId, Box<RecordAction>> {
        let why = record.traits.withdrawal.as_deref().cloned().unwrap_or_else(|| Cause::Missing.into());
        let is_asked_for = record.replay_of.is_some() || record.resend == Some(Resend::Reset);
        let was = |state| sent.withdrawals.iter().filter(move |it| it.state == state && !is_asked_for);
        let has_mapping = self.parts.transformer.withdrawal().is_some();
        let decided = match sent.last.as_ref() {
            None if why.cause == Cause::Unwanted => RecordAction::Needless(why.to_string()),
            None => RecordAction::Needless(format!("it is withdrawn ({why}), and nothing of it was delivered")),
            Some(_) if was(State::Delivered).next().is_some() => {
                RecordAction::Needless(format!("it is withdrawn ({why}), and the receiver has been told before"))
            }
            Some(_) if !why.is_sure() && record.replays == 0 => RecordAction::Task(format!(
                "it would be withdrawn ({why}); put the source or the pipeline right, or replay it if it is no slip"
            )),
            Some(last) if has_mapping => return Ok(last.id),
            Some(_) if was(State::Discarded).any(Record::takes_back) => {
                RecordAction::Needless(format!("it is withdrawn ({why}), and that has been dealt with before"))
            }
            Some(_) => RecordAction::Task(format!(
                "it is withdrawn ({why}), and the receiver has not been told; add `withdrawal.mapping`, or deal with it \
                 there and discard this"
            )),
        };
        Err(decided.into())
    }

    fn withdrawal_of(&self, subject: &Record, record: &Record, surroundings: &Surroundings) -> RecordAction {
        let content = subject.content().zip(self.parts.transformer.withdrawal());
        let Some((content, transformer)) = content else {
            let why = "it is withdrawn, and what was delivered of it has been wiped, so the receiver cannot be told; \
                       deal with it there and discard this";
            return RecordAction::Task(why.to_owned());
        };
        let is_renamed = |after| self.parts.reader.renames(subject).unwrap_or(subject.id.number() <= after);
        if record.replays == 0 && self.pipeline.stored.renamings.last().is_some_and(|last| is_renamed(last.after)) {
            let why = "it would be withdrawn, but `id_path` has changed since it was sent, so it may go on under another \
                       id; discard this if it does, or else replay it";
            return RecordAction::Task(why.to_owned());
        }
        let Some(own) = self.redactions_of(record, surroundings) else { return RecordAction::Unreleased };
        // What a decision has kept from the receiver stays here.
        let kept = subject.release.as_ref().and_then(|decision| surroundings.redactions.get(decision));
        let redactions = [own, kept.map_or(&[], Vec::as_slice)].concat();
        match transformer.transform(content, &subject.traits, &redactions) {
            Ok(value) => self.to_send(record, value, !redactions.is_empty(), surroundings),
            Err((category, why)) => RecordAction::Fail((category, format!("in `withdrawal.mapping`, {why}"))),
        }
    }

    /// A copy of each record, as it is now judged.
    pub(super) async fn copies(&self, records: &[(&Record, &Option<Withdrawal>)]) -> Result<Vec<Intake>> {
        let sources = Vec::from_iter(records.iter().map(|(record, _)| (*record).clone()));
        let payloads = self.base.payloads_of(self.pipeline.key, &sources).await?;
        let hold = self.pipeline.spec.direction == Direction::Export;
        let keys = self.delivery.catalog.keys.tombstone_keys();
        let intake = |alike: &[(&Record, &Option<Withdrawal>)]| {
            let payload = payloads.get(&alike[0].0.payload).cloned().unwrap_or_default();
            let unasked = alike.iter().all(|(record, _)| record.resend.is_none());
            Intake {
                pipeline: self.pipeline.key,
                origin: payload.replay_origin(),
                digest: payload.digest,
                received_at: self.base.now(),
                arrivals: alike.iter().map(|(record, judged)| record.copy((*judged).clone())).collect(),
                policy: IntakePolicy { hold, keys, repeat: true, unasked, ..IntakePolicy::default() },
                ..Intake::default()
            }
        };
        Ok(records.chunk_by(|one, other| one.0.payload == other.0.payload).map(intake).collect())
    }

    /// What to commit with withdrawals that are held.
    pub(super) fn note_held(&self) -> DocumentWrite {
        HeldUnder::of(&self.pipeline).write(self.pipeline.key, Expect::Any)
    }

    /// Puts the held withdrawals back in the queue, if the settings that held them have changed.
    pub(super) async fn reconsider_withdrawals(&self) -> Result<()> {
        let key = self.pipeline.key;
        if self.base.value::<HeldUnder>(key).await?.is_some_and(|under| under != HeldUnder::of(&self.pipeline)) {
            let query = RecordQuery::new(self.filter().category(Category::Configuration), LARGEST_PAGE);
            let note = Some("the pipeline's settings have changed");
            self.apply(query, Record::is_held_withdrawal, Event::Release, note, Update::default()).await?;
            self.commit(Commit::of([HeldUnder::delete(key, Expect::Any)])).await?;
        }
        Ok(())
    }
}
