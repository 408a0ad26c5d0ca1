//! What a record's delivery means for the others of its external id, and theirs for it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::take;

use super::Sender;
use super::claim::Transformed;
use super::moves::Moves;
use super::prepare::RecordAction;
use crate::Result;
use crate::model::{Digest, MappingStamp, Record, RecordFilter, RecordId, Resend, State};
use crate::rules::{Event, has_newer_version, replaces};
use crate::store::{Order, RecordQuery, Update};

/// When more of an id's records are needed, this many times as many are read.
pub(super) const WIDENING: usize = 8;
const AT_REST: [State; 4] = [State::Held, State::Waiting, State::Failed, State::Dead];

/// The output of a delivered record that an earlier one of its id was sent after.
pub(super) const OVERWRITTEN: Digest = Digest([0; 32]);

/// Which of the records that share an id with another.
#[derive(Clone, Copy)]
struct Relation {
    are_earlier: bool,
    states: &'static [State],
    maybe_stored: bool,
}

impl Relation {
    const EARLIER: Self = Self { are_earlier: true, states: &AT_REST, maybe_stored: false };
    const LATER: Self = Self { are_earlier: false, ..Self::EARLIER };
}

/// Nothing has happened to it yet, so it goes out before all of its id that arrived after it.
fn is_in_turn(record: &Record) -> bool {
    record.changed == 0 && record.call.is_none()
}

/// While it was dead, an older version may have arrived behind it.
fn is_revived(record: &Record) -> bool {
    record.version.is_some() && record.replays + record.retrials > 0
}

impl Sender {
    /// Keeps back each record that is older than, or maps to the same as, what the receiver last got for its id.
    pub(super) async fn compare_with_delivered(&self, batch: &mut [(Record, RecordAction)]) -> Result<()> {
        let skips = self.pipeline.spec.delivery.skip_unchanged;
        let matters = |record: &&Record| record.follows && (skips || record.version.is_some());
        let followers = Vec::from_iter(batch.iter().map(|(record, _)| record).filter(matters));
        let newest = followers.iter().map(|record| record.id).max();
        let after = newest.filter(|_| followers.iter().copied().all(is_in_turn));
        let look_back = RecordQuery { after, ..RecordQuery::new(self.filter(), 0).newest_first() };
        let ids = followers.iter().filter_map(|record| record.external_id.clone()).collect();
        let last = self.last_delivered(ids, look_back.clone()).await?;
        let mut unchanged = HashMap::new();
        for (record, action) in batch {
            let Some((id, delivered)) = record.external_id.as_ref().and_then(|id| last.get_key_value(id)) else {
                continue;
            };
            let is_older = delivered.iter().any(|other| has_newer_version(other, record, self.base.now()));
            if is_older && record.resend != Some(Resend::Force) {
                *action = RecordAction::Outdated("a newer version was delivered".to_owned());
            } else if let RecordAction::Send(Transformed { output: Some(output), .. }) = *action
                && let Some(held) = delivered.last().filter(|held| held.output == Some(output))
                && !(record.maybe_stored || self.is_wanted_again(record, held))
            {
                unchanged.insert(id, (action, output, held));
            }
        }
        // A later call may have seemed to fail, and have taken effect.
        let mut doubtful = RecordQuery { maybe_stored: true, ..look_back };
        doubtful.filter.states.extend(State::ALL.iter().filter(|state| **state != State::Delivered));
        let doubts = self.base.first_of_each(unchanged.keys().copied(), &doubtful, 1).await?;
        for (id, (action, output, held)) in unchanged {
            if doubts.get(id).is_none_or(|doubts| doubts[0].id < held.id) {
                *action = RecordAction::Unchanged(output, held.correlation_id.clone());
            }
        }
        Ok(())
    }

    /// Keeps back each record whose id has been withdrawn since. A call in doubt stays whole.
    pub(super) async fn drop_withdrawn(&self, batch: &mut [(Record, RecordAction)]) -> Result<()> {
        let marked = batch.iter().map(|(record, _)| record).filter(|it| it.withdrawn_since && !it.in_doubt);
        let pairs = self.relatives(marked, Relation { states: State::STANDING, ..Relation::LATER }).await?;
        let pairs =
            pairs.iter().filter(|(record, later)| later.takes_back() && replaces(later, record, self.base.now()));
        let withdrawn = HashMap::<_, _>::from_iter(pairs.map(|(record, later)| (record.id, later.id)));
        for (record, action) in batch.iter_mut().filter(|_| !withdrawn.is_empty()) {
            if let Some(withdrawal) = withdrawn.get(&record.id) {
                *action = RecordAction::Outdated(format!("{withdrawal} withdrew its id"));
            }
        }
        Ok(())
    }

    /// Those that were dead while an older version arrived behind them.
    ///
    /// Followers and withdrawals take an id's last record for the one that stands, so each of these needs a copy.
    pub(super) async fn passed_by_older(&self, records: &[Record]) -> Result<HashSet<RecordId>> {
        let revived = records.iter().filter(|it| is_revived(it) && !it.in_doubt);
        let pairs = self.relatives(revived, Relation { states: State::STANDING, ..Relation::LATER }).await?;
        let passed = pairs.iter().filter(|(record, later)| has_newer_version(record, later, self.base.now()));
        Ok(passed.map(|(record, _)| record.id).collect())
    }

