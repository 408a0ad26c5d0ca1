//! Receiving, delivering and replaying.

mod acts;
mod clock;
mod duplicates;
mod failures;
mod large;
mod order;
mod outages;
mod pipelines;
mod push;
mod replay;
mod webhook;
mod workers;
