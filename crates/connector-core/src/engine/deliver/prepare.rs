//! Picks the records of a run and decides the fate of each, with no write.

use std::collections::{HashMap, HashSet};

use super::Sender;
use crate::Result;
use crate::engine::documents::to_text;
use crate::engine::guard::compute;
use crate::engine::records::LARGEST_READ_BYTES;
use crate::engine::shape::Unfit;
use crate::engine::trace::Provenance;
use crate::json::{Node, Path};
use crate::model::{Category, Digest, Direction, Json, Payload, PayloadId, Record, RecordFilter, State};
use crate::store::RecordQuery;

pub(super) enum Fate {
    Send(Shaped),
    /// It maps to what was last delivered, under this correlation id.
    Unchanged(Option<Digest>, Option<String>),
    Unfit(Unfit),
    Unreleased,
    /// A newer version that arrived before it has been delivered.
    Outdated,
}

pub(super) struct Shaped {
    pub(super) value: Json,
    /// Set under `skip_unchanged`.
    pub(super) output: Option<Digest>,
    /// The external id may be among what was redacted, so it stays behind.
    pub(super) redacted: bool,
}

pub(super) struct Batch {
    pub(super) records: Vec<(Record, Fate)>,
    pub(super) behind: Behind,
}

/// What is left in the queue behind a batch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Behind {
    /// It took all that was due.
    Nothing,
    /// It is not full, but some records had to stay out of it.
    Some,
    /// It is full.
    More,
}

/// What shaping needs from the store, beside the records.
struct Surroundings {
    redactions: HashMap<String, Vec<Path>>,
    payloads: HashMap<PayloadId, Payload>,
}

impl Sender {
    pub(super) fn filter(&self) -> RecordFilter {
        RecordFilter::all().pipeline(self.entry.key)
    }

    fn queues(&self, limit: usize) -> [RecordQuery; 2] {
        let query = |state| RecordQuery::new(self.filter().state(state), limit);
        [RecordQuery { due_by: Some(self.connector.now()), ..query(State::Failed) }, query(State::Waiting)]
    }

    pub(super) async fn has_due(&self) -> Result<bool> {
        for query in self.queues(1) {
            if !self.connector.store().records(&query).await?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whole calls, whatever the batch size has become since they were made.
    pub(super) async fn records_in_doubt(&self) -> Result<Vec<Record>> {
        let filter = self.filter().state(State::Waiting).state(State::Failed);
        let query = RecordQuery { in_doubt: true, ..RecordQuery::new(filter, i32::MAX as usize) };
        self.connector.store().records(&query.with_content(usize::MAX)).await
    }

    /// The next records in the order received, one for each external id that is not busy.
    pub(super) async fn records_due(&self, busy: &HashSet<String>) -> Result<(Vec<Record>, Behind)> {
        let (store, size) = (self.connector.store(), self.entry.spec.delivery.batch_size);
        let [mut retries, mut waiting] = self.queues(size).map(|query| query.with_content(LARGEST_READ_BYTES));
        // Retries take at most half of a batch, so that they block nobody.
        retries.limit = size.div_ceil(2);
        let mut records = store.records(&retries).await?;
        waiting.limit -= records.len();
        if waiting.limit > 0 {
            records.extend(store.records(&waiting).await?);
        }
        records.sort_unstable_by_key(|record| record.id);
        let mut seen = HashSet::with_capacity(records.len());
        let is_free = |record: &Record| record.external_id.as_ref().is_none_or(|id| !busy.contains(id));
        let keep: Vec<bool> = records
            .iter()
            .map(|it| is_free(it) && it.external_id.as_ref().is_none_or(|id| seen.insert(id)) && !it.in_doubt)
            .collect();
        let behind = match (records.len() == size, keep.contains(&false)) {
            (true, _) => Behind::More,
            (false, true) => Behind::Some,
            (false, false) => Behind::Nothing,
        };
        Ok((records.into_iter().zip(keep).filter_map(|(record, keep)| keep.then_some(record)).collect(), behind))
    }

    pub(super) async fn prepare(&self, records: Vec<Record>, behind: Behind) -> Result<Batch> {
        let surroundings = Surroundings {
            redactions: self.connector.redactions(self.entry.key, &records).await?,
            payloads: self.payloads_for_provenance(&records).await?,
        };
        let bytes = records.iter().filter_map(Record::content).map(|content| content.len()).sum();
        let sender = self.clone();
        let decide = move |mut record: Record| {
            let fate = sender.fate(&record, &surroundings);
            (record.original, record.correction) = (None, None);
            (record, fate)
        };
        let mut records: Vec<_> = compute(bytes, || records.into_iter().map(decide).collect()).await?;
        self.weigh_against_earlier(&mut records).await?;
        Ok(Batch { records, behind })
    }

    fn fate(&self, record: &Record, surroundings: &Surroundings) -> Fate {
        let redactions = match record.release.as_ref().and_then(|decision| surroundings.redactions.get(decision)) {
            Some(redactions) => redactions.as_slice(),
            None if self.entry.spec.direction == Direction::Export || record.release.is_some() => {
                return Fate::Unreleased;
            }
            None => &[],
        };
        let Some(content) = record.content() else {
            return Fate::Unfit((Category::Permanent, "its content was wiped; discard it".to_owned()));
        };
        let mut value = match self.parts.shaper.shape(content, redactions) {
            Ok(value) => value,
            Err(unfit) => return Fate::Unfit(unfit),
        };
        let (delivery, redacted) = (&self.entry.spec.delivery, !redactions.is_empty());
        let output = delivery.skip_unchanged.then(|| {
            let content = Node::parse(value.as_str()).map_or_else(|_| Digest::of(value.as_str()), |node| node.digest());
            Digest::of([self.parts.target.0, content.0].as_flattened())
        });
        if let (Some(key), Some(payload)) = (&delivery.provenance_as, surroundings.payloads.get(&record.payload)) {
            let mut provenance = Provenance::of(record, payload, &self.entry);
            provenance.mapping_profile.clone_from(&self.parts.mapping.profile);
            provenance.mapping_version = Some(self.parts.mapping.version);
            provenance.external_id.take_if(|_| redacted);
            match with_member(&value, key, &to_text(&provenance)) {
                Some(extended) => value = extended,
                None => {
                    let reason = format!("the record has a field `{key}` of its own; choose another `provenance_as`");
                    return Fate::Unfit((Category::Configuration, reason));
                }
            }
        }
        Fate::Send(Shaped { value, output, redacted })
    }

    async fn payloads_for_provenance(&self, records: &[Record]) -> Result<HashMap<PayloadId, Payload>> {
        if self.entry.spec.delivery.provenance_as.is_none() {
            return Ok(HashMap::new());
        }
        self.connector.payloads_of(self.entry.key, records).await
    }
}

/// The object with one more member, or `None` if that key is taken.
fn with_member(object: &Json, key: &str, value: &str) -> Option<Json> {
    let mut object = Node::parse(object.as_str()).ok().filter(|object| object.member(key).is_none())?;
    object.set(key, Node::parse(value).ok()?);
    Some(object.to_json())
}
