//! Receiving, delivering and replaying.

mod duplicates;
mod failures;
mod order;
mod pipelines;
mod push;
mod replay;
mod webhook;
mod workers;
