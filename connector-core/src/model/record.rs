use std::str::FromStr;

use bytes::Bytes;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::{
    Arrival, AsOf, CallId, Cause, Digest, Listing, PayloadId, PipelineKey, RecordId, Stage, Timestamp, Traits,
    Withdrawal, serde_as_text,
};
use crate::Error;

macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident, $what:literal { $($(#[$about:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$about])* $variant,)* }

        names!($name { $($variant = $text),* });

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                Self::ALL.iter().copied().find(|value| value.as_str() == text).ok_or_else(|| {
                    Error::invalid(format!("`{text}` is not a {}; use one of {}", $what, [$($text),*].join(", ")))
                })
            }
        }

        serde_as_text!($name, "enum": [$($text),*]);
    };
}

named_enum!(
    /// Where a record stands.
    State, "state" {
        /// It waits for a person: for a decision in an export, as a withdrawal that cannot be sent, or for its parent.
        Held = "held",
        /// In the queue.
        #[default]
        Waiting = "waiting",
        /// In a call that has not been settled.
        Sending = "sending",
        /// An attempt was spent. It goes again when due.
        Failed = "failed",
        /// In the dead letter queue, until an operator deals with it.
        Dead = "dead",
        /// The receiver has it.
        Delivered = "delivered",
        /// A later record of its id took its place.
        Superseded = "superseded",
        /// An operator gave it up, or it needs no call. Its error is the reason.
        Discarded = "discarded",
    }
);

impl State {
    /// The states that a record can still leave.
    pub const UNSETTLED: &[Self] = &[Self::Held, Self::Waiting, Self::Sending, Self::Failed, Self::Dead];

    /// The states in which no other record has taken its place.
    pub(crate) const STANDING: &[Self] =
        &[Self::Held, Self::Waiting, Self::Sending, Self::Failed, Self::Dead, Self::Delivered, Self::Discarded];

    /// Whether a record in it has no outcome yet.
    pub(crate) fn is_pending(self) -> bool {
        !self.is_settled() && self != Self::Dead
    }

    /// Whether nothing more will happen to the record.
    pub const fn is_settled(self) -> bool {
        matches!(self, Self::Delivered | Self::Superseded | Self::Discarded)
    }
}

named_enum!(
    /// The kind of cause behind a failure, which tells an operator what to fix.
    Category, "category" {
        /// A system was briefly out of reach. Replay.
        #[default]
        Transient = "transient",
        /// The data was refused. Correct it, then replay.
        Permanent = "permanent",
        /// The mapped record does not satisfy the schema. Correct either, then replay.
        Validation = "validation",
        /// The pipeline is wrong. Correct it, then replay.
        Configuration = "configuration",
    }
);

/// The mapping and the destination under which a record was last tried.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MappingStamp {
    /// The named profile, or `None` for the pipeline's own mapping.
    pub profile: Option<String>,
    /// The mapping's version. 0 means no mapping.
    pub version: u32,
    /// A fingerprint of the mapping version, sender, register and target together.
    pub route: i64,
}

/// An operator's wish for a record to be sent, where it would otherwise be kept back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Resend {
    /// It goes even if the receiver has the same, unless the mapping has changed since.
    Replay,
    /// The same, and also if the receiver has a newer version.
    Force,
    /// It goes even if the receiver has the same, under any mapping.
    Reset,
}

