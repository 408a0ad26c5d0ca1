use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Category, Timestamp};

/// What went wrong between us and another system, which decides what happens next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// The call did not arrive. Its records wait, and no attempt is spent.
    Unavailable,
    /// A gateway refused us. Its records wait, no attempt is spent, and the pipeline shows the fault.
    Blocked,
    /// Nobody knows whether the call took effect. An attempt is spent, and the call goes again.
    Retry,
    /// The receiver refused our sender, register, model or signature. Its records wait, as when blocked.
    Configuration,
    /// The receiver refused the content without naming a record. The call is halved until the culprit is alone.
    Reject,
    /// As [`Reject`](Self::Reject), and for good: the culprit goes to the dead letter queue at once.
    Dead,
}

/// How a plugin reports that a call or a fetch failed.
///
/// The reason is shown to operators, viewers included, and may be logged. Keep secrets and record content out of it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Failure {
    /// What happens next.
    pub kind: FailureKind,
    /// The cause, and the fix where one is known.
    pub reason: String,
    /// How long the other side asked us to stay away.
    pub retry_after: Option<Duration>,
    /// See [`Failure::bad_gateway`].
    pub(crate) from_gateway: bool,
}

impl Failure {
    fn new(kind: FailureKind, reason: impl fmt::Display) -> Self {
        Self { kind, reason: reason.to_string(), retry_after: None, from_gateway: false }
    }

    /// See [`FailureKind::Unavailable`].
    pub fn unavailable(reason: impl fmt::Display) -> Self {
        Self::new(FailureKind::Unavailable, reason)
    }

    /// See [`FailureKind::Blocked`].
    pub fn blocked(reason: impl fmt::Display) -> Self {
        Self::new(FailureKind::Blocked, reason)
    }

    /// See [`FailureKind::Retry`].
    pub fn retry(reason: impl fmt::Display) -> Self {
        Self::new(FailureKind::Retry, reason)
    }

    /// An unknown outcome that more likely means that the receiver is down, as HTTP 502 does.
    ///
    /// It is a [`FailureKind::Retry`] after which the pipeline backs off at once, and the call stays whole for longer.
    pub fn bad_gateway(reason: impl fmt::Display) -> Self {
        Self { from_gateway: true, ..Self::retry(reason) }
    }

    /// See [`FailureKind::Configuration`].
    pub fn configuration(reason: impl fmt::Display) -> Self {
        Self::new(FailureKind::Configuration, reason)
    }

    /// See [`FailureKind::Reject`].
    pub fn reject(reason: impl fmt::Display) -> Self {
        Self::new(FailureKind::Reject, reason)
    }

    /// See [`FailureKind::Dead`].
    pub fn dead(reason: impl fmt::Display) -> Self {
        Self::new(FailureKind::Dead, reason)
    }

    /// Whether it is about what was sent, and so may quote it.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.kind, FailureKind::Reject | FailureKind::Dead)
    }

    /// Whether it is certain that nothing was taken, and nothing is said against what was sent.
    pub(crate) fn turns_away(&self) -> bool {
        matches!(self.kind, FailureKind::Unavailable | FailureKind::Blocked | FailureKind::Configuration)
    }

    /// Asks for no further call before this much time has passed.
    #[must_use]
    pub fn after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }

    /// The category under which operators see it.
    pub fn category(&self) -> Category {
        match self.kind {
            FailureKind::Unavailable | FailureKind::Retry => Category::Transient,
            FailureKind::Blocked | FailureKind::Configuration => Category::Configuration,
            FailureKind::Reject | FailureKind::Dead => Category::Permanent,
        }
    }
}

/// Trouble that holds up a whole pipeline.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fault {
    /// `transient` if it may pass by itself.
    pub category: Category,
    /// The cause, and the fix where one is known.
    pub reason: String,
    /// When it began.
    pub since: Timestamp,
}

impl Fault {
    /// How a deliverer says that the receiver does not know our key, so that the advice can lead to it.
    pub(crate) const UNKNOWN_KEY: &str =
        "the signature did not pass; register our public key for the sender, and check `signature` and `kid`";

    pub(crate) fn is_about_our_key(&self) -> bool {
        self.reason.contains(Self::UNKNOWN_KEY)
    }

    pub(crate) fn new(category: Category, reason: impl fmt::Display, since: Timestamp) -> Self {
        Self { category, reason: reason.to_string(), since }
    }
}

/// Where in a pipeline a fault lies. Each side has one at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FaultSide {
    /// The source cannot be read.
    Source,
    /// What arrives does not fit the pipeline's settings.
    Data,
    /// Calls do not get through.
    Receiver,
    /// The connector itself: its database, its workers or a pause. Only a concern has this side.
    Connector,
}

names!(FaultSide { Source = "source", Data = "data", Receiver = "receiver", Connector = "connector" });
