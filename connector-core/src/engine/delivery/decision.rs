//! A decision that lets the records of an export leave, and the policy that can make them.

use std::collections::{BTreeSet, HashMap};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::DeliveryService;
use crate::engine::base::DocumentType;
use crate::json::Path;
use crate::model::{Failure, PipelineKey, Record, RecordFilter, State};
use crate::store::{DocumentWrite, Expect};
use crate::{Error, Result};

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

    pub(crate) fn paths(&self) -> Result<Vec<Path>> {
        let parse = |text: &String| match Path::parse("redactions", text)? {
            path if path.steps().is_some_and(<[_]>::is_empty) => {
                Err(Error::setting("redactions", "`$` is the whole record; name a field, or leave the record held"))
            }
            path => Ok(path),
        };
        self.redactions.iter().map(parse).collect()
    }

    pub(crate) fn check(&self) -> Result<()> {
        for (key, text) in [("id", &self.id), ("author", &self.author)] {
            if text.trim().is_empty() || text.len() > 200 {
                return Err(Error::setting(key, "a decision needs this, in at most 200 bytes"));
            }
        }
        self.paths().map(drop)
    }
}

impl DocumentType for Decision {
    const KIND: &str = "decision";
}

/// Decides on the held records of exports, in place of a call to [`release`](crate::Connector::release).
///
/// A push worker, or [`deliver_due`](crate::Connector::deliver_due), asks about each held record, and again later about those that stay
/// held. Several processes may ask about the same one.
///
/// # Cancel safety
///
/// A call is dropped at a shutdown. A decision counts only once it is stored, and until then the record is asked about
/// again.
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

/// The held records among those that a filter picks, if it can pick any.
pub(super) fn held_among(filter: &RecordFilter) -> Option<RecordFilter> {
    let picks_held = filter.states.is_empty() || filter.states.contains(&State::Held);
    picks_held.then(|| RecordFilter { states: vec![State::Held], ..filter.clone() })
}

pub(crate) fn forget_decision(pipeline: PipelineKey, id: &str) -> DocumentWrite {
    Decision::delete(document_key(pipeline, id), Expect::Any)
}

pub(crate) fn document_key(pipeline: PipelineKey, id: &str) -> String {
    format!("{pipeline}/{id}")
}

impl DeliveryService {
    pub(crate) async fn decision(&self, pipeline: PipelineKey, id: &str) -> Result<Option<Decision>> {
        self.base.value(document_key(pipeline, id)).await
    }

    /// What each decision behind these records redacts.
    pub(crate) async fn redactions(&self, key: PipelineKey, records: &[Record]) -> Result<HashMap<String, Vec<Path>>> {
        let mut redactions = HashMap::new();
        let ids: BTreeSet<&String> = records.iter().filter_map(|record| record.release.as_ref()).collect();
        for id in ids {
            if let Some(decision) = self.decision(key, id).await? {
                redactions.insert(id.clone(), decision.paths()?);
            }
        }
        Ok(redactions)
    }
}
