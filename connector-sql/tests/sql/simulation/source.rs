//! A source that edits, undoes and repeats, and remembers all that it has held.

use std::sync::{Arc, Mutex};

use connector_core::transport::{Page, PageRequest, Parcel};
use connector_core::{Failure, Transport, async_trait};
use fastrand::Rng;
use serde_json::{Value, json};

/// A value from here on is one that the receiver cannot take.
pub(super) const FIRST_BAD: u32 = 1000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// It pushes each edit, in order, with no version.
    Plain,
    /// It pushes each edit with a version, some late and some again.
    Versioned,
    /// It is fetched, and most edits leave its version as it was.
    Fetched,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Row {
    pub(super) person: usize,
    /// The one field that is mapped.
    pub(super) value: u32,
    note: u32,
    version: u32,
    /// Its id is under the wrong key, so it becomes a reject.
    garbled: bool,
}

impl Row {
    pub(super) fn json(self) -> Value {
        let key = if self.garbled { "PERSON" } else { "person" };
        json!({ key: self.person, "value": self.value, "note": self.note, "version": self.version })
    }
}

/// Its clones share one table.
#[derive(Clone, Default)]
pub(super) struct Source(Arc<Mutex<Vec<Vec<Row>>>>);

impl Source {
    /// Each person's rows, oldest first.
    pub(super) fn history(&self) -> Vec<Vec<Row>> {
        self.0.lock().unwrap().clone()
    }

    pub(super) fn rows(&self) -> Vec<Row> {
        self.history().iter().filter_map(|rows| rows.last().copied()).collect()
    }

    /// A new person, with a good value.
    pub(super) fn add(&self) -> Row {
        let mut people = self.0.lock().unwrap();
        let row = Row { person: people.len(), ..Row::default() };
        people.push(vec![row]);
        row
    }

    pub(super) fn edit(&self, person: usize, style: Style, random: &mut Rng) -> Row {
        let rows = &mut self.0.lock().unwrap()[person];
        let (now, unseen) = (rows[rows.len() - 1], rows.len() as u32);
        let mut row = match random.u8(..12) {
            0..=2 => rows[rows.len().saturating_sub(2)],
            3..=4 => Row { note: unseen, garbled: false, ..now },
            5..=6 => Row { value: unseen, garbled: true, ..now },
            7 => Row { value: FIRST_BAD * random.u32(1..8) + unseen, garbled: false, ..now },
            _ => Row { value: unseen, garbled: false, ..now },
        };
        let moves_on = style == Style::Versioned || (style == Style::Fetched && random.u8(..4) == 0);
        row.version = now.version + u32::from(moves_on);
        rows.push(row);
        row
    }
}

#[async_trait]
impl Transport for Source {
    async fn fetch(&self, _: &PageRequest) -> Result<Page, Failure> {
        Ok(Page::of([Parcel::new("table", Value::from_iter(self.rows().into_iter().map(Row::json)).to_string())]))
    }
}
