//! What follows when a parent no longer lists a member.
//!
//! An id may be in several parents' lists, as when somebody moves or a household is entered twice. It is withdrawn only
//! when the last of them lets it go.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::duplicates::{IntakePolicy, Verdict};
use super::history::{Earlier, History, last_word, latest, latest_of};
use super::version::is_newer;
use crate::model::{Arrival, Doubt, PayloadId, Place, Receipt, RecordId, Roster, State, Timestamp, Traits, Withdrawal};

/// The payload whose rosters are being applied.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    policy: &'a IntakePolicy,
    receipt: &'a Receipt,
    replay_of: Option<PayloadId>,
    now: Timestamp,
}

impl<'a> Occasion<'a> {
    /// These are as for [`classify`](super::classify), with the payload that this one replays.
    pub fn new(policy: &'a IntakePolicy, receipt: &'a Receipt, replay_of: Option<PayloadId>, now: Timestamp) -> Self {
        Self { policy, receipt, replay_of, now }
    }
}

/// The records to store after a payload's own arrivals, which [`classify`](super::classify) has given these verdicts.
///
/// One that has a `replay_of` brings back what another parent says of the id. The store gives it the original, the
/// correction and the traits of that record.
pub fn removals(
    rosters: &[Roster],
    verdicts: &[Verdict],
    history: &mut History,
    occasion: Occasion<'_>,
) -> Vec<(Arrival, Verdict)> {
    let Occasion { policy, receipt, now, .. } = occasion;
    let new = verdicts.iter().filter(|verdict| matches!(verdict, Verdict::New { .. })).count() as u64;
    let first = receipt.first_record.number() + receipt.records + receipt.rejects + new;
    let mut added = Vec::new();
    let last_of_each = BTreeMap::from_iter(rosters.iter().map(|roster| (roster.parent, roster)));
    let mut rosters = Vec::from_iter(last_of_each.into_values());
    rosters.sort_by_key(|roster| roster.row);
    for roster in rosters {
        for (id, mut withdrawal, version) in leavers(roster, history, occasion) {
            let earlier = history.records.get(&id).map_or(&[][..], Vec::as_slice);
            let mut elsewhere = listed_elsewhere(earlier, roster.parent, now);
            if elsewhere.take_if(|other| other.is_given_up()).is_some() {
                withdrawal.doubt.get_or_insert(Doubt::GivenUp);
            }
            let mut removal = Arrival { row: roster.row, version, ..Arrival::withdrawal(id.clone(), withdrawal) };
            (removal.traits.parent, removal.traits.followed) = (Some(roster.parent), roster.followed);
            let state = if elsewhere.is_some() { State::Superseded } else { State::Waiting };
            let latest = latest(earlier).map(|record| record.id);
            let restored = elsewhere.filter(|other| Some(other.id) != latest).map(|other| {
                let traits = Traits { parent: other.listing.parent, ..Traits::default() };
                let (version, digest, replay_of) = (other.version.clone(), other.digest, Some(other.id));
                let named = Arrival { row: roster.row, external_id: Some(id), ..Arrival::default() };
                let state = if policy.hold { State::Held } else { State::Waiting };
                (Arrival { version, digest, replay_of, traits, ..named }, state)
            });
            for (arrival, state) in [(removal, state)].into_iter().chain(restored) {
                let record = RecordId::new(receipt.first_record.pipeline(), first + added.len() as u64);
                let earlier = history.add(&arrival, record, state, Place(receipt.payload_id, roster.row), now);
                added.push((arrival, Verdict::New { state, earlier, resend: None }));
            }
        }
    }
    added
}

/// The members that leave this parent, each with why, and under which version.
fn leavers(roster: &Roster, history: &History, occasion: Occasion<'_>) -> Vec<(String, Withdrawal, Option<String>)> {
    let Occasion { policy, receipt, replay_of, now } = occasion;
    let is_withdrawn = roster.is_withdrawn();
    let known = history.members.get(&roster.parent).into_iter().flatten();
    // A release that noted no parents may have stored those that a withdrawn one names.
    let ids = BTreeSet::from_iter(known.chain(roster.members.iter().filter(|_| is_withdrawn)));
    let word_on = |id| Some((id, last_word(history.records.get(id)?, roster.parent, now)?));
    let words: Vec<(&String, &Earlier)> = ids.into_iter().filter_map(word_on).collect();
    let listed = HashSet::<&String>::from_iter(roster.members.iter().filter(|_| !is_withdrawn));
    let is_new = |record: &Earlier| record.id >= receipt.first_record;

    let is_later = |it: &&Earlier| it.counts() && is_newer(it.version.as_deref(), roster.version.as_deref(), now);
    if let Some(later) = words.iter().map(|(_, word)| *word).find(is_later).filter(|_| !policy.force) {
        // This version came late, so whoever only it lists has left since.
        let is_unknown = |id: &String| history.records[id].iter().all(|it| is_new(it) || !it.is_of(roster.parent));
        let strays = words.iter().filter(|(id, word)| listed.contains(id) && word.version == roster.version);
        let strays = strays.filter(|(id, _)| is_unknown(id));
        return strays
            .map(|(id, _)| ((*id).clone(), roster.withdrawal.cause.clone().into(), later.version.clone()))
            .collect();
    }

    let mut withdrawal = roster.withdrawal.clone();
    if roster.is_by_place && words.iter().any(|(id, word)| listed.contains(id) && is_new(word)) {
        withdrawal.doubt.get_or_insert(Doubt::Shifted);
    }
    let ends_doubt = withdrawal.is_sure() && (is_withdrawn || !roster.is_by_place);
    let leaves = |(id, word): &(&String, &Earlier)| {
        let is_said_since = replay_of.is_some_and(|payload| word.place.0 > payload);
        !listed.contains(id) && !is_said_since && (!word.listing.has_left || word.listing.is_doubtful && ends_doubt)
    };
    let leaver = |(id, word): (&String, &Earlier)| {
        (id.clone(), withdrawal.clone(), roster.version.clone().or_else(|| word.version.clone()))
    };
    words.into_iter().filter(leaves).map(leaver).collect()
}

/// The latest that any other parent says of an id, if one still lists it.
fn listed_elsewhere(earlier: &[Earlier], parent: i64, now: Timestamp) -> Option<&Earlier> {
    let others = BTreeSet::from_iter(earlier.iter().filter_map(|it| it.listing.parent).filter(|it| *it != parent));
    let mut words = Vec::from_iter(others.into_iter().filter_map(|other| last_word(earlier, other, now)));
    words.sort_unstable_by_key(|word| word.id);
    latest_of(words.into_iter().filter(|word| !word.listing.has_left), now)
}
