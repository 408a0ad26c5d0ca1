//! Proof that a pushed request comes from the partner.

use async_trait::async_trait;
use http::request::Parts;

use crate::model::Timestamp;

/// Decides whether a pushed request comes from the partner, before anything is stored.
///
/// Calls overlap, and anybody on the network can cause one, so keep the work small and compare secrets in constant time.
///
/// # Cancel safety
///
/// A call is dropped when the sender hangs up, and its request may then come again. So use nothing up, such as a nonce.
///
/// ```
/// use connector_core::async_trait;
/// use connector_core::verifier::{Pushed, Refusal, Verified, Verifier};
///
/// /// Trusts the name that the proxy in front of us took from the client's certificate.
/// struct ClientCertificate(String);
///
/// #[async_trait]
/// impl Verifier for ClientCertificate {
///     async fn verify(&self, request: &Pushed<'_>) -> Result<Verified, Refusal> {
///         match request.head.headers.get("x-client-subject") {
///             Some(subject) if *subject == self.0 => Ok(Verified::default()),
///             _ => Err(Refusal::Unverified("the client certificate is not the partner's".into())),
///         }
///     }
/// }
/// ```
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
    /// Likewise, and trying again is of no use until this much time has passed.
    #[error("{0}")]
    Later(String, std::time::Duration),
}

pub(crate) fn unverified(reason: impl Into<String>) -> Refusal {
    Refusal::Unverified(reason.into())
}
