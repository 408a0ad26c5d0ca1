//! Telling people that a pipeline needs them.

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Failure;
use crate::model::{FaultSide, Timestamp};

/// Whether trouble has begun or ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AlertEvent {
    /// It has begun, or still lasts.
    Raised,
    /// It has ended.
    Cleared,
}

names!(AlertEvent { Raised = "raised", Cleared = "cleared" });

/// One message for a person. It holds no record content, external id or secret, and quotes no other system.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Alert {
    /// All of it in words, with the link. Its first line can stand alone.
    pub text: String,
    /// The slug. `None` if it is about the whole deployment.
    pub pipeline: Option<String>,
    /// Whether it has begun or ended.
    pub event: AlertEvent,
    /// The `cause` of the status's concern, or `test`.
    pub cause: String,
    /// Where the fault lies.
    pub side: FaultSide,
    /// When the trouble began.
    pub since: Timestamp,
    /// How many records it touches.
    pub records: u64,
    /// It has been raised before, and has lasted another day.
    pub reminder: bool,
    /// The page of the Admin UI on which to deal with it.
    pub link: String,
}

/// A way to reach people. Register it with [`Builder::notifier`](crate::Builder::notifier).
///
/// An alert that fails is tried again, by any process that has a notifier of that name. So is one whose call takes
/// over 30 seconds, which is then dropped.
///
/// ```
/// use connector_core::alert::{Alert, Notifier};
/// use connector_core::{Failure, async_trait};
///
/// struct Pager(tokio::sync::mpsc::Sender<String>);
///
/// #[async_trait]
/// impl Notifier for Pager {
///     async fn notify(&self, alert: &Alert) -> Result<(), Failure> {
///         self.0.send(alert.text.clone()).await.map_err(Failure::unavailable)
///     }
/// }
/// ```
#[async_trait]
pub trait Notifier: Send + Sync + 'static {
    /// Sends one alert. The reason of a failure is shown in the Admin UI.
    async fn notify(&self, alert: &Alert) -> Result<(), Failure>;
}
