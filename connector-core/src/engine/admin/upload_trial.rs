//! What would become of the rows of a file, by the rules of intake and what the pipeline holds.

use std::collections::{BTreeSet, HashMap};
use std::mem::take;

use super::AdminService;
use super::preview::Previewed;
use super::rows::{BadRow, Rows, is_bad};
use crate::Result;
use crate::engine::base::LARGEST_PAGE;
use crate::engine::intake::Upload;
use crate::model::{Arrival, Listing, PipelineKey, Place, Receipt, Record, RecordFilter, RecordId, State};
use crate::rules::{Earlier, History, IntakePolicy, Verdict, classify};
use crate::store::RecordQuery;

/// The most that the records of a file may come to, when it is tried.
const LARGEST_TRIAL: usize = 128 << 20;

fn failure(item: &Previewed) -> Option<&String> {
    item.outcome.as_ref().err().filter(|_| !item.filtered).map(|(_, why)| why)
}

impl AdminService<'_> {
    pub(crate) async fn try_upload(&self, slug: &str, upload: Upload) -> Result<Rows> {
        let pipeline = self.find(slug).await?;
        pipeline.require_open_to_pushes()?;
        let mut tried = self.preview_of_pushes(&pipeline).await?.read_within(upload, LARGEST_TRIAL).await?;
        let arrivals = Vec::from_iter(tried.iter_mut().map(|item| take(&mut item.arrival)));
        let (mut history, bad) = self.history_of(pipeline.key, &arrivals).await?;
        let first = self.base.moment_of(pipeline.key).await?.records + 1;
        let receipt = Receipt { first_record: RecordId::new(pipeline.key, first), ..Receipt::default() };
        let verdicts = classify(&arrivals, &mut history, &IntakePolicy::default(), &receipt, self.base.now());

        let (mut rows, mut new) = (Rows::default(), Vec::new());
        for ((item, arrival), verdict) in tried.iter().zip(&arrivals).zip(verdicts) {
            let (row, external_id) = (item.row, item.external_id.clone());
            let failing = |why: &String| BadRow { row, external_id, error: Some(why.clone()), ..BadRow::default() };
            new.extend(matches!(verdict, Verdict::New { .. }).then_some(item));
            match (verdict, failure(item)) {
                (_, Some(why)) if arrival.reject.is_some() => rows.add_bad(failing(why)),
                (Verdict::Duplicate { of: Some(id) }, _) if id.number() >= first => {
                    match failure(new[(id.number() - first) as usize]) {
                        Some(why) => rows.add_bad(failing(why)),
                        None => rows.left_out += 1,
                    }
                }
                (Verdict::Duplicate { of }, why) => match of.and_then(|id| bad.get(&id)) {
                    Some(record) => rows.add_bad(why.map_or_else(|| BadRow::of(record, row), failing)),
                    None => rows.known += 1,
                },
                (Verdict::New { state: State::Superseded, .. }, _) => rows.left_out += 1,
                (_, Some(why)) => rows.add_bad(failing(why)),
                (Verdict::New { earlier: 1.., .. }, _) if item.filtered && arrival.is_withdrawal() => {
                    rows.withdrawn += 1
                }
                _ if item.filtered => rows.left_out += 1,
                _ => (rows.pending, rows.lacks_ids) = (rows.pending + 1, item.external_id.is_none()),
            }
        }
        Ok(rows)
    }

    /// What the pipeline holds of these ids, and the bad ones among those records.
    async fn history_of(&self, key: PipelineKey, arrivals: &[Arrival]) -> Result<(History, HashMap<RecordId, Record>)> {
        let ids = Vec::from_iter(BTreeSet::from_iter(arrivals.iter().filter_map(|it| it.external_id.as_ref())));
        let query = RecordQuery::new(RecordFilter::all().pipeline(key), 0).newest_first();
        let earlier = |it: &Record| Earlier {
            id: it.id,
            state: it.state,
            received_at: it.received_at,
            version: it.version.clone(),
            digest: it.digest,
            route: None,
            place: Place(it.payload, it.row),
            listing: Listing::from(&it.traits),
        };
        let (mut history, mut bad) = (History::default(), HashMap::new());
        for some in ids.chunks(LARGEST_PAGE) {
            for (id, records) in self.base.first_of_each(some.iter().copied(), &query, History::DEPTH).await? {
                history.records.insert(id, records.iter().rev().map(earlier).collect());
                bad.extend(records.into_iter().filter(|it| is_bad(it.state, it.category)).map(|it| (it.id, it)));
            }
        }
        Ok((history, bad))
    }
}
