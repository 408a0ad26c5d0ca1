//! One record's story, and its content.

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;

use super::AdminService;
use crate::Result;
use crate::engine::access::Redact;
use crate::engine::base::{LARGEST_PAGE, Logged};
use crate::engine::catalog::PipelineRevision;
use crate::engine::delivery::{CallRecord, Decision, Step};
use crate::model::{
    AsOf, Json, MappingSpec, PayloadId, PipelineSpec, Provenance, Record, RecordFilter, RecordId, State, Timestamp,
};
use crate::store::{Order, PayloadQuery, RecordQuery};

/// One record's story, without its content.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Trace {
    /// The slug of its pipeline.
    pub pipeline: String,
    /// Where it stands.
    #[serde(flatten)]
    pub record: Record,
    /// Where it came from.
    pub provenance: Provenance,
    /// What happened to it, oldest first.
    pub steps: Vec<Step>,
    /// Each time that its last call was made, oldest first.
    pub calls: Vec<Logged<CallRecord>>,
    /// The decision that released it.
    pub decision: Option<Decision>,
    /// The first records that its replays and corrections made.
    pub replayed_as: Vec<RecordId>,
    /// The last ten times that it came again unchanged, oldest first.
    pub repeats: Vec<Repeat>,
    /// The moment of this trace. An act under it is left undone if the record has changed since.
    pub as_of: AsOf,
}

/// A payload that held a duplicate of a record.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Repeat {
    /// Its id.
    pub payload: PayloadId,
    /// When it was accepted.
    pub received_at: Timestamp,
}

/// What a record holds. `Debug` shows none of it.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Content {
    /// Its bytes as they arrived, unless they were wiped.
    pub original: Option<Bytes>,
    /// An operator's correction.
    pub correction: Option<Bytes>,
    /// What it maps to: under the mapping that it was delivered with, or else under the present one.
    pub mapped: Option<Json>,
    /// Why it does not map.
    pub unmapped: Option<String>,
    /// In an export, the receiver's answer. With the trace's decision, it is the delivery receipt.
    pub reply: Option<String>,
}

debug_only!(Content {});

