use std::collections::HashMap;

use super::history::{Earlier, History, last_word, latest};
use super::version::is_newer;
use super::{TombstoneKeys, names_of};
use crate::model::{Arrival, PayloadId, Place, Receipt, RecordId, Resend, State, Timestamp};

/// What a pipeline's settings say about one payload's arrivals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IntakePolicy {
    /// New records need a release decision.
    pub hold: bool,
    /// No arrival is a duplicate: this is a replay.
    pub repeat: bool,
    /// Nor is any outdated: they take a new place, after all others.
    pub force: bool,
    /// No operator asked for this replay, so what the receiver holds already is not sent again.
    pub unasked: bool,
    /// The source was asked, so this is what it held then, and no old message that came late.
    pub fetched: bool,
    /// It is another pipeline's record. A member that was given up with its parent comes anew with the next version.
    pub followed: bool,
    /// It was asked as a routine, and is expected to repeat what it gave before.
    pub reread: bool,
    /// The cursor was reset, and no run has completed since.
    pub redelivery: Option<Redelivery>,
    /// An arrival counts for nothing if its id has come in this payload or a later one.
    pub unless_said_since: Option<PayloadId>,
    /// For looking up the arrivals' tombstones.
    pub keys: TombstoneKeys,
}

/// Which unchanged records are new again after a reset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Redelivery {
    /// Only those whose delivered record is no later than this one, so that each goes once.
    pub up_to: RecordId,
    /// Only those delivered under another route than this. `None` means all of them.
    pub unless_route: Option<i64>,
}

/// What becomes of one arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It is stored as a record.
    New {
        /// The state that it starts in.
        state: State,
        /// How many earlier records have its external id, counted up to at least [`History::DEPTH`].
        earlier: usize,
        /// What an operator asked for.
        resend: Option<Resend>,
    },
    /// It is counted, and not stored.
    Duplicate {
        /// The record that stands for it.
        of: Option<RecordId>,
    },
    /// It is counted as a duplicate, and the payload's body is not kept.
    Erased,
}

/// Decides each arrival of one payload. `receipt` has the payload's id, that of its first new record, and the records
/// and rejects of its earlier [installments](crate::store::Installment).
///
/// New records are added to `history`, so that it serves the next payload of the same commit too.
pub fn classify(
    arrivals: &[Arrival],
    history: &mut History,
    policy: &IntakePolicy,
    receipt: &Receipt,
    now: Timestamp,
) -> Vec<Verdict> {
    let first = receipt.first_record;
    let last_words = last_words(arrivals, history, policy, first);
    let mut next = RecordId::new(first.pipeline(), first.number() + receipt.records + receipt.rejects);
    history.records.reserve(arrivals.len());
    let verdict_on = |(nth, arrival): (usize, &Arrival)| {
        if !history.erased.is_empty() && names_of(arrival).any(|name| history.erased.contains(&name)) {
            return Verdict::Erased;
        }
        let own_place = Place(receipt.payload_id, arrival.row);
        let source = arrival.replay_of.filter(|_| !policy.force).and_then(|id| history.sources.get(&id));
        let place = source.copied().unwrap_or(own_place);
        let id = arrival.external_id.as_ref();
        let all = id.and_then(|id| history.records.get(id)).map_or(&[][..], Vec::as_slice);
        let last = id.and_then(|id| last_words.get(id.as_str()));
        let is_news = |payload| all.iter().any(|record| record.place.0 >= payload);
        if arrival.said_before || policy.unless_said_since.is_some_and(is_news) {
            return duplicate(arrival, all);
        }
        let of_own_parent = within_parent(all, arrival.traits.parent);
        let earlier = of_own_parent.as_deref().unwrap_or(all);
        // Our clock may have stepped back since their versions came to pass.
        let latest_time = all.iter().map(|record| record.received_at).fold(now, Ord::max);
        let is_current = policy.fetched && last.is_some_and(|last| last.nth == Some(nth));
        let is_history = arrival.version.is_none()
            && of_own_parent.is_none()
            && last.is_some_and(|last| last.is_unversioned_duplicate);
        if is_history || is_duplicate(arrival, earlier, policy, is_current, latest_time) {
            let verdict = duplicate(arrival, earlier);
            // The source has said it again, so whatever it said in between is older.
            let said = latest(earlier).filter(|it| it.digest == arrival.digest).map(|record| record.id);
            let seen = if let Verdict::Duplicate { of } = verdict { of.filter(|_| is_current) } else { None };
            said.or(seen).into_iter().for_each(|record| history.repeat(arrival, record, place, latest_time));
            return verdict;
        }
        let said_at = arrival.replay_of.and_then(|id| history.sources.get(&id));
        let is_taken_back = latest(all).is_some_and(|it| {
            it.listing.takes_back()
                && said_at.is_some_and(|at| it.place > *at)
                && !is_newer(arrival.version.as_deref(), it.version.as_deref(), latest_time)
        });
        let is_outdated = || {
            is_outdated(arrival, place, earlier, latest_time)
                || of_own_parent.is_some() && is_newer_elsewhere(arrival, all, latest_time)
        };
        let state = match (&arrival.reject, &arrival.release) {
            _ if is_taken_back || !policy.force && is_outdated() => State::Superseded,
            (Some(_), _) => State::Dead,
            // Whether a withdrawal has anything to send shows only in its turn.
            (None, None) if policy.hold && !arrival.is_withdrawal() => State::Held,
            (None, _) => State::Waiting,
        };
        let resend = policy.resend(earlier);
        let earlier = history.add(arrival, next, state, place, now);
        if place != own_place {
            history.placed.insert(next, (place, None));
        }
        next = RecordId::new(next.pipeline(), next.number() + 1);
        Verdict::New { state, earlier, resend }
    };
    arrivals.iter().enumerate().map(verdict_on).collect()
}

