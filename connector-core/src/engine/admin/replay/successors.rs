//! Finding the records that have taken others' places.

use std::collections::{HashMap, HashSet};

use crate::Result;
use crate::engine::admin::AdminService;
use crate::engine::catalog::PipelineRevision;
use crate::model::{AsOf, PipelineKey, Record, RecordFilter, RecordId, State};
use crate::rules::replaces;
use crate::store::RecordQuery;

const PAGE: usize = 2000;

/// Why a record is not to be sent again.
#[derive(Clone, Copy)]
pub(super) enum Successor {
    /// This record of its id is later.
    Version(RecordId),
    /// It was replayed or corrected as this record.
    Copy(RecordId),
}

impl AdminService<'_> {
    /// For each of these records that has one, what stands in its place. With `force`, only a withdrawal does.
    ///
    /// What has been discarded or superseded since the moment `seen` still stands, as it did in that count.
    pub(super) async fn successors(
        &self,
        pipeline: &PipelineRevision,
        records: &[Record],
        force: bool,
        seen: Option<AsOf>,
    ) -> Result<HashMap<RecordId, Successor>> {
        let mut successors = HashMap::new();
        let now = self.base.now();
        let named = || records.iter().filter(|record| record.reject.is_none() && record.external_id.is_some());
        let external_ids: HashSet<String> = named().filter_map(|record| record.external_id.clone()).collect();
        let mut latest = HashMap::<Option<String>, Record>::new();
        let mut last = HashMap::new();
        if !external_ids.is_empty() {
            let filter = RecordFilter { external_ids: Vec::from_iter(external_ids), ..RecordFilter::all() };
            self.each_standing(pipeline.key, filter, seen, |other| {
                last.entry(other.external_id.clone()).or_insert(other.id);
                if latest.get(&other.external_id).is_none_or(|best| replaces(&other, best, now)) {
                    latest.insert(other.external_id.clone(), other);
                }
            })
            .await?;
        }
        for record in named() {
            // The id has returned since, or another parent still listed it.
            let is_void = record.state == State::Superseded && record.is_bare_withdrawal();
            let stands_in = |later: &&Record| is_void || replaces(later, record, now) && (!force || later.takes_back());
            let later = latest.get(&record.external_id).filter(stands_in);
            successors.extend(later.map(|later| (record.id, Successor::Version(later.id))));
        }

        let replay_of = Vec::from_iter(records.iter().filter(|it| it.state.is_settled()).map(|record| record.id));
        if !replay_of.is_empty() {
            self.each_standing(pipeline.key, RecordFilter { replay_of, ..RecordFilter::all() }, seen, |copy| {
                // Once something else has gone after its copy, the receiver no longer holds it.
                let stands =
                    !copy.state.is_settled() || last.get(&copy.external_id).is_none_or(|last| *last == copy.id);
                if let Some(source) = copy.replay_of.filter(|_| stands) {
                    successors.entry(source).or_insert(Successor::Copy(copy.id));
                }
            })
            .await?;
        }
        Ok(successors)
    }

    /// Visits the records that match and were neither discarded nor superseded, newest first. A discarded withdrawal stands.
    async fn each_standing(
        &self,
        pipeline: PipelineKey,
        filter: RecordFilter,
        seen: Option<AsOf>,
        mut visit: impl FnMut(Record),
    ) -> Result<()> {
        let query = RecordQuery::new(filter.pipeline(pipeline), PAGE).newest_first();
        let stood = |it: &Record| seen.is_some_and(|seen| it.id.number() <= seen.records && !seen.covers(it));
        let stands = |it: &Record| match it.state {
            State::Discarded => it.takes_back() || stood(it),
            State::Superseded => stood(it),
            _ => true,
        };
        self.base
            .each_record(query, |record| {
                if stands(&record) {
                    visit(record)
                }
            })
            .await
    }
}
