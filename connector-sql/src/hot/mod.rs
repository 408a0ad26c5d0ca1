//! Hand-written SQL for what every record passes through: intake, the queue and its lease, moves, events and ledgers.

pub(crate) mod bodies;
pub(crate) mod counts;
pub(crate) mod events;
mod history;
pub(crate) mod id_index;
pub(crate) mod installments;
pub(crate) mod intake;
pub(crate) mod leases;
pub(crate) mod ledger;
pub(crate) mod logs;
mod members;
pub(crate) mod moves;
pub(crate) mod queue;
pub(crate) mod versions;
