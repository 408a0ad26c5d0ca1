//! The decisions that let the records of an export leave.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Connector;
use super::catalog::Entry;
use super::documents::Kept;
use crate::json::Path;
use crate::model::{Direction, Failure, FailureKind, PipelineKey, Record, RecordFilter, RecordId, State, Timestamp};
use crate::rules::Event;
use crate::store::{DocumentWrite, Expect, Patch, Update};
use crate::task::contained_future;
use crate::{Error, ErrorKind, Result};

/// How soon a policy is asked again about a record that it left held.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(60);

/// A decision that records may leave, less what it redacts. Under one id it never changes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Decision {
    /// Its id in the system that made it.
    pub id: String,
    /// Who made it.
    pub author: String,
    /// The paths of the fields to remove before mapping. Each must match in some record.
    #[serde(default)]
    pub redactions: Vec<String>,
}

impl Decision {
    /// A decision that redacts nothing.
    pub fn new(id: impl Into<String>, author: impl Into<String>) -> Self {
        Self { id: id.into(), author: author.into(), redactions: Vec::new() }
    }

    /// Adds a path to redact.
    #[must_use]
    pub fn redact(mut self, path: impl Into<String>) -> Self {
        self.redactions.push(path.into());
        self
    }

    pub(super) fn paths(&self) -> Result<Vec<Path>> {
        let parse = |text: &String| match Path::parse("redactions", text)? {
            path if path.steps().is_some_and(<[_]>::is_empty) => {
                Err(Error::setting("redactions", "`$` is the whole record; name a field, or leave the record held"))
            }
            path => Ok(path),
        };
        self.redactions.iter().map(parse).collect()
    }

    fn check(&self) -> Result<()> {
        for (key, text) in [("id", &self.id), ("author", &self.author)] {
            if text.trim().is_empty() || text.len() > 200 {
                return Err(Error::setting(key, "a decision needs this, in at most 200 bytes"));
            }
        }
        self.paths().map(drop)
    }
}

impl Kept for Decision {
    const KIND: &str = "decision";
}

/// Decides on the held records of exports, in place of a call to [`Connector::release`].
///
/// A push worker, or [`Connector::deliver_due`], asks about each held record, and again later about those that stay
/// held. Several processes may ask about the same one.
///
/// ```
/// use connector_core::engine::{Decision, ReleasePolicy};
/// use connector_core::model::Record;
/// use connector_core::{Failure, async_trait};
///
/// struct WithoutPhones;
///
/// #[async_trait]
/// impl ReleasePolicy for WithoutPhones {
///     async fn decide(&self, pipeline: &str, _: &Record) -> Result<Option<Decision>, Failure> {
///         Ok((pipeline == "to-statistics").then(|| Decision::new("agreement-7", "data office").redact("$.phone")))
///     }
/// }
/// ```
#[async_trait]
pub trait ReleasePolicy: Send + Sync + 'static {
    /// The decision that releases this record, which comes with its content, or `None` to leave it held.
    ///
    /// So does a decision with a redaction that matches in none of the export's newest records.
    /// [`Failure::reject`] leaves just this record held. Any other failure ends the round, which is then begun again.
    async fn decide(&self, pipeline: &str, record: &Record) -> Result<Option<Decision>, Failure>;
}

/// For each export: when the policy was last asked from the start, and how far it has been asked since.
#[derive(Default)]
pub(super) struct Reviewed(HashMap<PipelineKey, (Timestamp, Option<RecordId>)>);

impl Connector {
    /// Lets the held records that match leave, and returns how many they were.
    ///
    /// It is refused if one of the decision's redactions matches in none of them.
    pub async fn release(&self, slug: &str, filter: &RecordFilter, decision: &Decision) -> Result<u64> {
        let entry = self.entry(slug).await?;
        decision.check()?;
        let Some(mut held) = held_among(filter) else { return Ok(0) };
        // A record that arrives after the check has had no part in it.
        held.as_of.get_or_insert(self.moment_of(entry.key).await?);
        self.try_redactions(&entry, &held, decision, true).await?.require_matches()?;
        let (mut walk, mut released) = (self.walk(&entry, held).await?, 0);
        while let Some(page) = walk.page().await? {
            released += walk.settle(self.release_records(&entry, &page, decision).await).await?;
        }
        Ok(released)
    }

    async fn release_records(&self, entry: &Entry, records: &[Record], decision: &Decision) -> Result<u64> {
        let mut moves = self.moves(entry);
        let note = format!("by decision {} of {}", decision.id, decision.author);
        let also = Update { release: Patch::Set(decision.id.clone()), ..Update::default() };
        let count = moves.add(records, Event::Release, Some(&note), also);
        let mut commit = moves.into_commit();
        if !self.is_on_record(entry, decision).await? {
            commit.documents.push(decision.write(document_key(entry.key, &decision.id), Expect::Revision(0)));
        }
        self.commit_act(entry, "release", count, commit).await
    }

