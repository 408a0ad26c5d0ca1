//! Reading past the waiting versions of a busy id, of which a batch can take only one.

use std::collections::HashSet;
use std::time::Duration;

use tokio::time::Instant;

use super::Sender;
use crate::Result;
use crate::engine::base::LARGEST_PAGE;
use crate::model::{Record, RecordId, State};
use crate::store::RecordQuery;

/// An operator may put a record back among those that were passed, so the queue is read afresh this often.
const TRUSTED_FOR: Duration = Duration::from_secs(10);

/// The head of a queue that has nothing but versions of a few ids. It spares each batch a walk through them.
pub(super) struct Crowd {
    ids: HashSet<String>,
    /// Every waiting record up to this one has one of those ids.
    passed: Option<RecordId>,
    since: Instant,
}

impl Crowd {
    pub(super) fn new() -> Self {
        Self { ids: HashSet::new(), passed: None, since: Instant::now() }
    }

    pub(super) fn still_holds(&self) -> bool {
        !self.ids.is_empty() && self.since.elapsed() < TRUSTED_FOR
    }

    fn has(&self, record: &Record) -> bool {
        record.external_id.as_ref().is_some_and(|id| self.ids.contains(id))
    }
}

impl Sender {
    /// The first waiting record of each of the next `limit` ids that are not busy, without content.
    pub(super) async fn read_past(
        &self,
        crowd: &mut Crowd,
        busy: &HashSet<String>,
        limit: usize,
    ) -> Result<Vec<Record>> {
        let waiting = RecordQuery::new(self.filter().state(State::Waiting), LARGEST_PAGE);
        let heads = self.base.first_of_each(&crowd.ids, &waiting, 1).await?.into_values();
        let heads = heads.filter_map(|records| records.into_iter().next());
        let mut firsts = Vec::from_iter(heads.filter(|record| Some(record.id) <= crowd.passed));
        crowd.ids = firsts.iter().filter_map(|record| record.external_id.clone()).collect();

        let mut seen = crowd.ids.clone();
        let mut query = RecordQuery { after: crowd.passed, ..waiting };
        let can_go = |record: &Record| is_free(record, busy) && !record.in_doubt;
        firsts.retain(can_go);
        query.limit = limit + 1;
        while firsts.len() < limit {
            let page = self.base.store.records(&query).await?;
            for record in &page {
                match &record.external_id {
                    Some(id) if !seen.insert(id.clone()) => drop(crowd.ids.insert(id.clone())),
                    _ => firsts.extend(can_go(record).then(|| record.clone())),
                }
            }
            if query.after == crowd.passed {
                crowd.passed = page.iter().take_while(|it| crowd.has(it)).last().map(|it| it.id).or(crowd.passed);
            }
            if page.len() < query.limit {
                break;
            }
            query.after = page.last().map(|record| record.id);
            query.limit = query.limit.max(LARGEST_PAGE);
        }
        firsts.sort_unstable_by_key(|record| record.id);
        firsts.truncate(limit);
        Ok(firsts)
    }
}

pub(super) fn is_free(record: &Record, busy: &HashSet<String>) -> bool {
    record.external_id.as_ref().is_none_or(|id| !busy.contains(id))
}
