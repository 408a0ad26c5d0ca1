//! The reconciliation report: every item that was received, and what became of it.

#[cfg(feature = "tables")]
mod spreadsheet;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use super::AdminService;
use crate::engine::base::{Base, to_text};
use crate::model::{Category, Payload, PayloadId, Record, RecordFilter, RecordId, State, Timestamp};
use crate::store::{PayloadQuery, RecordQuery};
use crate::{Error, Result};

const PAGE: usize = 1000;

/// How a report is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportFormat {
    /// One object, with `lines` and `totals`.
    Json,
    /// The lines, for a spreadsheet. Text that it would compute or alter starts with an apostrophe.
    #[cfg(feature = "tables")]
    Csv,
}

/// Which of a pipeline's payloads a report covers. By default, all.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct ReportScope {
    /// Those of this fetch run.
    pub run: Option<String>,
    /// Those received at or after this moment.
    pub since: Option<Timestamp>,
    /// Those received before this moment.
    pub until: Option<Timestamp>,
}

/// One record, or the duplicates of one payload. The counts add up to what was received.
#[derive(Clone, Default, Serialize)]
struct Line {
    payload: PayloadId,
    received_at: Timestamp,
    endpoint: String,
    run: Option<String>,
    state: &'static str,
    count: u64,
    record: Option<RecordId>,
    row: Option<u32>,
    external_id: Option<String>,
    attempts: Option<u32>,
    category: Option<Category>,
    error: Option<String>,
    correlation_id: Option<String>,
    mapping_profile: Option<String>,
    mapping_version: Option<u32>,
    decision: Option<String>,
    replay_of: Option<RecordId>,
    updated_at: Option<Timestamp>,
    withdrawal: Option<bool>,
    parent: Option<RecordId>,
}

impl Line {
    fn duplicates(payload: &Payload) -> Self {
        Self {
            payload: payload.receipt.payload_id,
            received_at: payload.received_at,
            endpoint: payload.origin.endpoint.clone(),
            run: payload.origin.run.clone(),
            state: "duplicates",
            count: payload.receipt.duplicates,
            ..Self::default()
        }
    }

    fn record(record: Record, payload: &Payload) -> Self {
        Self {
            state: record.state.as_str(),
            count: 1,
            withdrawal: Some(record.is_withdrawal()),
            parent: record.parent(),
            record: Some(record.id),
            row: Some(record.row),
            external_id: record.external_id,
            attempts: Some(record.attempts),
            category: record.category,
            error: record.error,
            correlation_id: record.correlation_id,
            mapping_version: record.mapping.as_ref().map(|stamp| stamp.version),
            mapping_profile: record.mapping.and_then(|stamp| stamp.profile),
            decision: record.release,
            replay_of: record.replay_of,
            updated_at: Some(record.updated_at),
            ..Self::duplicates(payload)
        }
    }
}

/// A report that is read a piece at a time, so that its size does not matter.
pub struct Report {
    base: Arc<Base>,
    format: ReportFormat,
    heading: String,
    query: PayloadQuery,
    payloads: VecDeque<Payload>,
    last_record: Option<RecordId>,
    totals: BTreeMap<&'static str, u64>,
    begun: bool,
    ended: bool,
}

impl AdminService<'_> {
    pub(crate) async fn report(&self, slug: &str, scope: &ReportScope, format: ReportFormat) -> Result<Report> {
        let ReportScope { run, since, until } = scope.clone();
        let pipeline = self.find(slug).await?;
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(Error::invalid("the period is empty; `until` must come after `since`"));
        }
        let query = PayloadQuery { run, since, until, ..PayloadQuery::new(pipeline.key, PAGE) };
        // A mistyped run must not pass for one that found nothing.
        let of_run = PayloadQuery { limit: 1, since: None, until: None, ..query.clone() };
        if let Some(run) = &query.run
            && self.base.store.payloads(&of_run).await?.is_empty()
        {
            return Err(Error::not_found(format!("`{slug}` has no payload of a run `{run}`; check the id")));
        }
        self.catalog.audit_view(self.caller, &pipeline, "a report").await?;
        let slug = to_text(slug);
        let scope = to_text(scope);
        let now = to_text(&self.base.now());
        let heading = format!(r#"{{"pipeline":{slug},"scope":{scope},"made_at":{now},"lines":["#);
        let names = State::ALL.iter().map(|state| state.as_str()).chain(["received", "duplicates"]);
        Ok(Report {
            base: self.base.clone(),
            format,
            heading,
            query,
            payloads: VecDeque::new(),
            last_record: None,
            totals: names.map(|name| (name, 0)).collect(),
            begun: false,
            ended: false,
        })
    }
}

impl Report {
    /// The next piece of the text, until there is none.
    pub async fn next_piece(&mut self) -> Result<Option<Bytes>> {
        if self.ended {
            return Ok(None);
        }
        let lines = self.next_lines().await?;
        for line in &lines {
            for name in [line.state, "received"] {
                *self.totals.entry(name).or_default() += line.count;
            }
        }
        self.ended = lines.is_empty();
        let first = !std::mem::replace(&mut self.begun, true);
        Ok(Some(match self.format {
            ReportFormat::Json => self.json(&lines, first).into(),
            #[cfg(feature = "tables")]
            ReportFormat::Csv => spreadsheet::rows(lines, first)?.into(),
        }))
    }

    fn json(&self, lines: &[Line], first: bool) -> String {
        let lines = lines.iter().map(to_text).collect::<Vec<_>>().join(",");
        let before = if first {
            self.heading.as_str()
        } else if self.ended {
            ""
        } else {
            ","
        };
        let after = if self.ended { format!("],\"totals\":{}}}\n", to_text(&self.totals)) } else { String::new() };
        format!("{before}{lines}{after}")
    }

    /// Empty only at the end.
    async fn next_lines(&mut self) -> Result<Vec<Line>> {
        let store = &self.base.store;
        let mut lines = Vec::new();
        while lines.is_empty() {
            if self.payloads.is_empty() {
                self.payloads = store.payloads(&self.query).await?.into();
                self.query.after = self.payloads.back().map(|payload| payload.receipt.payload_id);
            }
            let Some(next) = self.payloads.front() else { break };
            // A payload's records have consecutive ids, so one read serves many payloads.
            let first = next.receipt.first_record;
            let after = self.last_record.max(Some(RecordId::new(first.pipeline(), first.number().saturating_sub(1))));
            let query =
                RecordQuery { after, ..RecordQuery::new(RecordFilter::all().pipeline(self.query.pipeline), PAGE) };
            let records = store.records(&query).await?;
            let more = records.len() == PAGE;
            let mut records = records.into_iter().peekable();
            while let Some(payload) = self.payloads.front() {
                while let Some(record) = records.next_if(|record| record.payload <= payload.receipt.payload_id) {
                    self.last_record = Some(record.id);
                    lines.extend((record.payload == payload.receipt.payload_id).then(|| Line::record(record, payload)));
                }
                if more && records.peek().is_none() {
                    break;
                }
                lines.extend((payload.receipt.duplicates > 0).then(|| Line::duplicates(payload)));
                self.payloads.pop_front();
            }
        }
        Ok(lines)
    }
}
