use bytes::Bytes;

use super::{DocumentWrite, Lease, LogEntry};
use crate::model::{
    Arrival, CallId, Category, Digest, MappingStamp, Origin, Parents, PayloadId, PipelineKey, RecordId, Resend, Roster,
    State, Timestamp,
};
use crate::rules::{IntakePolicy, TombstoneKeys};

/// One atomic write. Its parts take effect in the order of these fields, and the ledgers move with them.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Commit {
    /// A guard: nobody has taken this lease since. It may have expired.
    pub fence: Option<Lease>,
    /// Documents to write or delete, each with its guard.
    pub documents: Vec<DocumentWrite>,
    /// Outbox rows to delete. A guard: each must still be there.
    pub outbox_taken: Vec<i64>,
    /// Changes of state, in order. A record can be in several.
    pub moves: Vec<Move>,
    /// Payloads to accept, in order. Each sees the records of those before it.
    pub intakes: Vec<Intake>,
    /// People to erase.
    pub erasures: Vec<Erasure>,
    /// Once, on a database of 0.1: turns its tombstones and aliases, which are plain digests of ids, into keyed ones.
    pub key_tombstones: Option<TombstoneKeys>,
    /// Log entries to append.
    pub entries: Vec<LogEntry>,
}

impl Commit {
    /// About the bytes that it writes, by which a store can tell one that would hold others up.
    pub fn weight(&self) -> usize {
        const A_MOVE: usize = 256;
        let moved: usize = self.moves.iter().map(|step| step.records.len()).sum();
        self.intakes.iter().map(Intake::weight).sum::<usize>() + moved * A_MOVE
    }

    pub(crate) fn of(documents: impl IntoIterator<Item = DocumentWrite>) -> Self {
        Self::default().with_documents(documents)
    }

    pub(crate) fn with_documents(mut self, documents: impl IntoIterator<Item = DocumentWrite>) -> Self {
        self.documents.extend(documents);
        self
    }

    pub(crate) fn with_entry(mut self, entry: LogEntry) -> Self {
        self.entries.push(entry);
        self
    }

    /// Adds the documents and entries of another, which has nothing else.
    pub(crate) fn add(&mut self, other: Self) {
        self.documents.extend(other.documents);
        self.entries.extend(other.entries);
    }

    pub(crate) fn fenced_by(self, lease: Lease) -> Self {
        Self { fence: Some(lease), ..self }
    }
}

/// A payload to accept.
///
/// Under the pipeline's intake lock, a store:
/// 1. returns the first receipt as a `repeat`, and writes nothing, if a payload has this `idempotency_key` and `digest`;
/// 2. reads the [`History`](crate::rules::History) of the arrivals' ids and calls [`classify`](crate::rules::classify);
///    then [`removals`](crate::rules::removals), whose records follow those of the arrivals;
/// 3. gives the payload the pipeline's next payload number, and the new records its next record numbers, with no gaps;
/// 4. notes which ids the payload held as duplicates, so that an erasure finds its body;
/// 5. keeps what those two have `placed`, `joined` and `withdrawn` in the history;
/// 6. counts as `childless` those of `parents` that the pipeline has not seen before;
/// 7. keeps the [`Duplicates`](crate::model::Duplicates) that it counts, for good;
/// 8. once the payload is whole, appends the [events](super::arrival_events) of records that start dead or superseded.
///
/// A reject is stored with the category `permanent` and its reason as the error. The body is not kept if it holds
/// an erased person, or if it was fetched and held nothing new. A proof is kept only with its body. An erased arrival is
/// [taken out](crate::rules::forget) of the origin. If the pipeline has tombstones under a key that the policy lacks, the
/// commit fails.
///
/// A [`reread`](IntakePolicy::reread) counts no duplicates. If it held nothing new it leaves no payload. It takes a
/// number all the same, which orders the places that it gave out.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Intake {
    /// The pipeline.
    pub pipeline: PipelineKey,
    /// Where it came from.
    pub origin: Origin,
    /// The present moment.
    pub received_at: Timestamp,
    /// The bytes as they came. A replay has none.
    pub body: Option<Bytes>,
    /// The digest of the body.
    pub digest: Digest,
    /// The sender's name for this request.
    pub idempotency_key: Option<String>,
    /// What the body holds.
    pub arrivals: Vec<Arrival>,
    /// What `each` found in the body.
    pub parents: Parents,
    /// For `classify`.
    pub policy: IntakePolicy,
    /// Set if the payload is too large for one commit, and `arrivals` and `parents` are only the next of its own.
    pub installment: Option<Installment>,
}

impl Intake {
    /// Its records hold most of its body, so the larger of the two counts.
    pub(crate) fn weight(&self) -> usize {
        let is_last = self.installment.is_none_or(|installment| installment.is_last);
        let body = self.body.as_ref().filter(|_| is_last).map_or(0, Bytes::len);
        let childless = self.parents.childless.len() * Parents::WEIGHT_OF_ONE;
        let rosters: usize = self.parents.rosters.iter().map(Roster::weight).sum();
        body.max(self.arrivals.iter().map(Arrival::weight).sum::<usize>() + childless + rosters)
    }
}

