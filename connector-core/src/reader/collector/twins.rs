//! Rows of one table, or members of one parent, that have one id and different content.
//!
//! They are two people or a typing slip. Sent as edits of one record, all but the last would be lost.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use bytes::Bytes;

use crate::Result;
use crate::model::{Arrival, Origin, Stage};
use crate::reader::{Collector, Reader, Start, reject};

/// The ids that a table has with different content.
#[derive(Debug, Clone, Default)]
pub struct Twins(Arc<HashMap<u64, [Occurrence; 2]>>);

/// It is small, since there is one for each row of a file of any size.
#[derive(Debug, Clone, Copy)]
struct Occurrence {
    id: u64,
    content: u32,
    place: u32,
}

impl Occurrence {
    fn of(arrival: &Arrival, place: u32) -> Option<Self> {
        let mut id = DefaultHasher::new();
        id.write(arrival.external_id.as_ref().filter(|_| arrival.reject.is_none())?.as_bytes());
        Some(Self { id: id.finish(), content: arrival.digest.short() as u32, place })
    }

    fn of_row(arrival: &Arrival) -> Option<Self> {
        arrival.traits.is_row().then(|| Self::of(arrival, arrival.row))?
    }
}

impl Twins {
    fn among(mut all: Vec<Occurrence>) -> Self {
        all.sort_unstable_by_key(|it| (it.id, it.place));
        let pairs = all.chunk_by(|left, right| left.id == right.id).filter_map(|alike| {
            Some((alike[0].id, [alike[0], *alike.iter().find(|other| other.content != alike[0].content)?]))
        });
        Self(Arc::new(pairs.collect()))
    }

    /// The place of another with this id and other content.
    fn rival(&self, own: Occurrence) -> Option<u32> {
        self.0.get(&own.id)?.iter().find(|other| other.content != own.content).map(|other| other.place)
    }
}

/// The rows of a table that comes in parts.
#[derive(Default)]
pub(crate) struct Census(Vec<Occurrence>);

impl Census {
    pub(crate) fn add(&mut self, reader: &Reader, part: &Bytes, origin: &Origin) {
        let start = Start { twins: Some(Twins::default()), ..Start::default() };
        self.0.extend(reader.read(part, origin, start).arrivals.iter().filter_map(Occurrence::of_row));
    }

    pub(crate) fn twins(self) -> Twins {
        Twins::among(self.0)
    }
}

impl Collector<'_> {
    /// Rejects the twins among the rows from `first` on.
    pub(super) fn dispute_rows(&mut self, first: usize) -> Result<()> {
        if !self.reader.identity.may_have_twins() {
            return Ok(());
        }
        let rows = (first..).zip(&self.arrivals[first..]).filter_map(|(nth, it)| Some((nth, Occurrence::of_row(it)?)));
        let rows = Vec::from_iter(rows);
        let twins = self.twins.clone().unwrap_or_else(|| Twins::among(rows.iter().map(|(_, row)| *row).collect()));
        for (nth, rival) in rows.into_iter().filter_map(|(nth, row)| Some((nth, twins.rival(row)?))) {
            let Arrival { original, traits, .. } = self.arrivals[nth].clone();
            self.dispute(nth, Arrival { traits, ..reject(original, Stage::Item, reason(&format!("row {rival}"))) })?;
        }
        Ok(())
    }

    /// Likewise for the members of one parent. `alone` gives the parent with only its nth member.
    pub(super) fn dispute_members(&mut self, first: usize, alone: impl Fn(usize) -> Bytes) -> Result<()> {
        if !self.reader.identity.may_have_twins() {
            return Ok(());
        }
        let members =
            Vec::from_iter(self.arrivals[first..].iter().zip(1..).filter_map(|(it, nth)| Occurrence::of(it, nth)));
        let twins = Twins::among(members.clone());
        for (nth, rival) in members.into_iter().filter_map(|it| Some((it.place as usize - 1, twins.rival(it)?))) {
            let reason = reason(&format!("member {rival} of its parent"));
            self.dispute(first + nth, self.rejected(alone(nth), Stage::Item, reason))?;
        }
        Ok(())
    }

    fn dispute(&mut self, nth: usize, mut reject: Arrival) -> Result<()> {
        reject.traits.disputed_under = Some(self.reader.identity_fingerprint);
        reject.disputed_id = self.arrivals[nth].external_id.clone();
        self.replace(nth, reject)
    }
}

fn reason(rival: &str) -> String {
    format!(
        "{rival} has the same id and other content; correct an id, or replay the right one by itself. \
         If they are edits of one record, set `version_path`"
    )
}
