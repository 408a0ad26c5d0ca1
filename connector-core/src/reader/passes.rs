//! Going through a body: once if it is small, and otherwise first to check it, and then to hand on its items.
//!
//! An error is about the body as a whole. It is `TooLarge` past a limit, and else says why the body cannot be read.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::collector::{self, Collector, Item, Pass, Take};
use super::{Reader, Source, Twins};
use crate::model::{Arrival, LastWord, Parents, Stage};
use crate::task::contained;
use crate::{Error, ErrorKind, Result};

/// Items that have been read.
#[derive(Default)]
pub(crate) struct Reading {
    pub(crate) arrivals: Vec<Arrival>,
    pub(crate) parents: Parents,
    pub(crate) weight: usize,
}

impl Reading {
    pub(crate) fn add(&mut self, item: Item) {
        match item {
            Item::Arrival(arrival) => {
                self.weight += arrival.weight();
                self.arrivals.push(arrival);
            }
            Item::Childless(parent) => {
                self.weight += Parents::WEIGHT_OF_ONE;
                self.parents.childless.push(parent);
            }
            Item::Roster(roster) => {
                self.weight += roster.weight();
                self.parents.rosters.push(roster);
            }
        }
    }
}

/// What only the whole of a body shows.
pub(crate) struct Survey {
    pub(crate) items: usize,
    /// See [`Parents::matched`].
    pub(crate) matched: bool,
    twins: Twins,
    hasher: RandomState,
    /// For each id that comes several times, by its hash: which item is its last, and what that says.
    repeated: HashMap<u64, (usize, LastWord)>,
}

impl Reader {
    /// All that the body holds, or `None` if that may weigh more than `most`.
    pub(crate) fn read_within(&self, source: &Source, most: usize) -> Option<Result<Reading>> {
        match self.gather(source, most) {
            Err(error) if error.kind() == ErrorKind::TooLarge && most < usize::MAX => None,
            read => Some(read),
        }
    }

    /// Fails as too large past `most`.
    pub(crate) fn gather(&self, source: &Source, most: usize) -> Result<Reading> {
        let (mut reading, _, matched) = self.with_twins(source, most, |reading: &mut Reading, item| {
            reading.add(item);
            if reading.weight > most { Err(Error::too_large("it is too much to hold")) } else { Ok(()) }
        })?;
        reading.parents.matched = matched;
        Ok(reading)
    }

    /// Checks a body of any size. It holds a few bytes for each record.
    pub(crate) fn survey(&self, source: &Source) -> Result<Survey> {
        let hasher = RandomState::new();
        let note = |(items, ids): &mut (usize, Vec<_>), item| {
            if let Item::Arrival(arrival @ Arrival { external_id: Some(id), .. }) = &item {
                ids.push((hasher.hash_one(id), (*items, arrival.as_last_word())));
            }
            *items += 1;
            Ok(())
        };
        let ((items, mut ids), twins, matched) = self.with_twins(source, usize::MAX, note)?;
        ids.sort_unstable_by_key(|(id, (nth, _))| (*id, *nth));
        let alike = ids.chunk_by(|left, right| left.0 == right.0);
        let repeated = alike.filter_map(|alike| alike[1..].last().copied()).collect();
        Ok(Survey { items, matched, twins, hasher, repeated })
    }

    /// Hands on the items of a body that has been surveyed, until `take` fails.
    pub(crate) fn visit(&self, source: &Source, survey: &Survey, take: Take<'_>) -> Result<()> {
        let mut nth = 0;
        let mut marked = |mut item| {
            if let Item::Arrival(Arrival { external_id: Some(id), last_word, .. }) = &mut item {
                let last = survey.repeated.get(&survey.hasher.hash_one(&*id));
                *last_word = last.filter(|(last, _)| *last > nth).map(|(_, word)| *word);
            }
            nth += 1;
            take(item)
        };
        self.pass(source, Some(&survey.twins), usize::MAX, &mut marked).map(drop)
    }

    /// Shows each arrival of a body of any size, unless that cannot be read as a whole.
    pub(crate) fn glance(&self, source: &Source, mut see: impl FnMut(Arrival)) {
        let mut take = |item| {
            if let Item::Arrival(arrival) = item {
                see(arrival);
            }
            Ok(())
        };
        self.survey(source).and_then(|survey| self.visit(source, &survey, &mut take)).ok();
    }

    /// Folds the items into a `T`. Twins show only at the end, and the body is then read again.
    fn with_twins<T: Default>(
        &self,
        source: &Source,
        room: usize,
        take: impl Fn(&mut T, Item) -> Result<()>,
    ) -> Result<(T, Twins, bool)> {
        // Those of a whole file are among its rows, and members are none.
        let mut known = source.start.twins.clone().filter(|_| self.each.is_none());
        loop {
            let mut found = T::default();
            let Pass { matched, census } =
                self.pass(source, known.as_ref(), room, &mut |item| take(&mut found, item))?;
            match known.take().ok_or_else(|| Twins::among(census)) {
                Err(twins) if !twins.is_empty() => known = Some(twins),
                Ok(twins) | Err(twins) => return Ok((found, twins, matched)),
            }
        }
    }

    /// Without `twins`, it takes their census. A splitter may unpack the body to `room` bytes.
    pub(super) fn pass(&self, source: &Source, twins: Option<&Twins>, room: usize, take: Take<'_>) -> Result<Pass> {
        let Source { body, origin, start } = source;
        let mut items = Collector::new(self, source, twins, room, take);
        let read = || match start.stage {
            _ if start.is_id => items.read_id(body),
            Stage::Body if self.format.is_built_in() && collector::form::split(origin, body, &mut items)? => Ok(()),
            _ => items.read(origin, body),
        };
        let outcome = contained(read)
            .unwrap_or_else(|| Err(Error::invalid("the format's reader failed on this body; save it afresh")));
        items.finish(outcome)
    }
}
