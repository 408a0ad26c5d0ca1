//! What became of the rows of one file.

use std::collections::{BTreeMap, HashMap, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::AdminService;
use crate::Result;
use crate::encoding::inflate;
use crate::engine::access::Redact;
use crate::engine::base::LARGEST_PAGE;
use crate::engine::catalog::PipelineRevision;
use crate::model::{Category, Digest, Payload, PayloadId, Record, RecordFilter, RecordId, State};
use crate::reader::{Source, Start};
use crate::store::RecordQuery;
use crate::task::compute;

/// The most bad rows that are listed. All are counted.
const LISTED: usize = 1000;
const REPEATED_LISTED: usize = 50;

/// How the rows of one payload stand. One that we already had, or that was replayed, stands as that other record does.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rows {
    /// The receiver has them.
    pub delivered: u64,
    /// They are on their way or, for a file that is only tried, would be taken.
    pub pending: u64,
    /// They cannot be read or have failed, also if they were then given up.
    pub bad: u64,
    /// A filter left them out, another record replaced them, or they were given up unfailed.
    pub left_out: u64,
    /// For a file that is only tried: we already have them, and would not take them again.
    pub known: u64,
    /// For a file that is only tried: a filter would withdraw their ids, which we have. They are not in `left_out`.
    pub withdrawn: u64,
    /// For a file that is only tried: those that would be taken have no id, and so would be each time they come.
    pub lacks_ids: bool,
    /// The first 1,000 of the bad ones, in the order of their rows.
    pub bad_rows: Vec<BadRow>,
    /// The first 50 of the earlier records that it repeats.
    pub repeated: Vec<RecordId>,
}

/// A row that cannot be read, or has failed. `Debug` leaves out all that could be about a person.
#[derive(Clone, Default, Serialize, JsonSchema)]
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
    /// What an uploader reads in place of an error that is not ours, and so may be about somebody else.
    #[serde(skip)]
    pub(super) in_our_words: Option<&'static str>,
}

debug_only!(BadRow { row, record });

impl BadRow {
    pub(super) fn of(record: &Record, row: Option<u32>) -> Self {
        let (error, in_our_words) = match (record.state, record.category) {
            (State::Discarded, _) => (
                record.error.as_ref().map(|reason| format!("it failed, and was given up: {reason}")),
                Some("it failed, and was given up. It is not sent again unless it changes"),
            ),
            (_, Some(Category::Transient)) => (record.error.clone(), Some("the receiver has not confirmed it")),
            (_, Some(Category::Validation)) => (record.error.clone(), None),
            _ => (record.error.clone(), record.call.map(|_| "the receiver cannot take it; ask an operator why")),
        };
        Self { row, record: Some(record.id), external_id: record.source_id().map(str::to_owned), error, in_our_words }
    }
}

impl Redact for Rows {
    fn redact(&mut self) {
        self.bad_rows.iter_mut().for_each(|bad| (bad.external_id, bad.error) = (None, None));
    }
}

impl Rows {
    /// Without our ids, which count the pipeline's records, and without what the receiver or an operator wrote.
    pub(crate) fn for_uploader(mut self) -> Self {
        for bad in &mut self.bad_rows {
            (bad.record, bad.error) = (None, bad.in_our_words.map(str::to_owned).or(bad.error.take()));
        }
        Self { repeated: Vec::new(), ..self }
    }

    fn count(&mut self, state: State, category: Option<Category>, count: u64) {
        *match state {
            _ if is_bad(state, category) => &mut self.bad,
            State::Delivered => &mut self.delivered,
            State::Superseded | State::Discarded => &mut self.left_out,
            _ => &mut self.pending,
        } += count;
    }

    pub(super) fn add_bad(&mut self, bad: BadRow) {
        self.bad += 1;
        self.bad_rows.extend((self.bad_rows.len() < LISTED).then_some(bad));
    }
}

pub(super) fn is_bad(state: State, category: Option<Category>) -> bool {
    matches!(state, State::Failed | State::Dead) || state == State::Discarded && category.is_some()
}

/// Some of the records that a payload's rows stand or fall with.
#[derive(Clone)]
struct Group {
    filter: RecordFilter,
    /// How many rows each stands for.
    times: u64,
    /// They came of this payload, so their rows are its own.
    is_own: bool,
}

