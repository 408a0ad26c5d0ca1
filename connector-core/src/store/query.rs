use crate::model::{PayloadId, PipelineKey, RecordFilter, RecordId, Timestamp};

/// The order of a page, by id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    /// The order received.
    #[default]
    OldestFirst,
    /// The reverse.
    NewestFirst,
}

/// Asks for one page of records.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct RecordQuery {
    /// Which records.
    pub filter: RecordFilter,
    /// Only those in doubt.
    pub in_doubt: bool,
    /// Only those that are unproven.
    pub unproven: bool,
    /// Only those that the receiver [may hold](crate::model::Record::maybe_stored).
    pub maybe_stored: bool,
    /// Only those whose [place](crate::model::Place) is in this payload or a later one.
    pub said_since: Option<PayloadId>,
    /// Of each of the filter's external ids, a store may leave out all but this many that come first.
    pub per_id: Option<usize>,
    /// Only failed records that are due by this moment. They come in the order of their due time, then of their id.
    pub due_by: Option<Timestamp>,
    /// The order.
    pub order: Order,
    /// Only those that come after this id in that order.
    pub after: Option<RecordId>,
    /// The most records to return.
    pub limit: usize,
    /// Also read originals and corrections, ending the page with the record that brings them to this many bytes.
    pub content_bytes: Option<usize>,
}

impl RecordQuery {
    /// The first records that match, without their content.
    pub fn new(filter: RecordFilter, limit: usize) -> Self {
        Self { filter, limit, ..Self::default() }
    }

    /// Also reads the content, up to about this many bytes of it.
    #[must_use]
    pub fn with_content(self, bytes: usize) -> Self {
        Self { content_bytes: Some(bytes), ..self }
    }

    pub(crate) fn newest_first(self) -> Self {
        Self { order: Order::NewestFirst, ..self }
    }
}

/// Asks for one page of a pipeline's payloads. A payload must meet every condition that is set.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PayloadQuery {
    /// The pipeline.
    pub pipeline: PipelineKey,
    /// One of these, unless the list is empty.
    pub ids: Vec<PayloadId>,
    /// Holds a [duplicate](crate::model::Duplicates) of this record.
    pub repeating: Option<RecordId>,
    /// Collected by this fetch run.
    pub run: Option<String>,
    /// Received at or after this moment.
    pub since: Option<Timestamp>,
    /// Received before this moment.
    pub until: Option<Timestamp>,
    /// The order.
    pub order: Order,
    /// Only those that come after this id in that order.
    pub after: Option<PayloadId>,
    /// The most payloads to return.
    pub limit: usize,
    /// Also read the bodies.
    pub with_body: bool,
    /// Also read their [duplicates](crate::model::Payload::duplicates).
    pub with_duplicates: bool,
}

impl PayloadQuery {
    /// The first payloads of a pipeline, without their bodies.
    pub fn new(pipeline: PipelineKey, limit: usize) -> Self {
        Self { pipeline, limit, ..Self::default() }
    }
}

/// One step of a pipeline's retention. Ids, digests, outcomes and ledgers always stay.
///
/// It wipes the original, the correction and the error of each record that was settled before `before`, but not the
/// reason for a discard; wipes the body and the proof of each payload received before then, unless it has an unsettled
/// reject; and deletes older entries of the named logs, except those whose subject is an unsettled record.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Sweep {
    /// The pipeline.
    pub pipeline: PipelineKey,
    /// What is older than this goes.
    pub before: Timestamp,
    /// The logs to trim.
    pub logs: Vec<String>,
    /// The most rows of each sort to touch.
    pub limit: usize,
}
