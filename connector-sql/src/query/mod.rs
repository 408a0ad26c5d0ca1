//! Look-ups of records, payloads and counts.

mod counts;
mod payloads;
mod records;
mod selection;

use std::ops::RangeInclusive;

use connector_core::store::Order;

pub(crate) use counts::{counts, due};
pub(crate) use payloads::{RECEIPT, payloads, receipt};
pub(crate) use records::{VERSION, records, tally};
pub(crate) use selection::with_external_ids;

fn direction(order: Order) -> &'static str {
    if order == Order::OldestFirst { "ASC" } else { "DESC" }
}

/// The part of a range of ids that comes after this one.
fn after(ids: RangeInclusive<i64>, last_seen: Option<i64>, order: Order) -> RangeInclusive<i64> {
    let (first, last) = ids.into_inner();
    match (last_seen, order) {
        (None, _) => first..=last,
        (Some(seen), Order::OldestFirst) => first.max(seen.saturating_add(1))..=last,
        (Some(seen), Order::NewestFirst) => first..=last.min(seen.saturating_sub(1)),
    }
}
