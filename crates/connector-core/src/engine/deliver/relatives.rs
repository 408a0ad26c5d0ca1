//! What a record's delivery means for the others of its external id, and theirs for it.

use std::collections::HashMap;

use super::Sender;
use super::prepare::{Fate, Shaped};
use crate::Result;
use crate::engine::moves::Moves;
use crate::model::{Record, RecordFilter, State};
use crate::rules::{Event, is_newer, replaces};
use crate::store::{Order, RecordQuery, Update};

/// How many earlier records are read for each that is weighed. One whose relatives are further back is simply sent.
const LOOK_BACK: usize = 8;

impl Sender {
    /// The records before these that share their ids, newest first.
    fn earlier_than<'r>(&self, records: impl IntoIterator<Item = &'r Record>, states: &[State]) -> Option<RecordQuery> {
        let records: Vec<&Record> = records.into_iter().collect();
        let external_ids = records.iter().filter_map(|record| record.external_id.clone()).collect();
        let filter = RecordFilter { external_ids, states: states.to_vec(), ..self.filter() };
        let after = Some(records.iter().map(|record| record.id).max()?);
        Some(RecordQuery { order: Order::NewestFirst, after, ..RecordQuery::new(filter, records.len() * LOOK_BACK) })
    }

    /// Keeps back each record that is older than, or maps to the same as, what the receiver last got for its id.
    pub(super) async fn weigh_against_earlier(&self, batch: &mut [(Record, Fate)]) -> Result<()> {
        let skips = self.entry.spec.delivery.skip_unchanged;
        let matters = |record: &Record| record.follows && !record.in_doubt && (skips || record.version.is_some());
        let weighed = batch.iter().map(|(record, _)| record).filter(|record| matters(record));
        let Some(query) = self.earlier_than(weighed, &[]) else { return Ok(()) };
        let earlier = self.connector.store().records(&query).await?;
        let mut last_sent: HashMap<&Option<String>, &Record> = HashMap::new();
        let weighing: std::collections::HashSet<_> = batch.iter().map(|(record, _)| record.id).collect();
        // A call that seemed to fail may have taken effect, so it counts as what the receiver last got.
        for record in earlier.iter().filter(|it| it.call.is_some() || it.state == State::Delivered) {
            if !weighing.contains(&record.id) {
                last_sent.entry(&record.external_id).or_insert(record);
            }
        }
        for (record, fate) in batch.iter_mut().filter(|(record, _)| matters(record)) {
            let Some(last) = last_sent.get(&record.external_id).filter(|it| it.state == State::Delivered) else {
                continue;
            };
            let asked_for = record.replay_of.is_some() || record.replays > 0;
            // The same content under the same route is in the queue only because an operator had it sent again.
            let resent = last.digest == record.digest && last.mapping.as_ref() == Some(&self.parts.mapping);
            if !asked_for && is_newer(last.version.as_deref(), record.version.as_deref(), self.connector.now()) {
                *fate = Fate::Outdated;
            } else if let Fate::Send(Shaped { output: output @ Some(_), .. }) = *fate
                && output == last.output
                && record.call.is_none()
                && !resent
            {
                *fate = Fate::Unchanged(output, last.correlation_id.clone());
            }
        }
        Ok(())
    }

    /// Supersedes the unsettled records that these delivered ones replace.
    pub(super) async fn supersede_earlier(&self, delivered: &[&Record], moves: &mut Moves<'_>) -> Result<()> {
        let by_id: HashMap<_, _> = delivered.iter().filter(|it| it.follows).map(|it| (&it.external_id, *it)).collect();
        let states = [State::Held, State::Waiting, State::Failed, State::Dead];
        let Some(mut query) = self.earlier_than(by_id.values().copied(), &states) else { return Ok(()) };
        query.limit = query.limit.max(1000);
        loop {
            let page = self.connector.store().records(&query).await?;
            for earlier in &page {
                let later = by_id.get(&earlier.external_id).filter(|later| later.id > earlier.id);
                if let Some(later) = later.filter(|later| replaces(later, earlier, self.connector.now())) {
                    moves.add(
                        [earlier],
                        Event::Supersede,
                        Some(&format!("{} was delivered", later.id)),
                        Update::default(),
                    );
                }
            }
            if page.len() < query.limit {
                return Ok(());
            }
            query.after = page.last().map(|record| record.id);
        }
    }
}
