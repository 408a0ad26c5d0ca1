//! The tables that `query` reads and writes, as the migrations leave them. `db::value` says how values are stored.

#![allow(unreachable_pub, reason = "sea-orm's derives need public types")]

pub(crate) mod arrivals;
pub(crate) mod bodies;
pub(crate) mod correlations;
pub(crate) mod documents;
pub(crate) mod entries;
pub(crate) mod hours;
pub(crate) mod ledgers;
pub(crate) mod outbox;
pub(crate) mod payloads;
pub(crate) mod places;
pub(crate) mod records;
pub(crate) mod repeats;
pub(crate) mod tombstones;
