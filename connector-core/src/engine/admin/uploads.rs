//! What became of the rows of one file, for whoever sent it.

use std::collections::{BTreeMap, HashMap};

use schemars::JsonSchema;
use serde::Serialize;

use super::AdminService;
use super::preview::Previewed;
use crate::encoding::inflate;
use crate::engine::access::{AuditEntry, Redact};
use crate::engine::base::LARGEST_PAGE;
use crate::engine::catalog::PipelineRevision;
use crate::engine::intake::Upload;
use crate::model::{Digest, Payload, PayloadId, Record, RecordFilter, RecordId, State, Timestamp};
use crate::reader::{Source, Start};
use crate::store::{Order, PayloadQuery, RecordQuery};
use crate::task::compute;
use crate::{Error, Result};

/// The most bad rows that are listed. All are counted.
const LISTED: usize = 1000;
const UPLOADS_LISTED: usize = 50;
const REPEATED_LISTED: usize = 50;
/// The most that the records of a file may come to, when it is tried.
const LARGEST_TRIAL: usize = 128 << 20;

/// How the rows of one payload stand. One that we already had stands as its earlier record does.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rows {
    /// The receiver has them.
    pub delivered: u64,
    /// They are on their way or, for a file that is only tried, would be taken.
    pub pending: u64,
    /// They cannot be read, or have failed.
    pub bad: u64,
    /// A filter left them out, a later record replaced them, or they were given up.
    pub left_out: u64,
    /// The first 1,000 of the bad ones, in the order of their rows.
    pub bad_rows: Vec<BadRow>,
    /// The first 50 of the earlier records that it repeats.
    pub repeated: Vec<RecordId>,
}

/// A row that cannot be read, or has failed. `Debug` leaves out all that could be about a person.
#[derive(Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct BadRow {
    /// Its number, as a spreadsheet shows it. `None` for a file that cannot be read at all, or is no longer kept.
    pub row: Option<u32>,
    /// Our id of its record, once it is stored.
    pub record: Option<RecordId>,
    /// The source's id.
    pub external_id: Option<String>,
    /// What is wrong with it.
    pub error: Option<String>,
}

debug_only!(BadRow { row, record });

impl Redact for Rows {
    fn redact(&mut self) {
        self.bad_rows.iter_mut().for_each(|bad| (bad.external_id, bad.error) = (None, None));
    }
}

impl Rows {
    fn count(&mut self, state: State, count: u64) {
        *match state {
            State::Delivered => &mut self.delivered,
            State::Failed | State::Dead => &mut self.bad,
            State::Superseded | State::Discarded => &mut self.left_out,
            _ => &mut self.pending,
        } += count;
    }

    fn of_trial(records: Vec<Previewed>) -> Self {
        let mut rows = Self::default();
        for Previewed { row, external_id, outcome, filtered, .. } in records {
            match outcome {
                Ok(_) => rows.pending += 1,
                Err(_) if filtered => rows.left_out += 1,
                Err((_, why)) => {
                    rows.bad += 1;
                    let bad = BadRow { row, record: None, external_id, error: Some(why) };
                    rows.bad_rows.extend((rows.bad_rows.len() < LISTED).then_some(bad));
                }
            }
        }
        rows
    }
}

/// A file that the caller sent.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Uploaded {
    /// What was new in it.
    #[serde(flatten)]
    pub receipt: crate::Receipt,
    /// Its name.
    pub file_name: Option<String>,
    /// When it was accepted.
    pub received_at: Timestamp,
}

fn is_bad(record: &Record) -> bool {
    matches!(record.state, State::Failed | State::Dead)
}

