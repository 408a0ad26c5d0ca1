//! A source's table of people, which a test changes as it goes.

use std::sync::{Arc, Mutex};

use connector_core::model::Timestamp;
use serde_json::{Value, json};

use super::rig::{Asked, Peer, Rig, by_time, number, ok, param};

#[derive(Clone, Default)]
pub(super) struct Listing(Arc<Mutex<Vec<Value>>>);

/// A time on the day before the rig's clock starts.
pub(super) fn yesterday(time: &str) -> String {
    format!("2027-01-14T{time}Z")
}

pub(super) fn instant(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

impl Listing {
    /// People with these ids and times of yesterday.
    pub(super) fn of(people: &[(&str, &str)]) -> Self {
        let listing = Self::default();
        people.iter().for_each(|(id, time)| listing.put(id, time));
        listing
    }

    /// A, B, C and so on, an hour apart from 01:00.
    pub(super) fn hourly(count: u8) -> Self {
        let listing = Self::default();
        (0..count).for_each(|nth| listing.put(&char::from(b'A' + nth).to_string(), &format!("{:02}:00:00", nth + 1)));
        listing
    }

    pub(super) fn put(&self, id: &str, time: &str) {
        self.remove(id);
        self.0.lock().unwrap().push(json!({ "id": id, "at": yesterday(time) }));
    }

    pub(super) fn remove(&self, id: &str) {
        self.0.lock().unwrap().retain(|row| row["id"] != id);
    }

    /// The rows from `since` on, oldest first.
    pub(super) fn matching(&self, asked: &Asked) -> Vec<Value> {
        let since = param(asked, "since").map(|since| instant(&since.into()));
        let mut rows = self.0.lock().unwrap().clone();
        rows.retain(|row| Some(instant(&row["at"])) >= since);
        rows.sort_by_key(|row| instant(&row["at"]));
        rows
    }

    /// Those of the rows that `limit` and `page` or `offset` ask for.
    pub(super) fn cut(rows: &[Value], asked: &Asked) -> Value {
        let limit = number(asked, "limit").unwrap_or(usize::MAX);
        let skip = number(asked, "page").map(|page| (page - 1) * limit).or(number(asked, "offset"));
        rows.iter().skip(skip.unwrap_or(0)).take(limit).cloned().collect()
    }

    pub(super) fn page(&self, asked: &Asked) -> Value {
        Self::cut(&self.matching(asked), asked)
    }

    pub(super) async fn serve(&self, rig: &Rig) -> Peer {
        let listing = self.clone();
        rig.source(move |asked, _| ok(listing.page(asked))).await
    }

    /// Serves it, and saves a pipeline that reads it by time, with one page.
    pub(super) async fn follow(&self, rig: &Rig) -> Peer {
        let source = self.serve(rig).await;
        rig.read(&source, json!({ "cursor": by_time(json!({})) })).await;
        source
    }
}

pub(super) fn by_offset(size: u32) -> Value {
    json!({ "kind": "offset", "param": "offset", "size_param": "limit", "size": size })
}

pub(super) fn by_page(size: u32) -> Value {
    json!({ "kind": "page", "param": "page", "size_param": "limit", "size": size, "first": 1 })
}