impl AdminService<'_> {
    pub(crate) async fn rows(&self, id: PayloadId) -> Result<Rows> {
        let (pipeline, payload) = self.one_payload(id, |query| query.with_duplicates = true).await?;
        let all = RecordFilter::all().pipeline(pipeline.key);
        let mut rows = Rows::default();
        let mut repeated = BTreeMap::<RecordId, u64>::new();
        for (_, of) in payload.duplicates.iter().flat_map(|some| some.items()) {
            *of.map_or(&mut rows.left_out, |id| repeated.entry(id).or_default()) += 1;
        }
        rows.repeated = repeated.keys().take(REPEATED_LISTED).copied().collect();
        let mut by_times = BTreeMap::<u64, Vec<RecordId>>::new();
        repeated.into_iter().for_each(|(id, times)| by_times.entry(times).or_default().push(id));
        let mut groups = Vec::new();
        for (times, ids) in by_times {
            let filters = ids.chunks(LARGEST_PAGE).map(|ids| RecordFilter { ids: ids.to_vec(), ..all.clone() });
            groups.extend(filters.map(|filter| Group { filter, times, is_own: false }));
        }
        groups.push(Group { filter: RecordFilter { payload: Some(id), ..all }, times: 1, is_own: true });

        let mut bad = BTreeMap::<RecordId, (Record, bool)>::new();
        while let Some(group) = groups.pop() {
            let (found, replays) = self.count_group(&group, &mut rows).await?;
            for record in found.into_iter().take(LISTED.saturating_sub(bad.len())) {
                let has_its_row = group.is_own && (record.state != State::Discarded || record.reject.is_none());
                bad.entry(record.id).or_insert((record, true)).1 &= has_its_row;
            }
            groups.extend(replays.into_iter().map(|filter| Group { filter, ..group.clone() }));
        }
        let elsewhere = bad.values().filter(|(_, has_its_row)| !has_its_row).map(|(record, _)| record.digest);
        let mut here = self.rows_here(&pipeline, &payload, elsewhere.collect()).await?;
        for (record, has_its_row) in bad.values() {
            let is_whole = record.reject.is_some() && record.digest == payload.digest;
            let own_row = Some(record.row).filter(|_| !is_whole && *has_its_row);
            let Some(places) = here.remove(&record.digest) else {
                rows.bad_rows.push(BadRow::of(record, own_row));
                continue;
            };
            rows.bad_rows.extend(places.into_iter().map(|(row, unreadable)| match unreadable {
                Some(why) => BadRow { error: Some(why), in_our_words: None, ..BadRow::of(record, Some(row)) },
                None => BadRow::of(record, Some(row)),
            }));
        }
        rows.bad_rows.sort_by_key(|bad| bad.row);
        rows.bad_rows.truncate(LISTED);
        Ok(rows)
    }

    /// Returns the first of its bad records, and filters for the replays that have taken some others' places.
    async fn count_group(&self, group: &Group, rows: &mut Rows) -> Result<(Vec<Record>, Vec<RecordFilter>)> {
        let Group { filter, times, .. } = group;
        let failed = filter.clone().state(State::Failed).state(State::Dead);
        let mut bad = self.base.store.records(&RecordQuery::new(failed, LISTED)).await?;
        let mut ended = HashSet::new();
        for tally in self.base.store.tally(filter).await? {
            match (tally.state, tally.category) {
                (state @ (State::Superseded | State::Discarded), Some(category)) => _ = ended.insert((state, category)),
                (state, category) => rows.count(state, category, tally.count * times),
            }
        }
        let mut replays = Vec::new();
        for (state, category) in ended {
            let mut query = RecordQuery::new(filter.clone().state(state).category(category), LARGEST_PAGE);
            while let page = self.base.store.records(&query).await?
                && let Some(last) = page.last()
            {
                query.after = Some(last.id);
                let replay_of = page.iter().map(|record| record.id).collect();
                let of_these = RecordFilter { replay_of, ..RecordFilter::all().pipeline(last.id.pipeline()) };
                let mut replayed = HashSet::new();
                let note = |replay: Record| replayed.extend(replay.replay_of);
                self.base.each_record(RecordQuery::new(of_these.clone(), LARGEST_PAGE), note).await?;
                replays.extend((!replayed.is_empty()).then_some(of_these));
                for record in page.into_iter().filter(|record| !replayed.contains(&record.id)) {
                    rows.count(state, record.category, *times);
                    bad.extend((is_bad(state, record.category) && bad.len() < LISTED).then_some(record));
                }
            }
        }
        Ok((bad, replays))
    }

    /// The rows with these digests in this payload, each with why it cannot be read. Their records tell of another file.
    async fn rows_here(
        &self,
        pipeline: &PipelineRevision,
        payload: &Payload,
        digests: HashSet<Digest>,
    ) -> Result<HashMap<Digest, Vec<(u32, Option<String>)>>> {
        let parts = self.catalog.runnable(pipeline).await;
        let Some(reader) = parts.ok().filter(|_| !digests.is_empty()).map(|parts| parts.reader.clone()) else {
            return Ok(HashMap::new());
        };
        let limit = self.base.limits.payload_bytes;
        let mut room = self.base.memory.reading.room();
        // The body, and what it inflates to.
        room.resize((payload.size as usize).saturating_mul(8).min(limit.saturating_mul(2))).await?;
        let Payload { body, origin, .. } =
            self.base.stored_payload(payload.receipt.payload_id, true).await?.unwrap_or_default();
        compute(usize::MAX, move || {
            let body = inflate(&Default::default(), body.unwrap_or_default(), limit).unwrap_or_default();
            let (mut rows, mut listed) = (HashMap::<_, Vec<_>>::new(), 0);
            reader.glance(&Source { body, origin, start: Start::default() }, |arrival| {
                if digests.contains(&arrival.digest) && (listed < LISTED || !rows.contains_key(&arrival.digest)) {
                    rows.entry(arrival.digest).or_default().push((arrival.row, arrival.reject.map(|(_, why)| why)));
                    listed += 1;
                }
            });
            rows
        })
        .await
    }
}