/// One of the commits that a large payload takes. Each has the same [`Intake`] but for its arrivals and parents.
///
/// Until the last, nothing of the payload is in any count or query, and each receipt is the sum so far. Any other
/// intake or erasure of the pipeline waits meanwhile, for as long as the lease is held. After that, it undoes the
/// installments, and any more of them are `Unavailable`. The payload's number is not used again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Installment {
    /// The pipeline's [intake lease](super::LeaseKind::Intake).
    pub lease: Lease,
    /// It begins the payload.
    pub is_first: bool,
    /// It makes the payload whole.
    pub is_last: bool,
}

/// One change to some records of one pipeline. A guard: each of them is in the state `from`.
///
/// It adds one to the pipeline's count of changes, and writes that count to each record's `changed`.
#[derive(Clone)]
#[non_exhaustive]
pub struct Move {
    /// The records, each once.
    pub records: Vec<RecordId>,
    /// The state that they must be in.
    pub from: State,
    /// A guard: the `changed` of each is at most this.
    pub unchanged_since: Option<u64>,
    /// What to write.
    pub update: Update,
    /// Empty, or the `output` to write for each of `records`.
    pub outputs: Vec<Digest>,
}

impl Move {
    /// Moves these records on from this state.
    pub fn new(records: Vec<RecordId>, from: State, update: Update) -> Self {
        Self { records, from, unchanged_since: None, update, outputs: Vec::new() }
    }
}

/// What happens to a field that can be empty.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Patch<T> {
    /// It stays as it is.
    #[default]
    Keep,
    /// It is emptied.
    Clear,
    /// It gets this value.
    Set(T),
}

/// New values for the fields of a [`Record`](crate::model::Record) that have the same names.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Update {
    /// Always written.
    pub state: State,
    /// Always written.
    pub attempts: u32,
    /// Always written.
    pub in_doubt: bool,
    /// Always written.
    pub unproven: bool,
    /// Always written.
    pub retrials: u32,
    /// Always written.
    pub maybe_stored: bool,
    /// Always written.
    pub overtaken: u32,
    /// Always written.
    pub due_at: Option<Timestamp>,
    /// Always written.
    pub updated_at: Timestamp,
    /// Adds one to `replays`.
    pub replayed: bool,
    /// Patched.
    pub category: Patch<Category>,
    /// Patched.
    pub error: Patch<String>,
    /// Patched.
    pub release: Patch<String>,
    /// Written if set.
    pub call: Option<CallId>,
    /// Written if set.
    pub correlation_id: Option<String>,
    /// Written if set.
    pub mapping: Option<MappingStamp>,
    /// Written if set.
    pub resend: Option<Resend>,
    /// Written if set. The original stays.
    pub correction: Option<Bytes>,
}

/// Wipes what a pipeline holds about one person. A guard: every record of `own` and `naming` is settled.
///
/// For those records and the ones that they were replayed from, a store wipes the original, the correction, the digests,
/// the traits and the error; forgets which parents they joined; deletes the log entries whose subject is the record's id
/// or its call's id; and wipes the body of its payload, and the digest of a payload that held nothing else.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Erasure {
    /// The pipeline.
    pub pipeline: PipelineKey,
    /// Each gets a tombstone: under the secret key, unless that is missing here or was at any intake of the pipeline.
    pub names: Vec<Digest>,
    /// The keys for that.
    pub keys: TombstoneKeys,
    /// The person's records. They also lose their version, and get `alias` for their external id. No index keeps a
    /// digest of the old one, and the bodies that held it as a duplicate go.
    pub own: Vec<RecordId>,
    /// What stands in place of the id, which may itself be personal.
    pub alias: String,
    /// Records of other ids that name the person.
    pub naming: Vec<RecordId>,
    /// Rejects that hold others too, each with the original that it has from now on.
    pub cut: Vec<(RecordId, Bytes)>,
    /// More payloads whose bodies go.
    pub bodies: Vec<PayloadId>,
    /// Payloads, each with the origin that it has from now on.
    pub origins: Vec<(PayloadId, Origin)>,
    /// Other records, each with the error that it has from now on, if it still has one.
    pub errors: Vec<(RecordId, String)>,
    /// Records whose correlation id goes.
    pub correlated: Vec<RecordId>,
    /// Records whose release decision goes.
    pub undecided: Vec<RecordId>,
    /// Words of the person's records, in lower case, by which the next [scrub](super::Store::scrub) knows a stray copy.
    pub words: Vec<String>,
    /// Log entries by id, each with its new text. `None` deletes it.
    pub entries: Vec<(i64, Option<String>)>,
}

/// A push that a host writes to the outbox inside its own transaction.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Staged {
    /// The pipeline.
    pub pipeline: PipelineKey,
    /// The values, as a JSON array.
    pub body: Bytes,
    /// The W3C `traceparent` to pass on.
    pub traceparent: Option<String>,
}

impl Staged {
    /// For a store that reads one back.
    pub fn new(pipeline: PipelineKey, body: Bytes) -> Self {
        Self { pipeline, body, traceparent: None }
    }

    /// What to bind to a store crate's `PUSH_STATEMENT`, in order: an integer, bytes, and bytes or NULL.
    pub fn parameters(&self) -> (i64, &[u8], Option<&[u8]>) {
        (self.pipeline.0.into(), &self.body, self.traceparent.as_deref().map(str::as_bytes))
    }
}
