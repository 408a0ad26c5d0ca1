//! One thing that needs a person, in the words that every surface shows.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::engine::access::Redact;
use crate::model::{FaultSide, Timestamp};

/// What can be wrong with a pipeline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trouble {
    /// The database takes no writes.
    StoreFault,
    /// This process lacks a kind, a key or a secret that the pipeline needs, or it was retired with records unsettled.
    CannotRun,
    /// The source cannot be read.
    SourceFault,
    /// Calls do not get through.
    ReceiverFault,
    /// Since the last request that was taken, all were refused.
    RefusedRequests,
    /// A complete read lacked too many ids to withdraw them unasked.
    MissingIds,
    /// Records are in the dead letter queue.
    DeadLetters,
    /// Records have failed, and have attempts left.
    FailedRecords,
    /// The receiver has not been told of withdrawals.
    HeldWithdrawals,
    /// Members wait for a parent that has not been delivered.
    HeldMembers,
    /// An export's records have waited for a decision for over a day.
    UndecidedRecords,
    /// Records wait, and none leaves.
    StuckBacklog,
    /// A fetch is long overdue, or a follower has stopped reading its parents.
    UnreadSource,
    /// `each.path` finds no members.
    UnmatchedMembers,
    /// A mapped path finds nothing in any recent record.
    UnmatchedPaths,
    /// Nothing new has arrived for longer than `quiet_after`.
    QuietSource,
}

names!(Trouble {
    StoreFault = "store_fault",
    CannotRun = "cannot_run",
    SourceFault = "source_fault",
    ReceiverFault = "receiver_fault",
    RefusedRequests = "refused_requests",
    MissingIds = "missing_ids",
    DeadLetters = "dead_letters",
    FailedRecords = "failed_records",
    HeldWithdrawals = "held_withdrawals",
    HeldMembers = "held_members",
    UndecidedRecords = "undecided_records",
    StuckBacklog = "stuck_backlog",
    UnreadSource = "unread_source",
    UnmatchedMembers = "unmatched_members",
    UnmatchedPaths = "unmatched_paths",
    QuietSource = "quiet_source"
});

/// One reason why a pipeline is not healthy.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Concern {
    /// What is wrong.
    pub cause: Trouble,
    /// Where the fault lies.
    pub side: FaultSide,
    /// When it began.
    pub since: Timestamp,
    /// How many records it touches. For refusals, how many requests.
    pub records: u64,
    /// It may pass with no help.
    pub may_pass: bool,
    /// A sentence of our own, which quotes nothing from outside.
    pub summary: String,
    /// The error, or the commonest one. It may quote the source, the receiver or, for an operator, a record.
    pub reason: Option<String>,
    /// What to do.
    pub advice: &'static str,
    /// The label of the link.
    pub next_step: &'static str,
    /// The path of the page, below the Admin UI's address, on which to do it.
    pub link: String,
    /// A digest for each sort of error among its records, by which an alert tells a new one.
    #[serde(skip)]
    pub(crate) sorts: Vec<i64>,
    /// Its cause is another pipeline's concern, which has the alert.
    #[serde(skip)]
    pub(crate) is_symptom: bool,
}

impl Concern {
    pub(super) fn new(cause: Trouble, side: FaultSide, since: Timestamp, summary: impl Into<String>) -> Self {
        let (reason, advice, next_step, link, sorts, is_symptom) = Default::default();
        let summary = summary.into();
        Self {
            cause,
            side,
            since,
            records: 0,
            may_pass: false,
            summary,
            reason,
            advice,
            next_step,
            link,
            sorts,
            is_symptom,
        }
    }

    pub(super) fn touching(self, records: u64) -> Self {
        Self { records, ..self }
    }

    pub(super) fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: Some(reason.into()), ..self }
    }

    pub(super) fn passing_if(self, may_pass: bool) -> Self {
        Self { may_pass, ..self }
    }

    pub(super) fn advise(self, advice: &'static str, next_step: &'static str, link: String) -> Self {
        Self { advice, next_step, link, ..self }
    }
}

impl Redact for Concern {
    fn redact(&mut self) {
        self.reason.take_if(|_| matches!(self.cause, Trouble::DeadLetters | Trouble::FailedRecords));
    }
}

/// `1 record`, `1,200 records`.
pub(super) fn counted(count: u64, noun: &str) -> String {
    let digits = count.to_string();
    let groups = Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy));
    format!("{} {noun}{}", groups.join(","), if count == 1 { "" } else { "s" })
}
