//! Credentials on outgoing requests, for sources and receivers alike.

use async_trait::async_trait;
use http::request::Parts;

use crate::model::Failure;
use crate::plugin::Plugins;

/// Puts credentials on an outgoing request, and renews them.
///
/// Calls may overlap. A failure's reason never holds a credential.
#[async_trait]
pub trait Authenticator: Send + Sync + 'static {
    /// Adds credentials to the headers or the address. Called for every try, so it should cache its tokens.
    async fn authorize(&self, request: &mut Parts) -> Result<(), Failure>;

    /// Told that the credentials on this request were refused. Returns whether one more try could go better.
    async fn refused(&self, _request: &Parts) -> bool {
        false
    }
}

pub(crate) fn register(_plugins: &mut Plugins) {}
