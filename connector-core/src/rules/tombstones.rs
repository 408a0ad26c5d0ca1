//! How an erased person is recognised later, without keeping anything that a guess could be tested against.

use crate::model::{Arrival, Digest, Origin};
use crate::person::{Details, Person, parts_of};
use crate::sha256::MacKey;

/// The keys of tombstones, as far as one process has them. `Debug` shows neither.
///
/// A tombstone is a keyed digest of a name: of an id, of a part of a composite id, or of some content.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct TombstoneKeys {
    /// In the database as it is, for the pipelines that a program with no master key feeds.
    pub(crate) open: Digest,
    /// Sealed with the master key.
    pub(crate) secret: Option<Digest>,
}

impl TombstoneKeys {
    /// Whether this process has the secret key.
    pub fn has_secret(&self) -> bool {
        self.secret.is_some()
    }

    /// The tombstone of a name: under the secret key if that is asked for and at hand, and else under the open one.
    pub fn tombstone(&self, name: Digest, secret: bool) -> Digest {
        let key = self.secret.filter(|_| secret).unwrap_or(self.open);
        Digest(MacKey::new(&key.0).sign(&[&name.0]))
    }

    /// What stands in the books in place of the id that has this digest.
    pub fn alias(&self, id: Digest) -> String {
        format!("{ALIAS}{}", self.tombstone(id, true))
    }
}

debug_only!(TombstoneKeys {});

const ALIAS: &str = "erased:";

pub(crate) fn is_alias(id: &str) -> bool {
    id.strip_prefix(ALIAS).is_some_and(|digest| digest.len() == 64)
}

/// The name of this value at this place in a composite id. No id has it, since ids are UTF-8.
pub(crate) fn name_of_part(place: usize, part: &str) -> Digest {
    Digest::of([&[0xff], &(place as u64).to_be_bytes()[..], part.as_bytes()].concat())
}

/// The name of whatever is read from the parent that has this key.
pub(crate) fn name_of_parent(key: i64) -> Digest {
    Digest::of([&[0xfd], &key.to_be_bytes()[..]].concat())
}

/// The names under any of which this arrival may have been erased.
pub fn names_of(arrival: &Arrival) -> impl Iterator<Item = Digest> {
    let id = arrival.disputed_id.as_ref().or(arrival.external_id.as_ref()).map(String::as_str);
    let parts = id.filter(|id| id.contains('|')).map(parts_of).unwrap_or_default();
    let parts = parts.into_iter().enumerate().map(|(place, part)| name_of_part(place, &part));
    let parent = arrival.traits.parent.map(name_of_parent);
    [arrival.digest].into_iter().chain(id.map(Digest::of)).chain(parts).chain(parent)
}

/// Takes an erased arrival out of the provenance of the payload that brought it again.
pub fn forget(origin: &mut Origin, erased: &Arrival) {
    let mut details = Details::default();
    let mut is_named = false;
    details.add(&erased.original);
    for part in erased.disputed_id.iter().chain(&erased.external_id).flat_map(|id| parts_of(id)) {
        is_named |= Person::new(&part, [""; 0]).may_be_in(&origin.endpoint);
        details.add_id(&part);
    }
    if is_named || origin.file_name.as_ref().is_some_and(|name| details.are_in(name)) {
        origin.forget_name();
    }
}