    /// Supersedes the unsettled records that these withdrawals take back. A doubtful one replaces only its like.
    pub(super) async fn supersede_withdrawn(&self, withdrawals: &[&Record], moves: &mut Moves<'_>) -> Result<()> {
        let followers = withdrawals.iter().copied().filter(|record| record.follows);
        let is_doubtful = |record: &Record| record.traits.withdrawal.is_some() && !record.takes_back();
        for (record, other) in self.relatives(followers, Relation::EARLIER).await? {
            if replaces(record, &other, self.base.now()) && (record.takes_back() || is_doubtful(&other)) {
                moves.add(
                    [&other],
                    Event::Supersede,
                    Some(&format!("{} withdrew its id", record.id)),
                    Update::default(),
                );
            }
        }
        Ok(())
    }

    fn is_wanted_again(&self, record: &Record, delivered: &Record) -> bool {
        let now = &self.parts.mapping;
        let is_same = |then: &MappingStamp| (&then.profile, then.version) == (&now.profile, now.version);
        record.resend.is_some_and(|wish| wish == Resend::Reset || delivered.mapping.as_ref().is_some_and(is_same))
    }

    /// For each id, its delivered records from the newest down to the one that was sent last.
    async fn last_delivered(
        &self,
        mut open: HashSet<String>,
        mut query: RecordQuery,
    ) -> Result<HashMap<String, Vec<Record>>> {
        query.filter.states.push(State::Delivered);
        let mut last = HashMap::new();
        let mut each = 1;
        while !open.is_empty() {
            for (id, mut delivered) in self.base.first_of_each(&take(&mut open), &query, each).await? {
                match delivered.iter().position(|other| other.output != Some(OVERWRITTEN)) {
                    Some(sent_last) => delivered.truncate(sent_last + 1),
                    None => open.extend((delivered.len() >= each).then(|| id.clone())),
                }
                last.insert(id, delivered);
            }
            each *= WIDENING;
        }
        Ok(last)
    }

    /// Supersedes the unsettled records that these delivered ones replace.
    pub(super) async fn supersede_relatives(&self, delivered: &[&Record], moves: &mut Moves<'_>) -> Result<()> {
        let followers = delivered.iter().copied().filter(|record| record.follows);
        let mut pairs = self.relatives(followers, Relation::EARLIER).await?;
        let revived = delivered.iter().copied().filter(|record| is_revived(record));
        let later = self.relatives(revived, Relation::LATER).await?;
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
        let mut pairs =
            self.relatives(delayed.clone(), Relation { states: &[State::Delivered], ..Relation::LATER }).await?;
        pairs.extend(self.relatives(delayed, Relation { maybe_stored: true, ..Relation::LATER }).await?);
        pairs.extend(self.relatives(late, Relation { maybe_stored: true, ..Relation::EARLIER }).await?);
        for (record, other) in &pairs {
            if other.state == State::Delivered {
                moves.add_mapped([(other, Some(OVERWRITTEN))], Event::Annotate, None, Update::default());
            } else if replaces(other, record, self.base.now()) {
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
        let pairs = self.relatives(followers(), Relation { states: &[State::Waiting], ..Relation::EARLIER }).await?;
        let untried = pairs.iter().map(|(_, earlier)| earlier).filter(|earlier| is_in_turn(earlier));
        let first: HashMap<_, _> = untried.map(|earlier| (&earlier.external_id, earlier.id)).collect();
        let is_behind = |record: &&Record| first.get(&record.external_id).is_some_and(|first| *first < record.id);
        Ok(followers().filter(is_behind).map(|record| record.id).collect())
    }

    /// Each of these records with each of its relatives, the nearest first.
    ///
    /// They are read from the far end, so that those on the record's other side cost nothing, however many they are.
    async fn relatives<'r>(
        &self,
        records: impl Iterator<Item = &'r Record>,
        Relation { are_earlier, states, maybe_stored }: Relation,
    ) -> Result<Vec<(&'r Record, Record)>> {
        let mut open: BTreeMap<_, _> = records.filter_map(|it| Some((it.external_id.as_ref()?, it))).collect();
        let mut pairs = Vec::new();
        let mut each = 2;
        while !open.is_empty() {
            let order = if are_earlier { Order::OldestFirst } else { Order::NewestFirst };
            let filter = RecordFilter { states: states.to_vec(), ..self.filter() };
            let query = RecordQuery { order, maybe_stored, ..RecordQuery::new(filter, 0) };
            let mut found = self.base.first_of_each(open.keys().copied(), &query, each).await?;
            open.retain(|id, record| {
                let mut others = found.remove(*id).unwrap_or_default();
                others.retain(|other| other.id != record.id && (other.id < record.id) == are_earlier);
                let may_have_more = others.len() >= each;
                pairs.extend(others.into_iter().rev().filter(|_| !may_have_more).map(|other| (*record, other)));
                may_have_more
            });
            each *= WIDENING;
        }
        Ok(pairs)
    }
}
