//! Outgoing HTTP, with the rules that every call obeys.

mod address;
mod call_headers;
mod client;
mod credentials;
mod http_client;
mod request;
mod retry_after;
pub(crate) mod signs;
mod status;
mod wire;

pub(crate) use address::{parse_url, set_parameter};
pub(crate) use call_headers::{IDEMPOTENCY_KEY, call_headers};
pub(crate) use client::{Client, Landed};
pub(crate) use credentials::Credentials;
pub use http_client::{HttpClient, HttpReply, HttpSettings};
pub(crate) use request::request;
pub(crate) use retry_after::retry_after;
pub(crate) use status::{of_reading, receiver_failure, source_failure};
pub(crate) use wire::{Options, Verbatim, Wire};
