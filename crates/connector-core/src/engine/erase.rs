//! Erasing one person.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use super::catalog::Entry;
use super::guard::Tries;
use super::{Connector, Step};
use crate::model::{RecordFilter, State};
use crate::rules::Event;
use crate::store::{Commit, Erasure, RecordQuery, Update};
use crate::{Error, ErrorKind, Result};

/// What an erasure did.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Erased {
    /// The records whose content was wiped.
    pub records: u64,
    /// How many of them were unsettled, and are now discarded.
    pub discarded: u64,
    /// What stands in their books, and in the audit log, in place of the external id.
    pub alias: String,
}

impl Connector {
    /// Wipes all that a pipeline holds about one external id, for good, and drops whatever arrives for it later.
    ///
    /// Unsettled records are discarded. Every payload body that held the id is wiped whole. The receiver is not told.
    pub async fn erase(&self, slug: &str, external_id: &str) -> Result<Erased> {
        let entry = self.entry(slug).await?;
        if external_id.is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "the external id is empty; give the id to erase"));
        }
        // What waits there would otherwise outlive the erasure.
        self.empty_outbox_of(&entry).await?;
        let mut tries = Tries::default();
        loop {
            if let Some(erased) = tries.settle(self.try_to_erase(&entry, external_id).await).await? {
                return self.store().scrub().await.map(|()| erased);
            }
        }
    }

    async fn try_to_erase(&self, entry: &Entry, external_id: &str) -> Result<Erased> {
        let filter = RecordFilter::all().pipeline(entry.key).external_id(external_id);
        let records = self.store().records(&RecordQuery::new(filter, i32::MAX as usize)).await?;
        if records.iter().any(|record| record.state == State::Sending) {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let message = "a record of this id is being sent; pause the pipeline or wait, then erase it again";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let mut erasure = Erasure::new(entry.key, external_id);
        for record in records.iter().filter(|record| record.call.is_some()) {
            let steps = self.log_about::<Step>(entry, record.id.to_string()).await?;
            erasure.calls.extend(steps.iter().filter_map(|step| step.what.call));
        }
        let (alias, mut moves) = (erasure.alias(), self.moves(entry));
        let discarded = moves.add(&records, Event::Discard, Some("erased"), Update::default());
        let mut commit = Commit { erasures: vec![erasure], ..moves.into_commit() };
        commit.entries.push(self.audit(Some(entry), "erase", &alias));
        self.store().commit(&commit).await?;
        Ok(Erased { records: records.len() as u64, discarded, alias })
    }
}
