//! What a record's delivery means for the others of its external id, and theirs for it.

use std::collections::{HashMap, HashSet};

use super::Sender;
use super::prepare::{Fate, Shaped};
use crate::Result;
use crate::engine::moves::Moves;
use crate::model::{Digest, MappingStamp, Record, RecordFilter, RecordId, Resend, State};
use crate::rules::{Event, has_newer_version, replaces};
use crate::store::{Order, RecordQuery, Update};

const PAGE: usize = 1000;
const AT_REST: [State; 4] = [State::Held, State::Waiting, State::Failed, State::Dead];

/// What the receiver last got for an id.
struct Last {
    delivered: Record,
    /// A later call seemed to fail, and may have taken effect.
    is_in_doubt: bool,
}

impl Sender {
    /// Keeps back each record that is older than, or maps to the same as, what the receiver last got for its id.
    pub(super) async fn weigh_against_earlier(&self, batch: &mut [(Record, Fate)]) -> Result<()> {
        let skips = self.entry.spec.delivery.skip_unchanged;
        let matters = |record: &Record| record.follows && (skips || record.version.is_some());
        let last = self.last_delivered(batch.iter().map(|(record, _)| record).filter(|it| matters(it))).await?;
        for (record, fate) in batch {
            let Some(Last { delivered, is_in_doubt }) = record.external_id.as_ref().and_then(|id| last.get(id)) else {
                continue;
            };
            let is_older = has_newer_version(delivered, record, self.connector.now());
            if is_older && record.resend != Some(Resend::Force) {
                *fate = Fate::Outdated;
            } else if let Fate::Send(Shaped { output: Some(output), .. }) = *fate
                && Some(output) == delivered.output
                && !(*is_in_doubt || record.maybe_stored || self.is_wanted_again(record, delivered))
            {
                *fate = Fate::Unchanged(output, delivered.correlation_id.clone());
            }
        }
        Ok(())
    }

    fn is_wanted_again(&self, record: &Record, delivered: &Record) -> bool {
        let now = &self.parts.mapping;
        let is_same = |then: &MappingStamp| (&then.profile, then.version) == (&now.profile, now.version);
        record.resend.is_some_and(|wish| wish == Resend::Reset || delivered.mapping.as_ref().is_some_and(is_same))
    }

    async fn last_delivered<'r>(&self, records: impl Iterator<Item = &'r Record>) -> Result<HashMap<String, Last>> {
        let mut open: HashMap<&String, RecordId> =
            records.filter_map(|record| Some((record.external_id.as_ref()?, record.id))).collect();
        let (mut last, mut in_doubt, mut after) = (HashMap::new(), HashSet::new(), open.values().max().copied());
        while !open.is_empty() && after.is_some() {
            let filter = RecordFilter { external_ids: open.keys().map(|id| (*id).clone()).collect(), ..self.filter() };
            let query =
                RecordQuery { order: Order::NewestFirst, after, ..RecordQuery::new(filter, open.len() * 2 + 8) };
            let page = self.connector.store().records(&query).await?;
            after = page.last().filter(|_| page.len() == query.limit).map(|record| record.id);
            for other in page {
                let Some(id) = other.external_id.clone() else { continue };
                if other.state == State::Delivered && open.remove(&id).is_some() {
                    let is_in_doubt = in_doubt.contains(&id);
                    last.insert(id, Last { delivered: other, is_in_doubt });
                } else if other.maybe_stored {
                    in_doubt.insert(id);
                }
            }
        }
        Ok(last)
    }

    /// Supersedes the unsettled records that these delivered ones replace.
    pub(super) async fn supersede_relatives(&self, delivered: &[&Record], moves: &mut Moves<'_>) -> Result<()> {
        let now = self.connector.now();
        let mut states = AT_REST.to_vec();
        let followers = delivered.iter().copied().filter(|record| record.follows);
        for (record, earlier) in self.relatives(followers, &states, Order::NewestFirst).await? {
            if replaces(record, &earlier, now) {
                moves.add(
                    [&earlier],
                    Event::Supersede,
                    Some(&format!("{} was delivered", record.id)),
                    Update::default(),
                );
            }
        }

        // While a record was dead, an older version may have arrived behind it, and even been delivered.
        states.push(State::Delivered);
        let revived =
            delivered.iter().copied().filter(|record| record.version.is_some() && record.replays + record.retrials > 0);
        for (record, later) in self.relatives(revived, &states, Order::OldestFirst).await? {
            if later.state == State::Delivered {
                moves.add_mapped([(&later, Some(Digest::default()))], Event::Annotate, None, Update::default());
            } else if replaces(record, &later, now) && later.resend != Some(Resend::Force) {
                moves.add([&later], Event::Supersede, Some(&format!("{} was delivered", record.id)), Update::default());
            }
        }
        Ok(())
    }

    /// Marks the newer versions that the receiver may have stored before these records, which it may now hold instead.
    pub(super) async fn note_overtaken(&self, sent: &[&Record], moves: &mut Moves<'_>) -> Result<()> {
        // A record that nothing had happened to went out before all that arrived after it.
        let delayed = sent.iter().copied().filter(|record| record.changed > 0 || record.call.is_some());
        let late = sent.iter().copied().filter(|record| record.follows && record.version.is_some());
        let mut pairs = self.relatives(delayed, &AT_REST, Order::OldestFirst).await?;
        pairs.extend(self.relatives(late, &AT_REST, Order::NewestFirst).await?);
        pairs.retain(|(record, other)| other.maybe_stored && replaces(other, record, self.connector.now()));
        moves.add(pairs.iter().map(|(_, newer)| newer), Event::Overtake, None, Update::default());
        Ok(())
    }

    /// Those of these records that wait behind an earlier one of their id, which nothing has happened to yet.
    pub(super) async fn out_of_turn(&self, records: &[Record]) -> Result<HashSet<RecordId>> {
        let followers = || records.iter().filter(|record| record.follows);
        let pairs = self.relatives(followers(), &[State::Waiting], Order::NewestFirst).await?;
        let untouched = pairs.iter().map(|(_, earlier)| earlier).filter(|earlier| earlier.changed == 0);
        let first: HashMap<_, _> = untouched.map(|earlier| (&earlier.external_id, earlier.id)).collect();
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
        let (ids, looks_back) = (by_id.values().map(|record| record.id), order == Order::NewestFirst);
        let after = if looks_back { ids.max() } else { ids.min() };
        let external_ids = by_id.keys().map(|id| (*id).clone()).collect();
        let filter = RecordFilter { external_ids, states: states.to_vec(), ..self.filter() };
        let (mut query, mut pairs) = (RecordQuery { order, after, ..RecordQuery::new(filter, PAGE) }, Vec::new());
        while query.after.is_some() {
            let page = self.connector.store().records(&query).await?;
            query.after = page.last().filter(|_| page.len() == PAGE).map(|record| record.id);
            pairs.extend(page.into_iter().filter_map(|other| {
                let record = *by_id.get(other.external_id.as_ref()?)?;
                (other.id != record.id && (other.id < record.id) == looks_back).then_some((record, other))
            }));
        }
        Ok(pairs)
    }
}
