//! Proof that a pushed request comes from the partner.

#[cfg(feature = "signing")]
mod compact;
mod inflate;
#[cfg(feature = "signing")]
mod public_key;

use async_trait::async_trait;
use http::request::Parts;

pub(crate) use inflate::inflate;
#[cfg(feature = "signing")]
pub use public_key::PublicKey;

use crate::model::Timestamp;
use crate::plugin::Plugins;

/// Decides whether a pushed request comes from the partner, before anything is stored.
#[async_trait]
pub trait Verifier: Send + Sync + 'static {
    /// Checks the request over its raw bytes.
    async fn verify(&self, request: &Pushed<'_>) -> Result<Verified, Refusal>;
}

/// A request as it reached the webhook.
#[non_exhaustive]
pub struct Pushed<'a> {
    /// Its address and headers.
    pub head: &'a Parts,
    /// Its body, before any inflating or decoding.
    pub body: &'a [u8],
    /// The present moment.
    pub now: Timestamp,
}

impl<'a> Pushed<'a> {
    /// A request that arrived at `now`.
    pub fn new(head: &'a Parts, body: &'a [u8], now: Timestamp) -> Self {
        Self { head, body, now }
    }
}

/// What verification established.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verified {
    /// The signature, which is kept with the payload. Never a shared token or a password.
    pub proof: Option<String>,
    /// A message id that the signature covers. It serves as the idempotency key.
    pub message_id: Option<String>,
}

/// Why a request was not accepted. The reason quotes nothing from the request, and no secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// It is not the partner's.
    #[error("{0}")]
    Unverified(String),
    /// We cannot tell at present, so the partner should try again.
    #[error("{0}")]
    Unavailable(String),
}

fn unverified(reason: impl Into<String>) -> Refusal {
    Refusal::Unverified(reason.into())
}

pub(crate) fn register(_plugins: &mut Plugins) {}
