//! What a record's delivery means for the others of its external id, and theirs for it.

use std::collections::{HashMap, HashSet};

use super::Sender;
use super::claim::Transformed;
use super::moves::Moves;
use super::prepare::RecordAction;
use crate::Result;
use crate::model::{Digest, MappingStamp, Record, RecordFilter, RecordId, Resend, State};
use crate::rules::{Event, has_newer_version, replaces};
use crate::store::{Order, RecordQuery, Update};

const PAGE: usize = 1000;
const AT_REST: [State; 4] = [State::Held, State::Waiting, State::Failed, State::Dead];

/// The output of a delivered record that an earlier one of its id was sent after.
const OVERWRITTEN: Digest = Digest([0; 32]);

/// What the receiver last got for an id.
#[derive(Default)]
struct Last {
    /// Newest first, down to the one that was sent last.
    delivered: Vec<Record>,
    /// A later call seemed to fail, and may have taken effect.
    is_in_doubt: bool,
}

/// Nothing has happened to it yet, so it goes out before all of its id that arrived after it.
fn is_in_turn(record: &Record) -> bool {
    record.changed == 0 && record.call.is_none()
}

impl Sender {
    /// Keeps back each record that is older than, or maps to the same as, what the receiver last got for its id.
    pub(super) async fn compare_with_delivered(&self, batch: &mut [(Record, RecordAction)]) -> Result<()> {
        let skips = self.pipeline.spec.delivery.skip_unchanged;
        let matters = |record: &&Record| record.follows && (skips || record.version.is_some());
        let last = self.last_delivered(batch.iter().map(|(record, _)| record).filter(matters).collect()).await?;
        for (record, action) in batch {
            let Some(Last { delivered, is_in_doubt }) = record.external_id.as_ref().and_then(|id| last.get(id)) else {
                continue;
            };
            let is_older = delivered.iter().any(|other| has_newer_version(other, record, self.base.now()));
            if is_older && record.resend != Some(Resend::Force) {
                *action = RecordAction::Outdated;
            } else if let RecordAction::Send(Transformed { output: Some(output), .. }) = *action
                && let Some(held) = delivered.last().filter(|held| held.output == Some(output))
                && !(*is_in_doubt || record.maybe_stored || self.is_wanted_again(record, held))
            {
                *action = RecordAction::Unchanged(output, held.correlation_id.clone());
            }
        }
        Ok(())
    }

    fn is_wanted_again(&self, record: &Record, delivered: &Record) -> bool {
        let now = &self.parts.mapping;
        let is_same = |then: &MappingStamp| (&then.profile, then.version) == (&now.profile, now.version);
        record.resend.is_some_and(|wish| wish == Resend::Reset || delivered.mapping.as_ref().is_some_and(is_same))
    }

    async fn last_delivered(&self, records: Vec<&Record>) -> Result<HashMap<String, Last>> {
        let mut open: HashSet<String> = records.iter().filter_map(|record| record.external_id.clone()).collect();
        let newest = records.iter().map(|record| record.id).max();
        let mut after = newest.filter(|_| records.iter().copied().all(is_in_turn));
        let mut last = HashMap::<String, Last>::new();
        while !open.is_empty() {
            let filter = RecordFilter { external_ids: open.iter().cloned().collect(), ..self.filter() };
            let query =
                RecordQuery { order: Order::NewestFirst, after, ..RecordQuery::new(filter, open.len() * 2 + 8) };
            let page = self.base.store.records(&query).await?;
            after = page.last().filter(|_| page.len() == query.limit).map(|record| record.id);
            for other in page {
                let Some(id) = other.external_id.clone().filter(|id| open.contains(id)) else { continue };
                if other.state == State::Delivered {
                    if other.output != Some(OVERWRITTEN) {
                        open.remove(&id);
                    }
                    last.entry(id).or_default().delivered.push(other);
                } else if other.maybe_stored {
                    last.entry(id).or_default().is_in_doubt = true;
                }
            }
            if after.is_none() {
                break;
            }
        }
        Ok(last)
    }

