//! The record that every run leaves.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::engine::access::Redact;
use crate::engine::base::{LARGEST_PAGE, Loggable, Logged};
use crate::engine::intake::IntakeService;
use crate::model::{Category, Receipt, RecordId, RunOutcome, State, Timestamp};
use crate::transport::Window;

/// Why a run took place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunKind {
    /// Its interval had passed.
    #[default]
    Scheduled,
    /// Somebody asked for it.
    Requested,
    /// Somebody asked for a stated window.
    Backfill,
    /// `reread_every` had passed, so it read everything.
    Reread,
}

names!(RunKind { Scheduled = "scheduled", Requested = "requested", Backfill = "backfill", Reread = "reread" });

/// One reading of a source. It holds no credential and no record content.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct FetchRun {
    /// Its id, which the provenance of its records names.
    pub id: String,
    /// Why it took place.
    pub kind: RunKind,
    /// How it ended.
    pub outcome: RunOutcome,
    /// When it began.
    pub started_at: Timestamp,
    /// When it ended, if that is known.
    pub ended_at: Option<Timestamp>,
    /// What the source was asked for, overlap included. If it gave no page, the window starts at the position.
    pub window: Option<Window>,
    /// The position when it began.
    pub position_before: Option<String>,
    /// The position that it left.
    pub position_after: Option<String>,
    /// The pages that it read.
    pub pages: u64,
    /// New records, not counting rejects.
    pub records: u64,
    /// Items that we already had. What a routine run reads again, such as its overlap, is not counted.
    pub duplicates: u64,
    /// Items that could not be read, now in the dead letter queue.
    pub rejects: u64,
    /// New parents in which `each` found no member.
    pub childless: u64,
    /// The version of the pipeline's mapping. 0 means that it has none.
    pub mapping_version: u32,
    /// The category of its failure.
    pub category: Option<Category>,
    /// Why it failed or was interrupted.
    pub error: Option<String>,
    /// How many records the source took back after we had them.
    pub withdrawn_count: u64,
    /// The first 1,000 of those. A pipeline's status leaves them out.
    pub withdrawn: Vec<Withdrawn>,
}

/// An id that a run has withdrawn.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Withdrawn {
    /// Our id of the withdrawal.
    pub record: RecordId,
    /// The source's id. It is looked up for each view, so that an erasure reaches it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub external_id: Option<String>,
    /// What the source did.
    pub reason: String,
}

impl Loggable for FetchRun {
    const LOG: &str = "run";
}

impl FetchRun {
    const MOST_WITHDRAWN: usize = 1000;

    pub(crate) fn count(&mut self, receipt: &Receipt) {
        self.records += receipt.records;
        self.duplicates += receipt.duplicates;
        self.rejects += receipt.rejects;
        self.childless += receipt.childless;
        self.withdrawn_count += receipt.withdrawals;
    }
}

impl IntakeService {
    /// Adds the withdrawals of this payload to the run's list, while that has room.
    pub(super) async fn list_withdrawn(&self, run: &mut FetchRun, receipt: &Receipt) -> Result<()> {
        let ids = Vec::from_iter(receipt.record_ids().take_while(|_| receipt.withdrawals > 0));
        for some in ids.chunks(LARGEST_PAGE) {
            let room = FetchRun::MOST_WITHDRAWN.saturating_sub(run.withdrawn.len());
            if room == 0 {
                break;
            }
            let records = self.base.records_by_id(some).await?.into_iter();
            let counted = records.filter(|it| it.follows && (it.state != State::Superseded || it.changed > 0));
            let listed = counted.filter_map(|record| {
                Some(Withdrawn { record: record.id, external_id: None, reason: record.traits.withdrawal?.to_string() })
            });
            run.withdrawn.extend(listed.take(room));
        }
        Ok(())
    }

    pub(crate) async fn name_withdrawn(&self, run: &mut FetchRun) -> Result<()> {
        let ids = Vec::from_iter(run.withdrawn.iter().map(|listed| listed.record));
        let records = self.base.records_by_id(&ids).await?;
        let mut names: HashMap<_, _> = records.into_iter().map(|record| (record.id, record.external_id)).collect();
        run.withdrawn.iter_mut().for_each(|listed| listed.external_id = names.remove(&listed.record).flatten());
        Ok(())
    }
}

impl Redact for Logged<FetchRun> {
    fn redact(&mut self) {
        self.what.withdrawn.clear();
    }
}
