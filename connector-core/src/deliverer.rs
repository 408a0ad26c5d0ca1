//! Making one call to a receiver, and reporting what happened.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

#[cfg(feature = "signing")]
pub use crate::json::canonical::canonical_json;
use crate::model::{CallId, Failure, Json, PipelineSpec, RecordId, Timestamp, TraceParent};
use crate::sha256::Sha256;
use crate::signer::Signer;

/// Makes one call and reports what happened, for the call and for each record.
///
/// Delivery is at least once: after an unknown outcome the same call comes again, under the same [`Call::id`].
/// Calls overlap only when the pipeline's `concurrency` is above 1, and never hold the same external id. A deliverer
/// does not retry. A call that panics or outlasts its time-out counts as [`Failure::retry`].
///
/// # Cancel safety
///
/// A call is dropped at its time-out, or when a shutdown's grace runs out. Its outcome is then unknown, and it comes
/// again. So a dropped call must leave the deliverer fit for the next, with no half-written message on a connection.
///
/// The `testing` feature checks all this, with `deliverer_conformance!`.
///
/// ```
/// use connector_core::deliverer::{Call, Deliverer, Reply};
/// use connector_core::{Failure, async_trait};
/// # async fn publish(_: &str, _: &[&str]) -> std::io::Result<String> { Ok("42".into()) }
///
/// struct Queue;
///
/// #[async_trait]
/// impl Deliverer for Queue {
///     async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
///         let messages: Vec<&str> = call.records.iter().map(|record| record.value.as_str()).collect();
///         // The queue may have taken them before the error, so the outcome is unknown.
///         let offset = publish(&call.id.to_string(), &messages).await.map_err(Failure::retry)?;
///         Ok(Reply::delivered().correlation_id(offset))
///     }
/// }
/// ```
#[async_trait]
pub trait Deliverer: Send + Sync + 'static {
    /// Sends the records. The [kind](crate::model::FailureKind) of a failure decides what happens to them.
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure>;

    /// The most records that one call can take now. By default, a whole batch.
    fn call_size(&self) -> usize {
        usize::MAX
    }

    /// The key that it signs with, if it signs.
    fn signer(&self) -> Option<Arc<dyn Signer>> {
        None
    }

    /// Why the receiver could never take this mapped record, where that is known with no call. Trials show it.
    fn objection(&self, _value: &Json) -> Option<String> {
        None
    }

    /// The body that [`Self::deliver`] would send, if it sends one. Sends nothing.
    async fn render(&self, _call: &Call) -> Result<Option<Json>, Failure> {
        Ok(None)
    }

    /// Tries the receiver's address and login, and says what it found. Sends no record.
    async fn check(&self) -> Result<String, Failure> {
        Ok("there is nothing to check".to_owned())
    }

    /// Tries the path that a call takes, with no record. `None` if there is no way to.
    ///
    /// While records that died in an outage wait for its end, a probe that failed and then passes sends them again.
    async fn probe(&self) -> Option<Probe> {
        None
    }

    /// Whether a probe must pass before the first call to each target, since a wrong call would be lost in silence.
    fn needs_probe(&self) -> bool {
        false
    }
}

/// What a probe found.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Probe {
    /// Whether a call would get through.
    pub outcome: Result<(), Failure>,
    /// The receiver kept the probe as if it were a record, so no other is made unless an operator asks.
    pub stored: bool,
}

impl From<Result<(), Failure>> for Probe {
    fn from(outcome: Result<(), Failure>) -> Self {
        Self { outcome, stored: false }
    }
}

/// One call to make.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Call {
    /// Stays the same for as long as the members and their content do. Pass it on as the idempotency key.
    pub id: CallId,
    /// The records, in the order received. Never empty.
    pub records: Vec<Outgoing>,
    /// The present moment.
    pub now: Timestamp,
    /// How long the call may take.
    pub timeout: Duration,
    pub(crate) ids: CallIds,
    /// The request that has gone out under its id.
    #[cfg(feature = "http")]
    pub(crate) posted: std::sync::OnceLock<[crate::model::Digest; 2]>,
}

/// Makes the ids of one pipeline's calls from their members and content, so that any process arrives at the same one.
#[derive(Debug, Clone, Default)]
pub(crate) struct CallIds(Vec<u8>);

impl CallIds {
    pub(crate) fn new(spec: &PipelineSpec) -> Self {
        let labels = [&spec.id, &spec.sender, &spec.register].map(|label| label.as_deref().unwrap_or_default());
        Self(labels.into_iter().flat_map(|label| label.bytes().chain([0])).collect())
    }

    /// Each member is a record, its [`Outgoing::round`] and what it maps to.
    pub(crate) fn of<'a>(&self, members: impl IntoIterator<Item = (RecordId, u32, &'a Json)>) -> CallId {
        let mut hash = Sha256::new();
        hash.update(&self.0);
        for (record, round, value) in members {
            hash.update(record.as_i64().to_be_bytes());
            hash.update(round.to_be_bytes());
            hash.update(value.as_str());
        }
        let hash = hash.finish();
        CallId(std::array::from_fn(|at| hash[at]))
    }
}

