//! Everything off the hot path, written with the entities and sea-orm's query builder.

mod builder;
pub(crate) mod documents;
pub(crate) mod erase;
pub(crate) mod hours;
pub(crate) mod logs;
pub(crate) mod outbox;
pub(crate) mod payloads;
pub(crate) mod records;
pub(crate) mod rekey;
mod selection;
pub(crate) mod sweep;