/// One stored record. `Debug` leaves out all that could be about a person.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Our id.
    pub id: RecordId,
    /// The payload that it came from, which holds its provenance.
    pub payload: PayloadId,
    /// Its item, line or row in that payload, from 1.
    pub row: u32,
    /// The source's id. A pushed record has none when its pipeline has no `id_path`.
    pub external_id: Option<String>,
    /// What `version_path` found in it, or in a duplicate of it that was newer.
    pub version: Option<String>,
    /// The digest by which duplicates are found.
    pub digest: Digest,
    /// When it was accepted.
    pub received_at: Timestamp,
    /// When its state last changed.
    pub updated_at: Timestamp,
    /// The pipeline's [count of changes](super::Counts::changes) at its own last one, or 0.
    pub changed: u64,
    /// Where it stands.
    pub state: State,
    /// Attempts spent since it arrived, was replayed, or had them given back after an outage.
    pub attempts: u32,
    /// How often an operator has replayed or corrected it.
    pub replays: u32,
    /// Nothing has got through since it failed, so the fault may be the receiver's. If dead, it will go again by itself.
    pub unproven: bool,
    /// How often it was given attempts back, since it arrived or was last replayed.
    pub retrials: u32,
    /// One of its calls had an unknown outcome, so the receiver may hold it.
    pub maybe_stored: bool,
    /// How often an older version of its id has been sent after such a call.
    pub overtaken: u32,
    /// What an operator asked for.
    pub resend: Option<Resend>,
    /// When a failed record goes again.
    pub due_at: Option<Timestamp>,
    /// Its last call may have taken effect, so that same call must go once more.
    pub in_doubt: bool,
    /// An earlier record has the same external id.
    pub follows: bool,
    /// A withdrawal of its id has arrived since, unless the payload that held that was undone.
    pub withdrawn_since: bool,
    /// For a reject, how far its bytes had been read.
    pub reject: Option<Stage>,
    /// What its content does not show.
    pub traits: Traits,
    /// The category of its last failure.
    pub category: Option<Category>,
    /// Why it last failed, or why it is held or was discarded. May quote the receiver.
    pub error: Option<String>,
    /// Its last call.
    pub call: Option<CallId>,
    /// The receiver's id for that call.
    pub correlation_id: Option<String>,
    /// What it was last mapped with.
    pub mapping: Option<MappingStamp>,
    /// The digest of what it mapped to. Kept only under `skip_unchanged`.
    pub output: Option<Digest>,
    /// The id of the decision that released its present content.
    pub release: Option<String>,
    /// The settled record or reject that it was replayed from.
    pub replay_of: Option<RecordId>,
    /// Its own bytes as they arrived: JSON, unless it is a reject. `None` if not asked for, or wiped.
    pub original: Option<Bytes>,
    /// An operator's correction, which is sent in place of the original. `None` likewise.
    pub correction: Option<Bytes>,
}

impl Record {
    /// The correction if there is one, else the original.
    pub fn content(&self) -> Option<&Bytes> {
        self.correction.as_ref().or(self.original.as_ref())
    }

    /// The source's id, unless it is a reject whose own could not be read. Such a one is filed under its digest.
    pub fn source_id(&self) -> Option<&str> {
        self.external_id.as_deref().filter(|id| self.reject.is_none() || *id != self.digest.to_string())
    }

    /// Whether it takes its id back. One for which `when` is false does so only if there was something to take back.
    pub fn is_withdrawal(&self) -> bool {
        let needed_no_call = matches!(self.state, State::Discarded | State::Superseded) && !self.maybe_stored;
        let counts = |cause: &Cause| *cause != Cause::Unwanted || self.follows && !needed_no_call;
        self.reject.is_none() && self.traits.withdrawal.as_ref().is_some_and(|withdrawal| counts(&withdrawal.cause))
    }

    /// Whether it is beyond doubt that nothing of its id from before it may be sent.
    pub(crate) fn takes_back(&self) -> bool {
        Listing::from(&self.traits).takes_back()
    }

    /// In a pipeline that follows another, the record there that it was read from.
    pub fn parent(&self) -> Option<RecordId> {
        self.traits.followed
    }

    /// Whether it is a withdrawal that is held until a person sees to it, and not for a decision.
    pub fn is_held_withdrawal(&self) -> bool {
        self.state == State::Held && self.traits.withdrawal.is_some() && self.category.is_some()
    }

    /// Whether it is held until a decision releases it.
    pub fn awaits_decision(&self) -> bool {
        self.state == State::Held && !self.is_held_withdrawal() && !self.awaits_parent()
    }

    /// Whether it is a withdrawal that came as an id alone, and so has nothing to correct.
    pub fn is_bare_withdrawal(&self) -> bool {
        self.reject.is_none() && Listing::from(&self.traits).has_left
    }

    /// Whether it is held until its parent is delivered.
    pub(crate) fn awaits_parent(&self) -> bool {
        self.state == State::Held && self.category.is_none() && self.error.is_some() && self.parent().is_some()
    }

    /// It once more, as today's filters judge it.
    pub(crate) fn copy(&self, withdrawal: Option<Withdrawal>) -> Arrival {
        Arrival {
            row: self.row,
            external_id: self.external_id.clone(),
            version: self.version.clone(),
            digest: self.digest,
            original: self.original.clone().unwrap_or_default(),
            replay_of: Some(self.id),
            correction: self.correction.clone(),
            release: self.release.clone(),
            traits: Traits { withdrawal: withdrawal.map(Box::new), ..self.traits.clone() },
            ..Arrival::default()
        }
    }