impl AdminService<'_> {
    pub(crate) async fn try_upload(&self, slug: &str, upload: Upload) -> Result<Rows> {
        let pipeline = self.find(slug).await?;
        pipeline.require_open_to_pushes()?;
        let preview = self.preview_of_pushes(&pipeline).await?;
        Ok(Rows::of_trial(preview.read_within(upload, LARGEST_TRIAL).await?))
    }

    /// Newest first.
    pub(crate) async fn own_uploads(&self, slug: &str) -> Result<Vec<Uploaded>> {
        let key = self.find(slug).await?.key;
        let ids = self.own_payloads(slug).await?;
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let query = PayloadQuery { ids, order: Order::NewestFirst, ..PayloadQuery::new(key, UPLOADS_LISTED) };
        let listed = |Payload { receipt, origin, received_at, .. }| Uploaded {
            receipt,
            file_name: origin.file_name,
            received_at,
        };
        Ok(self.base.store.payloads(&query).await?.into_iter().map(listed).collect())
    }

    pub(crate) async fn require_own_upload(&self, slug: &str, id: PayloadId) -> Result<()> {
        let is_own = self.own_payloads(slug).await?.contains(&id);
        is_own.then_some(()).ok_or_else(|| Error::not_found(format!("`{id}` is none of your uploads; check the id")))
    }

    async fn own_payloads(&self, slug: &str) -> Result<Vec<PayloadId>> {
        let acts =
            self.catalog.log_about::<AuditEntry>(self.find(slug).await?.key, self.caller.uploads_subject()).await?;
        Ok(acts.iter().filter_map(|act| act.what.detail.parse().ok()).collect())
    }

    pub(crate) async fn rows(&self, id: PayloadId) -> Result<Rows> {
        let (pipeline, payload) = self.one_payload(id, |query| query.with_duplicates = true).await?;
        let own = RecordFilter { payload: Some(id), ..RecordFilter::all().pipeline(pipeline.key) };
        let mut rows = Rows::default();
        self.base.store.tally(&own).await?.iter().for_each(|tally| rows.count(tally.state, tally.count));
        let mut bad =
            self.base.store.records(&RecordQuery::new(own.state(State::Failed).state(State::Dead), LISTED)).await?;

        let mut repeated = BTreeMap::<RecordId, u64>::new();
        for (_, of) in payload.duplicates.iter().flat_map(|some| some.items()) {
            *of.map_or(&mut rows.left_out, |id| repeated.entry(id).or_default()) += 1;
        }
        for some in Vec::from_iter(repeated.keys().copied()).chunks(LARGEST_PAGE) {
            for record in self.base.records_by_id(some).await? {
                rows.count(record.state, repeated[&record.id]);
                bad.extend((is_bad(&record) && record.payload != id && bad.len() < LISTED).then_some(record));
            }
        }
        rows.repeated = repeated.into_keys().take(REPEATED_LISTED).collect();
        let here =
            self.rows_here(&pipeline, &payload, bad.iter().filter(|it| it.payload != id).map(|it| it.digest)).await?;
        let listed = |record: Record| BadRow {
            row: match record.payload == id {
                true => Some(record.row).filter(|_| record.reject.is_none() || record.digest != payload.digest),
                false => here.get(&record.digest).copied().flatten(),
            },
            record: Some(record.id),
            external_id: record.source_id().map(str::to_owned),
            error: record.error,
        };
        rows.bad_rows = bad.into_iter().map(listed).collect();
        rows.bad_rows.sort_by_key(|bad| bad.row);
        Ok(rows)
    }

    /// The rows that these duplicates have in this payload. Their records have those of an earlier file.
    async fn rows_here(
        &self,
        pipeline: &PipelineRevision,
        payload: &Payload,
        digests: impl Iterator<Item = Digest>,
    ) -> Result<HashMap<Digest, Option<u32>>> {
        let mut rows = HashMap::from_iter(digests.map(|digest| (digest, None)));
        let parts = self.catalog.runnable(pipeline).await;
        let Some(reader) = parts.ok().filter(|_| !rows.is_empty()).map(|parts| parts.reader.clone()) else {
            return Ok(rows);
        };
        let limit = self.base.limits.payload_bytes;
        let mut room = self.base.memory.reading.room();
        // The body, and what it inflates to.
        room.resize((payload.size as usize).saturating_mul(8).min(limit.saturating_mul(2))).await?;
        let Payload { body, origin, .. } =
            self.base.stored_payload(payload.receipt.payload_id, true).await?.unwrap_or_default();
        compute(usize::MAX, move || {
            let body = inflate(&Default::default(), body.unwrap_or_default(), limit).unwrap_or_default();
            reader.glance(&Source { body, origin, start: Start::default() }, |arrival| {
                rows.entry(arrival.digest).and_modify(|row| *row = row.or(Some(arrival.row)));
            });
            rows
        })
        .await
    }
}
