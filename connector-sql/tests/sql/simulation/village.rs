//! Households that are edited, deleted and restored, and whose members come, move and go.

use std::sync::{Arc, Mutex, MutexGuard};

use connector_core::transport::{Page, PageRequest, Parcel};
use connector_core::{Failure, Transport, async_trait};
use fastrand::Rng;
use serde_json::{Value, json};

use super::source::FIRST_BAD;

/// The id of the first member. Those of households are lower.
pub(super) const FIRST_MEMBER: usize = 100;
const HOUSEHOLDS: usize = 3;
const PEOPLE: usize = 5;

#[derive(Clone, Copy)]
struct Household {
    value: u32,
    version: u32,
    consents: bool,
    is_deleted: bool,
}

#[derive(Clone, Copy)]
struct Person {
    value: u32,
    home: Option<usize>,
}

pub(super) struct Village {
    households: [Household; HOUSEHOLDS],
    people: [Person; PEOPLE],
    /// Each new value and version is the next of these.
    edits: u32,
}

impl Village {
    pub(super) fn all() -> Vec<usize> {
        (0..HOUSEHOLDS).collect()
    }

    /// Makes one change, and returns the households that it touches.
    pub(super) fn change(&mut self, random: &mut Rng) -> Vec<usize> {
        self.edits += 1;
        let home = random.usize(..HOUSEHOLDS);
        let (household, person) = (&mut self.households[home], &mut self.people[random.usize(..PEOPLE)]);
        let mut touched = vec![home];
        match random.u8(..12) {
            0..=1 => household.value = self.edits,
            2 => household.value = FIRST_BAD * random.u32(1..3) + self.edits,
            3..=4 => household.is_deleted ^= true,
            5 => household.consents ^= true,
            6 => (person.value, touched) = (self.edits, Vec::from_iter(person.home)),
            7..=8 => touched = Vec::from_iter(person.home.take()),
            _ => touched.extend(person.home.replace(home).filter(|before| *before != home)),
        }
        touched.iter().for_each(|&home| self.households[home].version = self.edits);
        random.shuffle(&mut touched);
        touched
    }

    /// Corrects the values that the receiver cannot take, and returns their households.
    pub(super) fn correct(&mut self) -> Vec<usize> {
        self.edits += 1;
        let bad = Vec::from_iter((0..HOUSEHOLDS).filter(|&home| self.households[home].value >= FIRST_BAD));
        for &home in &bad {
            (self.households[home].value, self.households[home].version) = (self.edits, self.edits);
        }
        bad
    }

    pub(super) fn json(&self, home: usize) -> Value {
        let Household { value, version, consents, is_deleted } = self.households[home];
        if is_deleted {
            return json!({ "person": home, "version": version, "deleted": true });
        }
        let members = (FIRST_MEMBER..).zip(&self.people).filter(|(_, person)| person.home == Some(home));
        let members = Value::from_iter(members.map(|(id, person)| json!({ "person": id, "value": person.value })));
        json!({ "person": home, "version": version, "value": value, "consent": consents, "members": members })
    }

    /// Each id, with its value if the receiver should have it.
    pub(super) fn truth(&self) -> Vec<(usize, Option<u32>)> {
        let stands = |home: &usize| self.households[*home].consents && !self.households[*home].is_deleted;
        let households = (0..HOUSEHOLDS).map(|home| (home, stands(&home).then_some(self.households[home].value)));
        let people = self.people.iter().map(|person| person.home.filter(stands).map(|_| person.value));
        households.chain((FIRST_MEMBER..).zip(people)).collect()
    }
}

/// As a transport, it gives all the households that are not deleted.
#[derive(Clone)]
pub(super) struct Shared(Arc<Mutex<Village>>);

impl Shared {
    pub(super) fn new() -> Self {
        let households = [Household { value: 0, version: 0, consents: true, is_deleted: false }; HOUSEHOLDS];
        let people = std::array::from_fn(|nth| Person { value: 0, home: Some(nth % HOUSEHOLDS) });
        Self(Arc::new(Mutex::new(Village { households, people, edits: 0 })))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Village> {
        self.0.lock().unwrap()
    }
}

#[async_trait]
impl Transport for Shared {
    async fn fetch(&self, _: &PageRequest) -> Result<Page, Failure> {
        let rows = Village::all().into_iter().map(|home| self.lock().json(home));
        Ok(Page::of([Parcel::new("village", Value::from_iter(rows.filter(|row| row["deleted"] != true)).to_string())]))
    }
}