    pub(crate) fn content_bytes(&self) -> usize {
        self.original.iter().chain(&self.correction).map(Bytes::len).sum()
    }

    /// Whether a call with it has failed since it arrived or was last replayed.
    pub(crate) fn has_failed(&self) -> bool {
        self.category.is_some() && self.call.is_some()
    }

    /// Whether a record in the queue last stepped aside with no attempt spent, and may again. A call in doubt stays whole.
    pub(crate) fn was_put_off(&self) -> bool {
        self.category.is_none() && self.error.is_some() && !self.in_doubt
    }
}

/// A record, without its content.
#[derive(Serialize, JsonSchema)]
struct Written<'a> {
    id: RecordId,
    external_id: Option<&'a str>,
    state: State,
    attempts: u32,
    /// Nothing has got through since it failed. If dead, it will go again by itself.
    unproven: bool,
    category: Option<Category>,
    error: Option<&'a str>,
    correlation_id: Option<&'a str>,
    mapping_version: Option<u32>,
    reject: bool,
    /// It takes its id back.
    withdrawal: bool,
    /// The record of the followed pipeline that it was read from.
    parent: Option<RecordId>,
    payload: PayloadId,
    row: u32,
    version: Option<&'a str>,
    received_at: Timestamp,
    updated_at: Timestamp,
    due_at: Option<Timestamp>,
    call: Option<CallId>,
    replay_of: Option<RecordId>,
    release: Option<&'a str>,
}

/// Without its content.
impl Serialize for Record {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = Written {
            id: self.id,
            external_id: self.external_id.as_deref(),
            state: self.state,
            attempts: self.attempts,
            unproven: self.unproven,
            category: self.category,
            error: self.error.as_deref(),
            correlation_id: self.correlation_id.as_deref(),
            mapping_version: self.mapping.as_ref().map(|stamp| stamp.version),
            reject: self.reject.is_some(),
            withdrawal: self.is_withdrawal(),
            parent: self.parent(),
            payload: self.payload,
            row: self.row,
            version: self.version.as_deref(),
            received_at: self.received_at,
            updated_at: self.updated_at,
            due_at: self.due_at,
            call: self.call,
            replay_of: self.replay_of,
            release: self.release.as_deref(),
        };
        written.serialize(serializer)
    }
}

impl JsonSchema for Record {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Record".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Written::json_schema(generator)
    }
}

debug_only!(Record { id, state, attempts, category });

/// Picks records. A record must meet every condition that is set; an empty list sets none.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordFilter {
    /// In one of these pipelines. The `Connector` handle sets this itself.
    pub pipelines: Vec<PipelineKey>,
    /// One of these records.
    pub ids: Vec<RecordId>,
    /// With one of these external ids.
    pub external_ids: Vec<String>,
    /// From this payload.
    pub payload: Option<PayloadId>,
    /// With this correlation id.
    pub correlation_id: Option<String>,
    /// In one of these states.
    pub states: Vec<State>,
    /// With this category.
    pub category: Option<Category>,
    /// With exactly this error.
    pub error: Option<String>,
    /// Last mapped with this version.
    pub mapping_version: Option<u32>,
    /// Received at or after this moment.
    pub since: Option<Timestamp>,
    /// Received before this moment.
    pub until: Option<Timestamp>,
    /// Made by a replay or a correction of one of these.
    pub replay_of: Vec<RecordId>,
    /// There at this moment, and unchanged since.
    pub as_of: Option<AsOf>,
}

impl RecordFilter {
    /// Every record.
    pub fn all() -> Self {
        Self::default()
    }

    setters! {
        it;
        /// Adds a state to pick.
        state(state: State) => it.states.push(state);
        /// Adds a record to pick.
        id(id: RecordId) => it.ids.push(id);
        /// Adds an external id to pick.
        external_id(id: impl Into<String>) => it.external_ids.push(id.into());
        /// Picks by category.
        category(category: Category) => it.category = Some(category);
        /// Picks by mapping version.
        mapping_version(version: u32) => it.mapping_version = Some(version);
        /// Leaves out what has arrived or changed since this moment. Count and act under the same one.
        as_of(moment: AsOf) => it.as_of = Some(moment);
        /// Narrows it to one pipeline.
        pipeline(pipeline: PipelineKey) => it.pipelines = vec![pipeline];
    }
}

impl AsOf {
    /// Whether the record was there at that moment, and has not changed since.
    pub fn covers(self, record: &Record) -> bool {
        record.id.number() <= self.records && record.changed <= self.changes
    }
}
