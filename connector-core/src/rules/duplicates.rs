use std::collections::{HashMap, HashSet};

use super::version::is_newer;
use super::{TombstoneKeys, names_of};
use crate::model::{Arrival, Digest, Place, Receipt, RecordId, Resend, State, Timestamp};

/// What a pipeline's settings say about one payload's arrivals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IntakePolicy {
    /// New records need a release decision.
    pub hold: bool,
    /// No arrival is a duplicate: an operator asked for this replay.
    pub repeat: bool,
    /// Nor is any outdated: they take a new place, after all others.
    pub force: bool,
    /// The source was asked, so this is what it held then, and no old message that came late.
    pub fetched: bool,
    /// It was asked as a routine, and is expected to repeat what it gave before.
    pub reread: bool,
    /// The cursor was reset, and no run has completed since.
    pub redelivery: Option<Redelivery>,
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

/// What [`classify`] needs to know of a stored record.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Earlier {
    /// Its id.
    pub id: RecordId,
    /// Its state.
    pub state: State,
    /// When it was accepted.
    pub received_at: Timestamp,
    /// The last version that it was given, or else its own.
    pub version: Option<String>,
    /// Its digest.
    pub digest: Digest,
    /// The route of its mapping stamp.
    pub route: Option<i64>,
    /// The last place that it was given, or else its own payload and row.
    pub place: Place,
}

/// What a pipeline already holds of the external ids that are arriving.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct History {
    /// For each id, oldest first: its last [`History::DEPTH`] records, and its last that is not superseded.
    pub records: HashMap<String, Vec<Earlier>>,
    /// Those [names](names_of) of the arrivals that have a tombstone.
    pub erased: HashSet<Digest>,
    /// The place of each record that an arrival is a replay of.
    pub sources: HashMap<RecordId, Place>,
    /// The places that [`classify`] has given out, each with a version, for the store to keep.
    pub placed: HashMap<RecordId, (Place, Option<String>)>,
}

impl History {
    /// Bounds the work for an id with very many versions. An exact repeat of an older one is stored as superseded.
    pub const DEPTH: usize = 100;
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
        let mut none = Vec::new();
        let (earlier, last_word) = match &arrival.external_id {
            None => (&mut none, None),
            Some(id) => (
                history.records.entry(id.clone()).or_insert_with(|| Vec::with_capacity(1)),
                last_words.get(id.as_str()),
            ),
        };
        if arrival.said_before {
            return duplicate(arrival, earlier);
        }
        // Our clock may have stepped back since their versions came to pass.
        let latest_time = earlier.iter().map(|record| record.received_at).fold(now, Ord::max);
        let is_current = policy.fetched && last_word.is_some_and(|last| last.nth == Some(nth));
        let is_history = arrival.version.is_none() && last_word.is_some_and(|last| last.is_unversioned_duplicate);
        if is_history || is_duplicate(arrival, earlier, policy, is_current, latest_time) {
            // The source has said it again, so whatever it said in between is older.
            let latest = earlier.iter_mut().rfind(|record| record.state != State::Superseded);
            if let Some(latest) = latest.filter(|it| it.digest == arrival.digest) {
                latest.place = latest.place.max(place);
                if is_newer(arrival.version.as_deref(), latest.version.as_deref(), latest_time) {
                    latest.version.clone_from(&arrival.version);
                }
                history.placed.insert(latest.id, (latest.place, latest.version.clone()));
            }
            return duplicate(arrival, earlier);
        }
        let state = match (&arrival.reject, &arrival.release) {
            _ if !policy.force && is_outdated(arrival, place, earlier, latest_time) => State::Superseded,
            (Some(_), _) => State::Dead,
            (None, None) if policy.hold => State::Held,
            (None, _) => State::Waiting,
        };
        let verdict = Verdict::New { state, earlier: earlier.len(), resend: policy.resend(earlier) };
        let version = arrival.version.clone();
        let digest = arrival.digest;
        earlier.push(Earlier { id: next, state, received_at: now, version, digest, route: None, place });
        keep_recent(earlier);
        if place != own_place {
            history.placed.insert(next, (place, None));
        }
        next = RecordId::new(next.pipeline(), next.number() + 1);
        verdict
    };
    arrivals.iter().enumerate().map(verdict_on).collect()
}

fn duplicate(arrival: &Arrival, earlier: &[Earlier]) -> Verdict {
    let is_same = |record: &&Earlier| record.digest == arrival.digest;
    let latest = latest(earlier);
    let record = latest.filter(is_same).or_else(|| earlier.iter().rfind(is_same)).or(latest);
    Verdict::Duplicate { of: record.map(|record| record.id) }
}

/// Keeps what a store would have read, so that a payload with very many versions of one id costs no more for each.
fn keep_recent(earlier: &mut Vec<Earlier>) {
    if earlier.len() > 2 * History::DEPTH {
        let standing = latest(earlier).map(|record| record.id);
        let oldest = earlier[earlier.len() - History::DEPTH].id;
        earlier.retain(|record| record.id >= oldest || Some(record.id) == standing);
    }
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

fn latest(earlier: &[Earlier]) -> Option<&Earlier> {
    earlier.iter().rfind(|record| record.state != State::Superseded)
}

/// Whether a repeat of the latest record is not to go again.
fn stays(latest: &Earlier, earlier: &[Earlier], policy: &IntakePolicy) -> bool {
    !(policy.repeat || policy.redelivery.is_some_and(|rule| rule.covers(latest, earlier)))
}

/// An arrival that is `current` is what its source holds now, so only a newer version can make it old news.
fn is_duplicate(arrival: &Arrival, earlier: &[Earlier], policy: &IntakePolicy, current: bool, now: Timestamp) -> bool {
    if let Some(latest) = latest(earlier).filter(|latest| latest.digest == arrival.digest) {
        return stays(latest, earlier, policy);
    }
    let recent = || earlier.iter().rev().take(History::DEPTH);
    let is_known = recent().any(|record| record.digest == arrival.digest && record.version == arrival.version);
    let is_passed = || recent().any(|record| is_newer(record.version.as_deref(), arrival.version.as_deref(), now));
    !policy.repeat && arrival.version.is_some() && is_known && (!current || is_passed())
}

/// Whether a record of its id is later: by version where that tells, and else by place.
fn is_outdated(arrival: &Arrival, place: Place, earlier: &[Earlier], now: Timestamp) -> bool {
    let version = arrival.version.as_deref();
    let outdates = |record: &Earlier| {
        let is_newer_version = record.state != State::Dead && is_newer(record.version.as_deref(), version, now);
        let came_later = arrival.replay_of.is_some() && record.place > place;
        is_newer_version || (came_later && !is_newer(version, record.version.as_deref(), now))
    };
    let standing = |record: &&Earlier| !matches!(record.state, State::Discarded | State::Superseded);
    earlier.iter().rev().filter(standing).take(History::DEPTH).any(outdates)
}

impl IntakePolicy {
    fn resend(&self, earlier: &[Earlier]) -> Option<Resend> {
        if self.repeat || self.force {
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
