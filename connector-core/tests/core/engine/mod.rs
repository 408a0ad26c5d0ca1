//! Receiving, delivering and replaying.

mod acts;
mod alerts;
mod clock;
mod duplicates;
mod failures;
mod health;
mod large;
mod order;
mod outages;
mod pipelines;
mod push;
mod replay;
mod uploads;
mod webhook;
mod workers;