    /// Fails if another decision has its id.
    pub(super) async fn is_on_record(&self, entry: &Entry, decision: &Decision) -> Result<bool> {
        match self.decision(entry.key, &decision.id).await? {
            Some(stored) if stored != *decision => {
                let message = "a decision with this id has another author or other redactions; give this one a new id";
                Err(Error::setting("id", message))
            }
            stored => Ok(stored.is_some()),
        }
    }

    pub(super) async fn decision(&self, pipeline: PipelineKey, id: &str) -> Result<Option<Decision>> {
        Ok(self.document(document_key(pipeline, id)).await?.map(|found| found.value))
    }

    /// What each decision behind these records redacts.
    pub(super) async fn redactions(
        &self,
        pipeline: PipelineKey,
        records: &[Record],
    ) -> Result<HashMap<String, Vec<Path>>> {
        let mut redactions = HashMap::new();
        let ids: BTreeSet<&String> = records.iter().filter_map(|record| record.release.as_ref()).collect();
        for id in ids {
            if let Some(decision) = self.decision(pipeline, id).await? {
                redactions.insert(id.clone(), decision.paths()?);
            }
        }
        Ok(redactions)
    }

    /// Asks the policy about the held records after this one, and returns the last that it was asked about.
    pub(super) async fn review_held(&self, entry: &Entry, mut after: Option<RecordId>) -> Result<Option<RecordId>> {
        let policy = self.shared.release_policy.as_ref();
        let Some(policy) = policy.filter(|_| entry.spec.direction == Direction::Export && entry.delivers()) else {
            return Ok(after);
        };
        let held = RecordFilter::all().state(State::Held);
        let mut walk = self.walk(entry, held).await?.with_content().starting_after(after);
        while let Some(page) = walk.page().await? {
            after = page.last().map(|record| record.id);
            walk.settle(self.review_page(entry, &**policy, page).await).await?;
        }
        Ok(after)
    }

    /// A record on which the policy gives nothing usable stays held, and holds up no other.
    async fn review_page(&self, entry: &Entry, policy: &dyn ReleasePolicy, page: Vec<Record>) -> Result<()> {
        let stays_held = |record: &Record, why: &dyn std::fmt::Display| {
            tracing::warn!(pipeline = entry.spec.slug, record = %record.id, %why, "the release policy left it held");
        };
        let (mut decided, mut outcome) = (HashMap::<Decision, Vec<Record>>::new(), Ok(()));
        for record in page {
            match contained_future(policy.decide(&entry.spec.slug, &record)).await {
                Some(Ok(Some(decision))) => decided.entry(decision).or_default().push(record),
                Some(Ok(None)) => {}
                Some(Err(failure)) if failure.kind == FailureKind::Reject => stays_held(&record, &"it was refused"),
                Some(Err(failure)) => {
                    outcome = Err(Error::new(ErrorKind::Unavailable, format!("the release policy failed: {failure}")));
                    break;
                }
                None => stays_held(&record, &"the policy panicked"),
            }
        }
        let mut decided = Vec::from_iter(decided);
        decided.sort_unstable_by_key(|(_, records)| records[0].id);
        for (decision, records) in decided {
            let released = async {
                decision.check()?;
                let slip = "one of its redactions matches in none of the export's records; try it in a dry run";
                // The nearest field is left out of the log, since a key may be about a person.
                let unquoted =
                    |error: Error| if error.problems().is_empty() { error } else { Error::setting("redactions", slip) };
                self.check_policy_redactions(entry, &decision, &records).await.map_err(unquoted)?;
                self.release_records(entry, &records, &decision).await
            };
            match released.await {
                Err(error) if error.kind() == ErrorKind::Settings => stays_held(&records[0], &error),
                other => other.map(drop)?,
            }
        }
        outcome
    }

    /// One pipeline's trouble holds up no other.
    pub(super) async fn review_all(&self, reviewed: &mut Reviewed) -> Result<()> {
        let (pipelines, mut outcome) = (self.recent_snapshot().await?, Ok(()));
        let exports: Vec<_> = pipelines.entries().filter(|entry| entry.spec.direction == Direction::Export).collect();
        for entry in exports {
            let (began, after) = reviewed.0.entry(entry.key).or_default();
            if self.watch().is_past(*began, ASK_AGAIN_AFTER) {
                (*began, *after) = (self.now(), None);
            }
            match self.review_held(entry, *after).await {
                Ok(last) => *after = last,
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}

/// The held records among those that a filter picks, if it can pick any.
pub(super) fn held_among(filter: &RecordFilter) -> Option<RecordFilter> {
    let picks_held = filter.states.is_empty() || filter.states.contains(&State::Held);
    picks_held.then(|| RecordFilter { states: vec![State::Held], ..filter.clone() })
}

pub(super) fn forget_decision(pipeline: PipelineKey, id: &str) -> DocumentWrite {
    Decision::delete(document_key(pipeline, id), Expect::Any)
}

fn document_key(pipeline: PipelineKey, id: &str) -> String {
    format!("{pipeline}/{id}")
}
