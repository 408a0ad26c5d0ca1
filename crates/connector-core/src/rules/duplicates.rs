use std::collections::{HashMap, HashSet};

use super::is_newer;
use crate::model::{Arrival, Digest, RecordId, State, Timestamp};

/// What a pipeline's settings say about one payload's arrivals.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IntakePolicy {
    /// New records need a release decision.
    pub hold: bool,
    /// Every arrival is new: an operator asked for this replay.
    pub force: bool,
    /// The cursor was reset, and no run has completed since.
    pub redelivery: Option<Redelivery>,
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
    /// Its version.
    pub version: Option<String>,
    /// Its digest.
    pub digest: Digest,
    /// The route of its mapping stamp.
    pub route: Option<i64>,
}

/// What a pipeline already holds of the external ids that are arriving.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct History {
    /// For each id, oldest first: its last [`History::DEPTH`] records, and its last that is not superseded.
    pub records: HashMap<String, Vec<Earlier>>,
    /// The ids that have a tombstone.
    pub erased: HashSet<String>,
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
        /// An earlier record has its external id.
        follows: bool,
    },
    /// It is counted, and not stored.
    Duplicate,
    /// It is counted as a duplicate, and the payload's body is not kept.
    Erased,
}

/// Decides each arrival of one payload. New records are numbered from `next`.
///
/// They are added to `history`, so that it serves the next payload of the same commit too.
pub fn classify(
    arrivals: &[Arrival],
    history: &mut History,
    policy: &IntakePolicy,
    mut next: RecordId,
    now: Timestamp,
) -> Vec<Verdict> {
    let repeats = repeated_ids(arrivals, history, policy);
    let verdict_on = |arrival: &Arrival| {
        let fresh = match (&arrival.reject, &arrival.release) {
            (Some(_), _) => State::Dead,
            (None, None) if policy.hold => State::Held,
            (None, _) => State::Waiting,
        };
        let id = next;
        let verdict = match &arrival.external_id {
            None => Verdict::New { state: fresh, follows: false },
            Some(external_id) if history.erased.contains(external_id) => Verdict::Erased,
            Some(external_id) if arrival.version.is_none() && repeats.contains(external_id.as_str()) => {
                Verdict::Duplicate
            }
            Some(external_id) => {
                let earlier = history.records.entry(external_id.clone()).or_default();
                let verdict = judge(arrival, earlier, fresh, policy, now);
                if let Verdict::New { state, .. } = verdict {
                    let (version, digest) = (arrival.version.clone(), arrival.digest);
                    earlier.push(Earlier { id, state, version, digest, route: None });
                }
                verdict
            }
        };
        if matches!(verdict, Verdict::New { .. }) {
            next = RecordId::new(id.pipeline(), id.number() + 1);
        }
        verdict
    };
    arrivals.iter().map(verdict_on).collect()
}

/// The ids whose last unversioned arrival is a duplicate. Otherwise a payload that holds an id's old and new content,
/// sent twice, would deliver both again.
fn repeated_ids<'a>(arrivals: &'a [Arrival], history: &History, policy: &IntakePolicy) -> HashSet<&'a str> {
    let mut last = HashMap::new();
    for arrival in arrivals.iter().filter(|arrival| arrival.version.is_none()) {
        if let Some(id) = arrival.external_id.as_deref()
            && let Some(earlier) = history.records.get(id)
        {
            last.insert(id, is_duplicate(arrival, earlier, policy));
        }
    }
    last.into_iter().filter_map(|(id, duplicate)| duplicate.then_some(id)).collect()
}

fn judge(arrival: &Arrival, earlier: &[Earlier], fresh: State, policy: &IntakePolicy, now: Timestamp) -> Verdict {
    if is_duplicate(arrival, earlier, policy) {
        return Verdict::Duplicate;
    }
    let standing = |record: &&Earlier| !matches!(record.state, State::Dead | State::Discarded | State::Superseded);
    let outdates = |record: &Earlier| is_newer(record.version.as_deref(), arrival.version.as_deref(), now);
    let stale = !policy.force && earlier.iter().rev().filter(standing).take(History::DEPTH).any(outdates);
    Verdict::New { state: if stale { State::Superseded } else { fresh }, follows: !earlier.is_empty() }
}

fn is_duplicate(arrival: &Arrival, earlier: &[Earlier], policy: &IntakePolicy) -> bool {
    if policy.force {
        return false;
    }
    match earlier.iter().rfind(|record| record.state != State::Superseded) {
        Some(latest) if latest.digest == arrival.digest => !policy.redelivery.is_some_and(|rule| rule.covers(latest)),
        _ => {
            let same = |record: &Earlier| record.digest == arrival.digest && record.version == arrival.version;
            arrival.version.is_some() && earlier.iter().rev().take(History::DEPTH).any(same)
        }
    }
}

impl Redelivery {
    /// Records up to this one go again: all of them, or those delivered under another route.
    pub const fn new(up_to: RecordId, unless_route: Option<i64>) -> Self {
        Self { up_to, unless_route }
    }

    fn covers(self, latest: &Earlier) -> bool {
        let rerouted = self.unless_route.is_none_or(|route| latest.route != Some(route));
        latest.state == State::Delivered && latest.id <= self.up_to && rerouted
    }
}