impl Call {
    /// An idempotency key for one of its records, whatever else is in the call: the id that its call would have alone.
    pub fn id_of(&self, record: &Outgoing) -> CallId {
        self.ids.of([(record.id, record.round, &record.value)])
    }

    /// The W3C `traceparent` to send along: that of the first record which has one.
    pub fn traceparent(&self) -> Option<&str> {
        self.records.iter().find_map(Outgoing::traceparent)
    }
}

/// One mapped record in a call. `Debug` leaves out all that could be about a person.
#[derive(Clone)]
#[non_exhaustive]
pub struct Outgoing {
    /// Our id.
    pub id: RecordId,
    /// The source's id.
    pub external_id: Option<String>,
    /// The mapped record: a JSON object, on one line.
    pub value: Json,
    /// It takes its id back, and `value` is what the mapping for withdrawals gave.
    pub withdrawal: bool,
    pub(crate) trace_parent: Option<TraceParent>,
    /// Changes whenever a receiver must not take the record for a repeat.
    pub(crate) round: u32,
}

impl Outgoing {
    /// For tests of a deliverer.
    pub fn new(id: RecordId, value: Json) -> Self {
        Self { id, external_id: None, value, withdrawal: false, trace_parent: None, round: 0 }
    }

    /// The W3C `traceparent` of the webhook or push that brought it.
    pub fn traceparent(&self) -> Option<&str> {
        self.trace_parent.as_ref().map(TraceParent::as_str)
    }
}

debug_only!(Outgoing { id });

/// The answer to a call that was understood.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The receiver's id for the call.
    pub correlation_id: Option<String>,
    /// The records that it refused: their place in the call, from 0, and its reason.
    pub rejected: Vec<(usize, String)>,
    /// The records that failed in another way, likewise. Those that were only turned away spend no attempt.
    pub failed: Vec<(usize, Failure)>,
    /// It took none of the others either, so they wait.
    pub others_wait: bool,
    /// Its answer in full, which an export keeps as the delivery receipt.
    pub text: Option<String>,
    /// By place, where records have correlation ids of their own.
    pub(crate) correlation_ids: HashMap<usize, String>,
}

impl Reply {
    /// The receiver has every record, except those then marked by [`Reply::reject`] or [`Reply::fail`].
    pub fn delivered() -> Self {
        Self::default()
    }

    setters! {
        it;
        /// Sets the receiver's id for the call.
        correlation_id(id: impl Into<String>) => it.correlation_id = Some(id.into());
        /// Marks the record at this place in the call as refused.
        reject(place: usize, reason: impl Into<String>) => it.rejected.push((place, reason.into()));
        /// Marks the record at this place in the call as failed, such as by [`Failure::dead`].
        fail(place: usize, failure: Failure) => it.failed.push((place, failure));
        /// Says that the records that were not marked were not taken either.
        others_wait() => it.others_wait = true;
    }

    /// Every record that is marked, by its place.
    pub(crate) fn failures(&self) -> HashMap<usize, Failure> {
        let rejected = self.rejected.iter().map(|(place, reason)| (*place, Failure::reject(reason)));
        rejected.chain(self.failed.iter().cloned()).collect()
    }
}

impl std::fmt::Debug for Reply {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut reply = f.debug_struct("Reply");
        reply.field("correlation_id", &self.correlation_id).field("rejected", &self.rejected.len());
        reply.field("failed", &self.failed.len()).field("others_wait", &self.others_wait).finish_non_exhaustive()
    }
}

/// One record, read as your own type, for a function registered with `deliver_fn` or `deliver_batch_fn`.
pub struct Delivery<T> {
    pub(crate) record_id: RecordId,
    pub(crate) external_id: Option<String>,
    pub(crate) call_id: CallId,
    pub(crate) is_withdrawal: bool,
    pub(crate) trace_parent: Option<TraceParent>,
    pub(crate) value: T,
}

impl<T> Delivery<T> {
    /// Our id of the record. Another database has the same ids, so it is no idempotency key.
    pub fn record_id(&self) -> RecordId {
        self.record_id
    }

    /// The source's id of the record.
    pub fn external_id(&self) -> Option<&str> {
        self.external_id.as_deref()
    }

    /// An idempotency key for this record, also in a batch: the same on every try. It is new after a replay or a change
    /// of mapping, and when an older version of its id was sent in between, which the receiver must not be left with.
    pub fn call_id(&self) -> CallId {
        self.call_id
    }

    /// Whether it takes its id back. Its value is then what the mapping for withdrawals gave.
    pub fn is_withdrawal(&self) -> bool {
        self.is_withdrawal
    }

    /// The W3C `traceparent` of the webhook or push that brought it.
    pub fn traceparent(&self) -> Option<&str> {
        self.trace_parent.as_ref().map(TraceParent::as_str)
    }

    /// The mapped record.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// The mapped record, to keep.
    pub fn into_value(self) -> T {
        self.value
    }
}

/// What a `deliver_batch_fn` gives for a record that was taken: `()`, or the receiver's id for it as a `String`.
pub trait Taken {
    /// The record's correlation id.
    fn correlation_id(self) -> Option<String>;
}

impl Taken for () {
    fn correlation_id(self) -> Option<String> {
        None
    }
}

impl Taken for String {
    fn correlation_id(self) -> Option<String> {
        Some(self)
    }
}
