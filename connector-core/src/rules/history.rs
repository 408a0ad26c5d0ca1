//! What a pipeline holds of the ids that are arriving.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::version::is_newer;
use crate::model::{Arrival, Digest, Listing, Place, RecordId, State, Timestamp};

/// What [`classify`](super::classify) needs to know of a stored record.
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
    /// What its traits say.
    pub listing: Listing,
}

/// What a pipeline already holds of the external ids that are arriving.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct History {
    /// For each id of an arrival, a roster or `members`, oldest first: its last [`History::DEPTH`] records, and its
    /// last that is not superseded.
    pub records: HashMap<String, Vec<Earlier>>,
    /// Those [names](super::names_of) of the arrivals that have a tombstone.
    pub erased: HashSet<Digest>,
    /// The place of each record that an arrival is a replay of.
    pub sources: HashMap<RecordId, Place>,
    /// The places that [`classify`](super::classify) has given out, each with a version, for the store to keep.
    pub placed: HashMap<RecordId, (Place, Option<String>)>,
    /// For each parent of an arrival or a roster, the external ids of the records that have ever `joined` it.
    pub members: HashMap<i64, BTreeSet<String>>,
    /// Those that join one now, each after its parent, for the store to keep.
    pub joined: Vec<(i64, RecordId)>,
    /// The records that the store is to mark as [`withdrawn_since`](crate::model::Record::withdrawn_since).
    pub withdrawn: HashSet<RecordId>,
}

impl History {
    /// Bounds the work for an id with very many versions. An exact repeat of an older one is stored as superseded.
    pub const DEPTH: usize = 100;

    /// Takes in a new record, and returns how many of its id came before it.
    pub(super) fn add(&mut self, arrival: &Arrival, id: RecordId, state: State, place: Place, now: Timestamp) -> usize {
        let Some(external_id) = &arrival.external_id else { return 0 };
        let earlier = self.records.entry(external_id.clone()).or_insert_with(|| Vec::with_capacity(1));
        let count = earlier.len();
        let (version, listing) = (arrival.version.clone(), Listing::from(&arrival.traits));
        if listing.takes_back() && state == State::Waiting {
            self.withdrawn.extend(earlier.iter().filter(|record| !record.state.is_settled()).map(|record| record.id));
        }
        let digest = arrival.digest;
        earlier.push(Earlier { id, state, received_at: now, version, digest, route: None, place, listing });
        keep_recent(earlier);
        self.join(arrival, id);
        count
    }

    /// Takes in that the source has said a record again.
    pub(super) fn repeat(&mut self, arrival: &Arrival, id: RecordId, place: Place, now: Timestamp) {
        let earlier = arrival.external_id.as_ref().and_then(|external_id| self.records.get_mut(external_id));
        let Some(record) = earlier.into_iter().flatten().rfind(|record| record.id == id) else { return };
        record.place = record.place.max(place);
        if record.digest == arrival.digest && is_newer(arrival.version.as_deref(), record.version.as_deref(), now) {
            record.version.clone_from(&arrival.version);
        }
        self.placed.insert(id, (record.place, record.version.clone()));
        self.join(arrival, id);
    }

    fn join(&mut self, arrival: &Arrival, id: RecordId) {
        if let (Some(parent), Some(external_id), None) = (arrival.traits.parent, &arrival.external_id, &arrival.reject)
            && self.members.entry(parent).or_default().insert(external_id.clone())
        {
            self.joined.push((parent, id));
        }
    }
}

/// Keeps what a store would have read, so that a payload with very many versions of one id costs no more for each.
fn keep_recent(earlier: &mut Vec<Earlier>) {
    if earlier.len() > 2 * History::DEPTH {
        let standing = latest(earlier).map(|record| record.id);
        let oldest = earlier[earlier.len() - History::DEPTH].id;
        earlier.retain(|record| record.id >= oldest || Some(record.id) == standing);
    }
}

pub(super) fn latest(earlier: &[Earlier]) -> Option<&Earlier> {
    earlier.iter().rfind(|record| record.state != State::Superseded)
}

/// Of an id's records, the one that tells whether this parent lists it.
pub(super) fn last_word(earlier: &[Earlier], parent: i64, now: Timestamp) -> Option<&Earlier> {
    latest_of(earlier.iter().filter(|record| record.is_of(parent)), now)
}

/// By version where that tells, and else by arrival.
pub(super) fn latest_of<'e>(records: impl Iterator<Item = &'e Earlier>, now: Timestamp) -> Option<&'e Earlier> {
    let stays = |best: &Earlier, next: &Earlier| {
        (best.counts() || next.state == State::Superseded)
            && is_newer(best.version.as_deref(), next.version.as_deref(), now)
    };
    records.reduce(|best, next| if stays(best, next) { best } else { next })
}

impl Earlier {
    /// A record that names no parent speaks for all.
    pub(super) fn is_of(&self, parent: i64) -> bool {
        self.listing.parent.is_none_or(|own| own == parent)
    }

    /// Whether an operator has discarded it.
    pub(super) fn is_given_up(&self) -> bool {
        self.state == State::Discarded && !self.listing.is_withdrawal
    }

    /// Whether its version can be trusted to order others.
    pub(super) fn counts(&self) -> bool {
        self.listing.is_withdrawal || !matches!(self.state, State::Dead | State::Discarded)
    }
}
