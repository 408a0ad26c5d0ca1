//! Credentials on outgoing requests, for sources and receivers alike.

use async_trait::async_trait;
use http::request::Parts;

use crate::model::Failure;

/// Puts credentials on an outgoing request, and renews them.
///
/// Calls may overlap. A failure's reason never holds a credential, and a failure costs the records no attempt.
/// The built-in sources and deliverers treat whatever it adds as secret: they send it to the origin of their own `url`
/// alone, and mask it in what the peer says back.
///
/// # Cancel safety
///
/// A call is dropped with the request that it serves. A renewal that is dropped must leave the next call able to renew.
///
/// ```
/// use connector_core::http::{HeaderValue, request::Parts};
/// use connector_core::{Authenticator, Failure, async_trait};
///
/// /// Sends the token that a sidecar keeps fresh in a file.
/// struct Sidecar(std::path::PathBuf);
///
/// #[async_trait]
/// impl Authenticator for Sidecar {
///     async fn authorize(&self, request: &mut Parts) -> Result<(), Failure> {
///         let token = tokio::fs::read_to_string(&self.0).await.map_err(Failure::unavailable)?;
///         let value = HeaderValue::try_from(format!("Bearer {}", token.trim())).map_err(Failure::blocked)?;
///         request.headers.insert("authorization", value);
///         Ok(())
///     }
/// }
/// ```
#[async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// Adds credentials to the headers or the address. Called for every try, so it should cache its tokens.
    async fn authorize(&self, request: &mut Parts) -> Result<(), Failure>;

    /// Told that the credentials on this request were refused. Returns whether one more try could go better.
    async fn refused(&self, _request: &Parts) -> bool {
        false
    }
}
