//! Sorts the rows of a page into those to keep, those taken back and those that cannot be used.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::settings::ReviewState;
use crate::model::Timestamp;

pub(super) const DELETED: &str = "deleted";

#[derive(Deserialize)]
pub(super) struct Envelope<'a> {
    #[serde(borrow)]
    pub(super) value: Vec<&'a RawValue>,
    #[serde(rename = "@odata.nextLink")]
    next_link: Option<String>,
    #[serde(rename = "@odata.count")]
    pub(super) count: Option<u64>,
}

impl Envelope<'_> {
    /// All that is taken from the link, whose host is whatever the server believes its name to be.
    pub(super) fn skip_token(&self) -> Option<String> {
        let (_, query) = self.next_link.as_deref()?.split_once('?')?;
        let (_, token) = url::form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "$skiptoken")?;
        Some(token.into())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    #[serde(rename = "__id")]
    id: String,
    #[serde(rename = "__system")]
    system: System,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct System {
    status: Option<String>,
    review_state: Option<String>,
    deleted_at: Option<String>,
    submission_date: Option<Timestamp>,
    attachments_present: u64,
    attachments_expected: u64,
}

pub(super) struct Row<'a> {
    pub(super) text: &'a str,
    pub(super) id: String,
    pub(super) submitted_at: Option<Timestamp>,
    pub(super) files_present: u64,
    pub(super) files_expected: u64,
}

#[derive(Default)]
pub(super) struct Sorted<'a> {
    pub(super) kept: Vec<Row<'a>>,
    /// By the reason.
    pub(super) withdrawn: BTreeMap<&'static str, Vec<&'a str>>,
    pub(super) encrypted: Vec<&'a str>,
}

pub(super) fn sort<'a>(rows: &[&'a RawValue], wanted: &[ReviewState]) -> Sorted<'a> {
    let mut sorted = Sorted::default();
    for text in rows.iter().map(|row| row.get()) {
        // A row of another shape is kept, and the reader says what is wrong with it.
        let Head { id, system } = serde_json::from_str(text).unwrap_or_default();
        let state = system.review_state.as_deref();
        let unwanted = match wanted {
            [] => state == ReviewState::Rejected.in_central(),
            _ => !wanted.iter().any(|wanted| wanted.in_central() == state),
        };
        let reason = match (system.deleted_at, state) {
            (Some(_), _) => Some(DELETED),
            (None, Some("rejected")) if unwanted => Some("rejected"),
            (None, _) => unwanted.then_some("no longer in a review state that is taken"),
        };
        match reason {
            Some(reason) => sorted.withdrawn.entry(reason).or_default().push(text),
            None if system.status.is_some() => sorted.encrypted.push(text),
            None => sorted.kept.push(Row {
                text,
                id,
                submitted_at: system.submission_date,
                files_present: system.attachments_present,
                files_expected: system.attachments_expected.max(system.attachments_present),
            }),
        }
    }
    sorted
}

pub(super) fn all_deleted<'a>(rows: &[&'a RawValue]) -> Sorted<'a> {
    let withdrawn = (!rows.is_empty()).then(|| (DELETED, rows.iter().map(|row| row.get()).collect()));
    Sorted { withdrawn: withdrawn.into_iter().collect(), ..Sorted::default() }
}

/// A page that holds just these rows, each byte for byte.
pub(super) fn page_of<'a>(rows: impl IntoIterator<Item = &'a str>) -> String {
    format!("{{\"value\":[{}]}}", rows.into_iter().collect::<Vec<_>>().join(","))
}