/// What one parent has said of an id, if others have spoken of it too.
fn within_parent(all: &[Earlier], parent: Option<i64>) -> Option<Vec<Earlier>> {
    let parent = parent.filter(|parent| !all.iter().all(|record| record.is_of(*parent)))?;
    // A removal is stored as superseded while another parent lists the id. For its own parent it stands.
    let standing = |record: &Earlier| match record.listing.has_left && record.listing.parent.is_some() {
        true => Earlier { state: State::Discarded, ..record.clone() },
        false => record.clone(),
    };
    Some(all.iter().filter(|record| record.is_of(parent)).map(standing).collect())
}

/// Whether another parent still lists the id, under a newer version.
fn is_newer_elsewhere(arrival: &Arrival, all: &[Earlier], now: Timestamp) -> bool {
    latest(all).is_some_and(|latest| {
        let is_listed = |parent| last_word(all, parent, now).is_some_and(|word| !word.listing.has_left);
        latest.listing.parent.filter(|parent| Some(*parent) != arrival.traits.parent).is_some_and(is_listed)
            && !matches!(latest.state, State::Dead | State::Discarded)
            && is_newer(latest.version.as_deref(), arrival.version.as_deref(), now)
    })
}

fn duplicate(arrival: &Arrival, earlier: &[Earlier]) -> Verdict {
    let is_same = |record: &&Earlier| record.digest == arrival.digest;
    let latest = latest(earlier);
    let record = latest.filter(is_same).or_else(|| earlier.iter().rfind(is_same)).or(latest);
    Verdict::Duplicate { of: record.map(|record| record.id) }
}

/// The last arrival of an id in a payload.
struct LastArrival {
    /// `None` if it is in a later installment.
    nth: Option<usize>,
    /// Then so are those before it, or a payload with an id's old and new content, sent twice, would deliver both again.
    is_unversioned_duplicate: bool,
}

