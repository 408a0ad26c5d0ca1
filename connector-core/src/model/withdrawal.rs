//! Why a record takes its id back, and which parent lists it.

use serde::{Deserialize, Serialize};

use super::{Digest, RecordId};

/// What makes a record the withdrawal of its id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Withdrawal {
    pub(crate) cause: Cause,
    /// It may be a slip, so a person decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) doubt: Option<Doubt>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    /// By a transport or a host, in these words.
    Reported(String),
    /// `withdrawn_when` holds.
    Flagged,
    /// `when` does not.
    Unwanted,
    Missing,
    Removed,
    /// What it was read from now has another id in it.
    Renamed,
    /// Its parent was withdrawn.
    Orphaned,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Doubt {
    /// This path of a filter found nothing.
    Missed(String),
    NoList,
    UnreadMember,
    UnreadItem,
    /// Members are known by their place, and others have changed too.
    Shifted,
    /// It may lie before the cursor's `start`.
    OutOfReach,
    /// Another parent lists it, but an operator has discarded that record.
    GivenUp,
    Parent,
}

impl From<Cause> for Withdrawal {
    fn from(cause: Cause) -> Self {
        Self { cause, doubt: None }
    }
}

impl Withdrawal {
    /// Whether it follows from the record's content, under filters that may since have changed.
    pub(crate) fn is_by_filter(&self) -> bool {
        matches!(self.cause, Cause::Flagged | Cause::Unwanted)
    }

    pub(crate) fn is_sure(&self) -> bool {
        self.doubt.is_none()
    }

    /// What it is for the members of the record.
    pub(crate) fn for_members(&self) -> Self {
        Self { cause: Cause::Orphaned, doubt: self.doubt.as_ref().map(|_| Doubt::Parent) }
    }
}

prints!(Display, Withdrawal, |it, f| {
    f.write_str(match &it.cause {
        Cause::Reported(reason) => reason,
        Cause::Flagged => "`withdrawn_when` holds for it",
        Cause::Unwanted => "`when` is false for it",
        Cause::Missing => "a complete read of its source no longer has it",
        Cause::Removed => "its parent no longer lists it",
        Cause::Renamed => "an edit gave its record another id",
        Cause::Orphaned => "its parent was withdrawn",
    })?;
    f.write_str(match &it.doubt {
        None => "",
        Some(Doubt::Missed(path)) => return write!(f, ", but only because `{path}` finds nothing"),
        Some(Doubt::NoList) => ", but only because `each.path` finds no list there",
        Some(Doubt::UnreadMember) => ", but it may be the member that could not be read",
        Some(Doubt::UnreadItem) => ", but it may be one of the items that could not be read",
        Some(Doubt::Shifted) => ", but with no `id_path` a member is known by its place, so another may have left",
        Some(Doubt::OutOfReach) => ", but it may lie before `cursor.start`, where no read goes",
        Some(Doubt::GivenUp) => ", but another parent lists it, in a record that was discarded",
        Some(Doubt::Parent) => ", but that may be a slip",
    })
});

/// Where a record stands with its source, as its [`Traits`](super::Traits) tell.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Listing {
    /// The key of the parent whose list it is from.
    pub(crate) parent: Option<i64>,
    pub(crate) is_withdrawal: bool,
    /// It is a withdrawal with no content.
    pub(crate) has_left: bool,
    pub(crate) is_doubtful: bool,
}

impl Listing {
    /// The key of the parent whose list the record is from.
    pub fn parent(self) -> Option<i64> {
        self.parent
    }

    /// Whether it takes back all of its id that came before it.
    pub(crate) fn takes_back(self) -> bool {
        self.is_withdrawal && !self.is_doubtful
    }
}

/// The members of one version of a parent. Those that it had before, and now lacks, are withdrawn.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roster {
    /// The key of the parent.
    pub parent: i64,
    /// Their external ids.
    pub members: Vec<String>,
    pub(crate) row: u32,
    /// The record of the followed pipeline that it was read from.
    pub(crate) followed: Option<RecordId>,
    /// The parent's, if its members have no other.
    pub(crate) version: Option<String>,
    /// What becomes of the others. If the parent is itself withdrawn, of all.
    pub(crate) withdrawal: Withdrawal,
    /// Its members are known by their place.
    pub(crate) is_by_place: bool,
}

debug_only!(Roster { row });

impl Roster {
    pub(crate) fn key_of(parent_id: &str) -> i64 {
        Digest::of(parent_id).short()
    }

    pub(crate) fn new(parent: i64, withdrawal: Withdrawal) -> Self {
        Self { parent, members: Vec::new(), row: 1, followed: None, version: None, withdrawal, is_by_place: false }
    }

    /// Whether the parent is itself withdrawn.
    pub(crate) fn is_withdrawn(&self) -> bool {
        !matches!(self.withdrawal.cause, Cause::Removed | Cause::Renamed)
    }

    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>() + self.members.iter().map(|id| size_of::<String>() + id.len()).sum::<usize>()
    }
}
