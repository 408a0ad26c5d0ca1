use bytes::Bytes;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, PayloadId, RecordId, Roster, Timestamp, Traits, Withdrawal};

/// Where a payload came from. It is the provenance of each record in it, and holds no credential.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Origin {
    /// The source system: the pipeline's `platform`, or else its slug.
    pub source: String,
    /// The endpoint, query or file.
    pub endpoint: String,
    /// When we got it. A replay keeps the time of the original.
    pub retrieved_at: Timestamp,
    /// The fetch run that collected it. `None` means that it was pushed.
    pub run: Option<String>,
    /// The stamps of all that handled it, ours last.
    pub lineage: Vec<String>,
    /// The media type that it was given.
    pub content_type: Option<String>,
    /// The name of the file, if it was one.
    pub file_name: Option<String>,
    /// For a part of a larger file, how many of its rows were left out before this part.
    pub rows_before: u32,
    /// The partner's signature over the body, as proof of origin. It goes when the body does.
    pub proof: Option<String>,
    /// The payload whose records this one replays. Such a payload has no body of its own.
    pub replay_of: Option<PayloadId>,
}

impl Origin {
    /// Whether a partner posted it to the webhook.
    pub(crate) fn is_posted(&self) -> bool {
        self.endpoint.starts_with("/webhook/") && self.run.is_none() && self.replay_of.is_none()
    }
}

/// One stored payload. `Debug` leaves out the body.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Payload {
    /// Its id, and what became of its content.
    pub receipt: Receipt,
    /// Where it came from.
    pub origin: Origin,
    /// When it was accepted.
    pub received_at: Timestamp,
    /// The digest of the body.
    pub digest: Digest,
    /// The length of the body.
    pub size: u64,
    /// The bytes as they came. `None` if not asked for, not kept, or wiped.
    pub body: Option<Bytes>,
    /// Its duplicates, in order. Empty if not asked for.
    pub duplicates: Vec<Duplicates>,
}

debug_only!(Payload { receipt, size });

impl Payload {
    /// That of a payload which replays some of this one's records.
    pub(crate) fn replay_origin(&self) -> Origin {
        Origin { replay_of: self.origin.replay_of.or(Some(self.receipt.payload_id)), ..self.origin.clone() }
    }
}

/// Items in a row of one payload, which repeat records in a row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Duplicates {
    /// How many of the payload's items come before the first.
    pub place: u64,
    /// How many they are.
    pub count: u64,
    /// The record that the first repeats. `None` if they are of somebody who was erased.
    pub of: Option<RecordId>,
}

impl Duplicates {
    /// Adds the item at this place to a payload's list.
    pub fn note(list: &mut Vec<Self>, place: u64, of: Option<RecordId>) {
        match list.last_mut().filter(|last| last.item(last.count) == (place, of)) {
            Some(last) => last.count += 1,
            None => list.push(Self { place, count: 1, of }),
        }
    }

    /// The place of each, and the record that it repeats.
    pub(crate) fn items(self) -> impl Iterator<Item = (u64, Option<RecordId>)> {
        (0..self.count).map(move |nth| self.item(nth))
    }

    fn item(self, nth: u64) -> (u64, Option<RecordId>) {
        (self.place + nth, self.of.map(|first| RecordId::new(first.pipeline(), first.number() + nth)))
    }
}

/// What became of a payload's content. Whoever holds one knows that it is all on disk.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Receipt {
    /// The payload's id.
    pub payload_id: PayloadId,
    /// New records, not counting rejects.
    pub records: u64,
    /// Items that we already had.
    pub duplicates: u64,
    /// Items that could not be read, now in the dead letter queue.
    pub rejects: u64,
    /// New parents in which `each` found no member.
    #[serde(skip_serializing_if = "is_zero")]
    pub childless: u64,
    /// How many of the new records take back an id that the pipeline had.
    #[serde(skip_serializing_if = "is_zero")]
    pub withdrawals: u64,
    /// The first of the `records + rejects` consecutive ids that it was given.
    #[serde(skip)]
    pub first_record: RecordId,
    /// Why the body as a whole could not be read. It is kept, as a reject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable: Option<String>,
    /// From a store to the engine, which clears it: how many of the new records were stored as superseded.
    #[serde(skip)]
    pub outdated: u64,
    /// Likewise: the payload had come before, and this is the receipt of that time.
    #[serde(skip)]
    pub repeat: bool,
    /// Likewise: it held somebody who was erased, so no copy of it may be kept.
    #[serde(skip)]
    pub held_erased: bool,
}

