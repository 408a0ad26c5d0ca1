//! Rows of one table, or members of one parent, that have one id and different content.
//!
//! They are two people or a typing slip. Sent as edits of one record, all but the last would be lost.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use bytes::Bytes;

use crate::model::{Arrival, Origin, Stage};
use crate::reader::{Collector, Reader, Source, Start, reject};

/// The ids that a table has with different content.
#[derive(Debug, Clone, Default)]
pub struct Twins(Arc<HashMap<u64, [Occurrence; 2]>>);

/// It is small, since there is one for each row of a file of any size.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Occurrence {
    id: u64,
    content: u32,
    place: u32,
}

impl Twins {
    pub(crate) fn among(mut all: Vec<Occurrence>) -> Self {
        all.sort_unstable_by_key(|it| (it.id, it.place));
        let pairs = all.chunk_by(|left, right| left.id == right.id).filter_map(|alike| {
            Some((alike[0].id, [alike[0], *alike.iter().find(|other| other.content != alike[0].content)?]))
        });
        Self(Arc::new(pairs.collect()))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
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
        let source = Source { body: part.clone(), origin: origin.clone(), start: Start::default() };
        if reader.each.is_none()
            && let Ok(pass) = reader.pass(&source, None, usize::MAX, &mut |_| Ok(()))
        {
            self.0.extend(pass.census);
        }
    }

    pub(crate) fn twins(self) -> Twins {
        Twins::among(self.0)
    }
}

impl Collector<'_> {
    /// The record, or a reject in its place if it is a row that has a twin.
    pub(super) fn unless_twin_row(&mut self, record: Arrival) -> Arrival {
        let rival = record.traits.is_row().then(|| self.rival(&record, 0, self.present_row()));
        let Some(rival) = rival.flatten() else { return record };
        let reject = reject(record.original.clone(), Stage::Item, reason(&format!("row {rival}")));
        self.disputed(Arrival { traits: record.traits.clone(), ..reject }, record)
    }

    /// Likewise for the member at this place. `alone` gives its parent with only that member.
    pub(super) fn unless_twin_member(&mut self, member: Arrival, place: u32, alone: impl Fn() -> Bytes) -> Arrival {
        let Some(rival) = self.rival(&member, self.counted, place) else { return member };
        self.disputed(self.rejected(alone(), Stage::Item, reason(&format!("member {rival} of its parent"))), member)
    }

    /// The place of its twin in this file and under this parent, once twins are known.
    fn rival(&mut self, record: &Arrival, parent: u32, place: u32) -> Option<u32> {
        let id = record.external_id.as_ref().filter(|_| self.reader.identity.may_have_twins())?;
        let id = BuildHasherDefault::<DefaultHasher>::default().hash_one((self.files, parent, id));
        let own = Occurrence { id, content: record.digest.short() as u32, place };
        self.census.extend(self.twins.is_none().then_some(own));
        self.twins?.rival(own)
    }

    fn disputed(&self, mut reject: Arrival, record: Arrival) -> Arrival {
        reject.traits.disputed_under = Some(self.reader.identity_fingerprint);
        Arrival { disputed_id: record.external_id, ..reject }
    }
}

fn reason(rival: &str) -> String {
    format!(
        "{rival} has the same id and other content; correct an id, or replay the right one by itself. \
         If they are edits of one record, set `version_path`"
    )
}
