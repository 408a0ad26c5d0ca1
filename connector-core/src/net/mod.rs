//! Outgoing HTTP, with the rules that every call obeys.

mod address;
mod client;
mod credentials;
mod retry_after;
pub(crate) mod signs;
mod wire;

pub(crate) use address::parse_url;
pub(crate) use client::{Client, Landed};
pub(crate) use credentials::Credentials;
pub(crate) use retry_after::retry_after;
pub(crate) use wire::{Options, Verbatim, Wire};