impl From<&Receipt> for PayloadId {
    fn from(receipt: &Receipt) -> Self {
        receipt.payload_id
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Receipt {
    /// The ids of the new records and rejects, in the order received.
    pub fn record_ids(&self) -> impl Iterator<Item = RecordId> + use<> {
        let first = self.first_record;
        (0..self.records + self.rejects).map(move |nth| RecordId::new(first.pipeline(), first.number() + nth))
    }
}

/// When a source last said what a record holds: in which payload, and in which of its rows. A replay keeps its place.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(pub PayloadId, pub u32);

/// How far some bytes have been read. A reject's replay starts again from there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Stage {
    /// A whole body, still to be split.
    #[default]
    Body,
    /// One top-level value, still to be opened by `records_path`.
    Envelope,
    /// One item, still to be opened by `each`.
    Item,
    /// One record, still to be identified.
    Record,
}

/// What `each` made of the items of one payload.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parents {
    /// A short digest of each item that has no members.
    pub childless: Vec<i64>,
    /// Some item has what the path names, even if that is empty.
    pub matched: bool,
    /// The members of each item whose id is known.
    pub rosters: Vec<Roster>,
}

impl Parents {
    /// What one that is childless counts for, beside the bytes of arrivals.
    pub(crate) const WEIGHT_OF_ONE: usize = 128;
}

/// One item of a payload, read but not yet classified. `Debug` leaves out the content.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Arrival {
    /// Its item, line or row, from 1.
    pub row: u32,
    /// The source's id. For a reject, and for a fetched record with no `id_path`, the digest in hexadecimal.
    pub external_id: Option<String>,
    /// What `version_path` found.
    pub version: Option<String>,
    /// The digest of the content, without key order, spacing and `ignore_paths`.
    pub digest: Digest,
    /// Its own bytes: a JSON object, unless it is a reject.
    pub original: Bytes,
    /// For a reject, how far it was read and why it went no further.
    pub reject: Option<(Stage, String)>,
    /// For a reject that was read, and lost its id to a twin: that id. It is not stored.
    pub(crate) disputed_id: Option<String>,
    /// What its bytes do not show.
    pub traits: Traits,
    /// It repeats an earlier part of the same file, so it is a duplicate whatever has arrived since.
    pub said_before: bool,
    /// Set if the payload has its id again, further on than one commit may reach.
    pub(crate) last_word: Option<LastWord>,
    /// The record that it replays.
    pub replay_of: Option<RecordId>,
    /// A correction carried over from that record.
    pub correction: Option<Bytes>,
    /// A release decision carried over from that record.
    pub release: Option<String>,
}

debug_only!(Arrival { row, digest });

impl Arrival {
    /// A withdrawal that has no content.
    pub(crate) fn withdrawal(external_id: String, withdrawal: Withdrawal) -> Self {
        // No content starts so, since that is UTF-8.
        let digest = Digest::of([&[0xfe, withdrawal.is_sure().into()], external_id.as_bytes()].concat());
        let traits = Traits { withdrawal: Some(withdrawal.into()), ..Traits::default() };
        let original = Bytes::from_static(b"{}");
        Self { row: 1, external_id: Some(external_id), digest, original, traits, ..Self::default() }
    }

    /// Whether it counts in a receipt's [`withdrawals`](Receipt::withdrawals), if its id has earlier records.
    pub fn is_withdrawal(&self) -> bool {
        self.reject.is_none() && self.traits.withdrawal.is_some()
    }

    /// About the bytes that it takes, in memory and on disk.
    pub(crate) fn weight(&self) -> usize {
        let reason = self.reject.as_ref().map(|(_, reason)| reason);
        let texts = [self.external_id.as_ref(), self.version.as_ref(), reason].into_iter().flatten();
        let names = self.traits.typed.iter().map(|(name, _)| name).chain(&self.traits.repeats);
        size_of::<Self>() + self.original.len() + texts.chain(names).map(String::len).sum::<usize>()
    }

    pub(crate) fn as_last_word(&self) -> LastWord {
        LastWord { content: self.digest.short(), has_version: self.version.is_some() }
    }
}

/// What the last arrival of an id in a payload says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct LastWord {
    /// Its short digest.
    pub(crate) content: i64,
    pub(crate) has_version: bool,
}