    /// Supersedes the unsettled records that these delivered ones replace.
    pub(super) async fn supersede_relatives(&self, delivered: &[&Record], moves: &mut Moves<'_>) -> Result<()> {
        let followers = delivered.iter().copied().filter(|record| record.follows);
        let mut pairs = self.relatives(followers, &AT_REST, Order::NewestFirst).await?;
        // While a record was dead, an older version may have arrived behind it.
        let revived =
            delivered.iter().copied().filter(|record| record.version.is_some() && record.replays + record.retrials > 0);
        let later = self.relatives(revived, &AT_REST, Order::OldestFirst).await?;
        pairs.extend(later.into_iter().filter(|(_, later)| later.resend != Some(Resend::Force)));
        for (record, other) in pairs.iter().filter(|(record, other)| replaces(record, other, self.base.now())) {
            moves.add([other], Event::Supersede, Some(&format!("{} was delivered", record.id)), Update::default());
        }
        Ok(())
    }

    /// Marks what the receiver got before these records out of order, since it may now hold them instead.
    pub(super) async fn note_overtaken(&self, sent: &[&Record], are_taken: bool, moves: &mut Moves<'_>) -> Result<()> {
        let delayed = sent.iter().copied().filter(|record| !is_in_turn(record));
        let late = sent.iter().copied().filter(|record| record.follows && record.version.is_some());
        let states = [&AT_REST[..], &[State::Delivered]].concat();
        let mut pairs = self.relatives(delayed, &states, Order::OldestFirst).await?;
        pairs.extend(self.relatives(late, &AT_REST, Order::NewestFirst).await?);
        for (record, other) in &pairs {
            if other.state == State::Delivered {
                moves.add_mapped([(other, Some(OVERWRITTEN))], Event::Annotate, None, Update::default());
            } else if other.maybe_stored && replaces(other, record, self.base.now()) {
                // A receiver may acknowledge a repeat without storing it again.
                let for_certain = are_taken && !record.maybe_stored;
                moves.add([other], Event::Overtake { for_certain }, None, Update::default());
            }
        }
        Ok(())
    }

    /// Those of these records that wait behind an earlier one of their id, which has yet to be tried.
    pub(super) async fn out_of_turn(&self, records: &[Record]) -> Result<HashSet<RecordId>> {
        let followers = || records.iter().filter(|record| record.follows);
        let pairs = self.relatives(followers(), &[State::Waiting], Order::NewestFirst).await?;
        let untried = pairs.iter().map(|(_, earlier)| earlier).filter(|earlier| is_in_turn(earlier));
        let first: HashMap<_, _> = untried.map(|earlier| (&earlier.external_id, earlier.id)).collect();
        let is_behind = |record: &&Record| first.get(&record.external_id).is_some_and(|first| *first < record.id);
        Ok(followers().filter(is_behind).map(|record| record.id).collect())
    }

    /// Each of these records, with each in those states that shares its id and follows it in that order.
    async fn relatives<'r>(
        &self,
        records: impl Iterator<Item = &'r Record>,
        states: &[State],
        order: Order,
    ) -> Result<Vec<(&'r Record, Record)>> {
        let by_id: HashMap<_, _> = records.filter_map(|it| Some((it.external_id.as_ref()?, it))).collect();
        let ids = by_id.values().map(|record| record.id);
        let looks_back = order == Order::NewestFirst;
        let after = if looks_back { ids.max() } else { ids.min() };
        let external_ids = by_id.keys().map(|id| (*id).clone()).collect();
        let filter = RecordFilter { external_ids, states: states.to_vec(), ..self.filter() };
        let query = RecordQuery { order, after, ..RecordQuery::new(filter, PAGE) };
        let mut pairs = Vec::new();
        let pair_up = |other: Record| {
            let record = other.external_id.as_ref().and_then(|id| by_id.get(id)).copied();
            let record = record.filter(|record| other.id != record.id && (other.id < record.id) == looks_back);
            pairs.extend(record.map(|record| (record, other)));
        };
        if after.is_some() {
            self.base.each_record(query, pair_up).await?;
        }
        Ok(pairs)
    }
}