/// Of the ids that the pipeline knew before the payload whose records start at `first`.
fn last_words<'a>(
    arrivals: &'a [Arrival],
    history: &History,
    policy: &IntakePolicy,
    first: RecordId,
) -> HashMap<&'a str, LastArrival> {
    let mut last = HashMap::new();
    for (nth, arrival) in arrivals.iter().enumerate() {
        if let Some(id) = arrival.external_id.as_deref()
            && let Some(earlier) = history.records.get(id)
            && let before @ [_, ..] = &earlier[..earlier.partition_point(|record| record.id < first)]
        {
            let word = arrival.last_word.unwrap_or_else(|| arrival.as_last_word());
            let repeats =
                latest(before).is_some_and(|it| it.digest.short() == word.content && stays(it, before, policy));
            let nth = arrival.last_word.is_none().then_some(nth);
            last.insert(id, LastArrival { nth, is_unversioned_duplicate: !word.has_version && repeats });
        }
    }
    last
}

/// Whether a repeat of the latest record is not to go again.
fn stays(latest: &Earlier, earlier: &[Earlier], policy: &IntakePolicy) -> bool {
    let is_given_up = policy.followed && latest.is_given_up();
    !(policy.repeat || policy.redelivery.map_or(is_given_up, |rule| rule.covers(latest, earlier)))
}

/// An arrival that is `current` is what its source holds now, so only a newer version can make it old news.
fn is_duplicate(arrival: &Arrival, earlier: &[Earlier], policy: &IntakePolicy, current: bool, now: Timestamp) -> bool {
    if let Some(latest) = latest(earlier).filter(|latest| latest.digest == arrival.digest) {
        return stays(latest, earlier, policy);
    }
    let recent = || earlier.iter().rev().take(History::DEPTH);
    let is_same = |record: &Earlier| record.digest == arrival.digest && record.version == arrival.version;
    // An id can be withdrawn and return under one version, any number of times.
    let is_late = || recent().take_while(|it| it.listing.is_withdrawal == arrival.is_withdrawal()).any(is_same);
    let is_passed = || recent().any(|record| is_newer(record.version.as_deref(), arrival.version.as_deref(), now));
    !policy.repeat && arrival.version.is_some() && recent().any(is_same) && (!current && is_late() || is_passed())
}

/// Whether a record of its id is later: by version where that tells, and else by place.
fn is_outdated(arrival: &Arrival, place: Place, earlier: &[Earlier], now: Timestamp) -> bool {
    let version = arrival.version.as_deref();
    let outdates = |record: &Earlier| {
        let is_newer_version = record.state != State::Dead && is_newer(record.version.as_deref(), version, now);
        let came_later = arrival.replay_of.is_some() && record.place > place;
        is_newer_version || (came_later && !is_newer(version, record.version.as_deref(), now))
    };
    let standing = |record: &&Earlier| match record.state {
        State::Discarded => record.listing.takes_back(),
        state => state != State::Superseded,
    };
    earlier.iter().rev().filter(standing).take(History::DEPTH).any(outdates)
}

impl IntakePolicy {
    fn resend(&self, earlier: &[Earlier]) -> Option<Resend> {
        if self.repeat && !self.unasked || self.force {
            return Some(if self.force { Resend::Force } else { Resend::Replay });
        }
        let reset = self.redelivery.filter(|rule| rule.unless_route.is_none())?;
        latest(earlier).filter(|latest| latest.id <= reset.up_to).map(|_| Resend::Reset)
    }
}

impl Redelivery {
    /// Records up to this one go again: all of them, or those delivered under another route.
    pub const fn new(up_to: RecordId, unless_route: Option<i64>) -> Self {
        Self { up_to, unless_route }
    }

    fn covers(self, latest: &Earlier, earlier: &[Earlier]) -> bool {
        let is_delivered = |record: &Earlier| record.state == State::Delivered;
        let goes_again = match self.unless_route {
            Some(route) => is_delivered(latest) && latest.route != Some(route),
            // One that is still waiting may yet be skipped as unchanged.
            None => is_delivered(latest) || (latest.state == State::Waiting && earlier.iter().any(is_delivered)),
        };
        goes_again && latest.id <= self.up_to
    }
}