impl AdminService<'_> {
    pub(crate) async fn trace(&self, id: RecordId) -> Result<Trace> {
        let as_of = self.base.moment_of(id.pipeline()).await?;
        let (pipeline, record) = self.one_record(id, false).await?;
        let payload = self.base.payloads_of(pipeline.key, std::slice::from_ref(&record)).await?.into_values().next();
        let provenance = Provenance::of(&record, &payload.unwrap_or_default(), pipeline.spec.tenant_name());
        let mut calls = self.calls_of(&pipeline, &record).await?;
        calls.iter_mut().for_each(|call| call.what.reply = None);
        let decision = match &record.release {
            Some(decision) => self.delivery.decision(pipeline.key, decision).await?,
            None => None,
        };
        let logged = self.catalog.log_about::<Step>(pipeline.key, id.to_string()).await?;
        let steps =
            story(self.arrival(&pipeline, &record).await?, &record, logged.into_iter().rev().map(|step| step.what));
        let made = RecordFilter { replay_of: vec![id], ..RecordFilter::all().pipeline(pipeline.key) };
        let made = self.base.store.records(&RecordQuery::new(made, LARGEST_PAGE / 10)).await?;
        let replayed_as = made.iter().map(|record| record.id).collect();
        let again =
            PayloadQuery { repeating: Some(id), order: Order::NewestFirst, ..PayloadQuery::new(pipeline.key, 10) };
        let again =
            self.base.store.payloads(&again).await?.into_iter().rev().filter(|it| it.origin.replay_of.is_none());
        let repeats = again.map(|it| Repeat { payload: it.receipt.payload_id, received_at: it.received_at }).collect();
        let pipeline = pipeline.spec.slug.clone();
        Ok(Trace { pipeline, record, provenance, steps, calls, decision, replayed_as, repeats, as_of })
    }

    /// The first step of a record. Who made it out of another is in that other's story.
    async fn arrival(&self, pipeline: &PipelineRevision, record: &Record) -> Result<Step> {
        let why = record.traits.withdrawal.as_ref().filter(|_| record.is_withdrawal());
        let why = why.map(|why| format!("as a withdrawal: {why}"));
        let note = why.clone().or_else(|| record.parent().map(|parent| format!("from its parent {parent}")));
        let received = Step { note, ..Step::new(record.received_at, "received") };
        let Some(source) = record.replay_of else { return Ok(received) };
        let steps = self.catalog.log_about::<Step>(pipeline.key, source.to_string()).await?;
        let act = steps.into_iter().map(|step| step.what).find(|step| step.when <= record.received_at);
        let what = if act.as_ref().is_some_and(|act| act.event == "corrected") { "correction" } else { "replay" };
        let why = why.map(|why| format!(", and {why}")).unwrap_or_default();
        Ok(Step {
            note: Some(format!("as a {what} of {source}{why}")),
            actor: act.and_then(|act| act.actor),
            ..received
        })
    }

    pub(crate) async fn content(&self, id: RecordId) -> Result<Content> {
        let (pipeline, record) = self.one_record(id, true).await?;
        self.catalog.audit_view(self.caller, &pipeline, &id.to_string()).await?;
        let (mapped, unmapped) = match self.mapped_form(&pipeline, &record).await? {
            Some(Ok(mapped)) => (Some(mapped), None),
            other => (None, other.and_then(Result::err)),
        };
        let reply = self.calls_of(&pipeline, &record).await?.pop().and_then(|call| call.what.reply);
        Ok(Content { original: record.original, correction: record.correction, mapped, unmapped, reply })
    }

    async fn calls_of(&self, pipeline: &PipelineRevision, record: &Record) -> Result<Vec<Logged<CallRecord>>> {
        let Some(call) = record.call else { return Ok(Vec::new()) };
        Ok(self.catalog.log_about(pipeline.key, call.to_string()).await?.into_iter().rev().collect())
    }

    async fn mapped_form(&self, pipeline: &PipelineRevision, record: &Record) -> Result<Option<Result<Json, String>>> {
        let Some(content) = record.content().filter(|_| record.reject.is_none()) else { return Ok(None) };
        if record.is_withdrawal() {
            return self.mapped_withdrawal(pipeline, record).await;
        }
        let slug = &pipeline.spec.slug;
        let mut spec = PipelineSpec::clone(&pipeline.spec);
        if let Some(stamp) = record.mapping.as_ref().filter(|_| record.state == State::Delivered) {
            let profile = stamp.profile.as_ref().unwrap_or(slug);
            spec.mapping = (stamp.version > 0).then(|| MappingSpec::profile(profile, stamp.version));
        }
        spec.schema = None;
        let redactions =
            self.delivery.redactions(pipeline.key, std::slice::from_ref(record)).await?.into_values().next();
        Ok(Some(match self.catalog.bare_transformer(&spec).await {
            Ok(transformer) => {
                transformer.map(content, &record.traits, &redactions.unwrap_or_default()).map_err(|(_, reason)| reason)
            }
            Err(error) => Err(error.to_string()),
        }))
    }

    /// What the present mapping for withdrawals makes of the content that went before this one.
    async fn mapped_withdrawal(
        &self,
        pipeline: &PipelineRevision,
        record: &Record,
    ) -> Result<Option<Result<Json, String>>> {
        let ids = record.external_id.iter().cloned().collect();
        let sent = self.delivery.sent(pipeline.key, &ids, Some(record.id)).await?.into_values().next();
        let Some(subject) = sent.and_then(|sent| sent.last) else { return Ok(None) };
        let (_, subject) = self.one_record(subject.id, true).await?;
        let decided = self.delivery.redactions(pipeline.key, &[subject.clone(), record.clone()]).await?;
        let redactions = Vec::from_iter(decided.into_values().flatten());
        let transformer = self.catalog.bare_transformer(&pipeline.spec).await.ok();
        let parts = transformer.as_ref().and_then(|it| it.withdrawal()).zip(subject.content());
        Ok(parts.map(|(it, content)| it.map(content, &subject.traits, &redactions).map_err(|(_, reason)| reason)))
    }
}

/// The logged steps, between the first and the last, which the record's own row tells.
fn story(arrival: Step, record: &Record, logged: impl Iterator<Item = Step>) -> Vec<Step> {
    // What was done with a settled record led to no state, and came after all else.
    let (mut steps, afterwards): (Vec<_>, Vec<_>) = logged.partition(|step| step.state.is_some());
    steps.insert(0, arrival);
    let told = steps.last().is_some_and(|step| step.state == Some(record.state));
    if !told && record.state != State::Waiting {
        let note = record.correlation_id.as_ref().filter(|_| record.state == State::Delivered);
        let note = note.map(|id| format!("with correlation id {id}")).or_else(|| record.error.clone());
        let state = Some(record.state);
        let category = record.category;
        let call = record.call;
        steps.push(Step { state, category, note, call, ..Step::new(record.updated_at, record.state.as_str()) });
    }
    steps.extend(afterwards);
    steps
}

impl Redact for Trace {
    fn redact(&mut self) {
        self.record.redact();
        self.provenance.external_id = None;
        self.steps.iter_mut().for_each(|step| step.note = None);
    }
}
