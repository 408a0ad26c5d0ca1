//! Finding a person in what is said beside the records: errors, replies, positions and audited acts.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde_json::Value;

use crate::Result;
use crate::engine::access::AuditEntry;
use crate::engine::admin::AdminService;
use crate::engine::base::{DocumentType, LARGEST_PAGE, Loggable, to_text};
use crate::engine::delivery::{CallRecord, Step};
use crate::engine::intake::{FetchRun, RefusedRequest};
use crate::model::{CallId, Fault, PipelineKey, Record, RecordFilter, RecordId, State};
use crate::person::{ERASED, Person};
use crate::rules::Backoff;
use crate::store::{Commit, DocumentWrite, Erasure, Expect, LogQuery, RecordQuery};

const WIPED_ERROR: &str = "the reason was wiped, since it may have quoted somebody who was erased";
/// The keys under which our logs and documents have text that came from outside.
const ERRORS: [&str; 3] = ["error", "note", "reason"];
const OTHER_TEXTS: [&str; 7] = ["correlation_id", "detail", "from", "position_after", "position_before", "reply", "to"];

pub(super) struct Mentions {
    pipeline: PipelineKey,
    pub(crate) person: Person,
    records: BTreeSet<RecordId>,
    /// The calls that the person's records were in.
    calls: HashSet<CallId>,
    /// What was said about those. Said of another record of such a call, it was about the whole call.
    errors: HashSet<String>,
}

impl Mentions {
    /// The JSON of an entry or a document without the person, if they were in it.
    pub(super) fn wipe_in(&self, json: &str, may_be_about_their_call: bool) -> Option<String> {
        let mut value: Value = serde_json::from_str(json).ok()?;
        let is_their_call =
            may_be_about_their_call || value["call"].as_str().is_some_and(|call| self.is_their_call(call));
        self.wipe(&mut value, is_their_call).then(|| to_text(&value))
    }

    /// An act on their records without its reason, which may be about them in words that no search would find.
    fn wipe_reason(&self, json: &str) -> Option<String> {
        let act = serde_json::from_str::<AuditEntry>(json).ok().filter(|act| act.is_on(&self.records))?;
        let has_reason = act.clone().because(None) != act;
        Some(to_text(&act.because(Some(WIPED_ERROR)))).filter(|wiped| has_reason && wiped != json)
    }

    fn is_their_call(&self, call: &str) -> bool {
        call.parse().is_ok_and(|call| self.calls.contains(&call))
    }

    fn may_quote(&self, text: &str, is_their_call: bool) -> bool {
        text != WIPED_ERROR && (is_their_call && self.errors.contains(text) || self.person.may_be_in(text))
    }

    fn wipe(&self, value: &mut Value, is_their_call: bool) -> bool {
        let mut changed = false;
        for (key, value) in value.as_object_mut().into_iter().flatten() {
            let is_error = ERRORS.contains(&key.as_str());
            match value {
                Value::String(text) if is_error || OTHER_TEXTS.contains(&key.as_str()) => {
                    if self.may_quote(text, is_their_call) {
                        if is_error { WIPED_ERROR } else { ERASED }.clone_into(text);
                        changed = true;
                    }
                }
                _ => changed |= self.wipe(value, is_their_call),
            }
        }
        changed
    }
}

impl AdminService<'_> {
    pub(super) async fn mentions(&self, pipeline: PipelineKey, person: Person, records: &[Record]) -> Result<Mentions> {
        let mut calls = HashSet::new();
        let mut errors = HashSet::new();
        let sent = records.iter().filter_map(|record| Some((record.id, record.call?)));
        for (record, last_call) in BTreeMap::from_iter(sent) {
            calls.insert(last_call);
            for step in self.catalog.log_about::<Step>(pipeline, record.to_string()).await? {
                calls.extend(step.what.call);
                errors.extend(step.what.note.filter(|_| step.what.call.is_some()));
            }
        }
        for call in &calls {
            let made = self.catalog.log_about::<CallRecord>(pipeline, call.to_string()).await?;
            errors.extend(made.into_iter().filter_map(|it| it.what.error));
        }
        Ok(Mentions { pipeline, person, records: records.iter().map(|record| record.id).collect(), calls, errors })
    }

    /// Adds the log entries, and the errors of other records, that may quote the person.
    pub(super) async fn add_mentions(&self, mentions: &Mentions, erasure: &mut Erasure) -> Result<()> {
        let mut told = HashSet::new();
        erasure.entries = self.log_wipes(mentions, &mut told).await?;
        erasure.errors = self.errors_to_wipe(mentions, &told).await?;
        Ok(())
    }

    /// `told` are the records with a step that quotes the person. They may have been in another call since.
    async fn errors_to_wipe(&self, mentions: &Mentions, told: &HashSet<RecordId>) -> Result<Vec<(RecordId, String)>> {
        let states = State::ALL.iter().copied().filter(|state| *state != State::Delivered).collect();
        let query =
            RecordQuery::new(RecordFilter { states, ..RecordFilter::all() }.pipeline(mentions.pipeline), LARGEST_PAGE);
        let mut wiped = Vec::new();
        let look_at = |Record { id, error, call, .. }| {
            let is_their_call = told.contains(&id) || call.is_some_and(|call| mentions.calls.contains(&call));
            let quotes = error.is_some_and(|error| mentions.may_quote(&error, is_their_call));
            wiped.extend(quotes.then(|| (id, WIPED_ERROR.to_owned())));
        };
        self.base.each_record(query, look_at).await?;
        Ok(wiped)
    }

    async fn log_wipes(&self, mentions: &Mentions, told: &mut HashSet<RecordId>) -> Result<Vec<(i64, Option<String>)>> {
        let mut wiped = Vec::new();
        for log in [Step::LOG, CallRecord::LOG, FetchRun::LOG, RefusedRequest::LOG, AuditEntry::LOG, Fault::LOG] {
            let mut query = LogQuery { pipeline: Some(mentions.pipeline), ..LogQuery::new(log, LARGEST_PAGE) };
            loop {
                let page = self.base.store.entries(&query).await?;
                let Some(last) = page.last() else { break };
                query.before = Some(last.id);
                for logged in page {
                    let subject = logged.subject.unwrap_or_default();
                    if mentions.is_their_call(&subject) {
                        wiped.push((logged.id, None));
                    } else if let Some(text) =
                        (log == AuditEntry::LOG).then(|| mentions.wipe_reason(&logged.body)).flatten()
                    {
                        wiped.push((logged.id, Some(text)));
                    } else if let Some(text) = mentions.wipe_in(&logged.body, log == Fault::LOG) {
                        wiped.push((logged.id, Some(text)));
                        told.extend(subject.parse::<RecordId>());
                    }
                }
            }
        }
        Ok(wiped)
    }

    pub(super) async fn forget_in_backoff(&self, mentions: &Mentions) -> Result<()> {
        let Some(backoff) = self.base.document::<Backoff>(mentions.pipeline).await? else { return Ok(()) };
        let Some(text) = mentions.wipe_in(&to_text(&backoff.value), true) else { return Ok(()) };
        let write = DocumentWrite::new(Backoff::KIND, backoff.key, Expect::Revision(backoff.revision), Some(text));
        self.base.commit(Commit::of([write])).await
    }
}
