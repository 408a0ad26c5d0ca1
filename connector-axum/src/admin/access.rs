//! Who is calling. What they may do is decided by their handle.

use async_trait::async_trait;
use connector_core::Result;
use connector_core::engine::Identity;
use http::request::Parts;

use super::Admin;

/// The host's own answer to who is calling the admin API or the Admin UI.
///
/// Roles, tenants, the audit log and the guard against forged requests apply as they do to tokens. To take named tokens
/// as well, fall back on a [`TokenAuth`](connector_core::engine::TokenAuth).
///
/// ```
/// use connector_core::engine::{AccessRole, Identity};
/// use connector_core::http::request::Parts;
/// use connector_core::{Result, async_trait};
///
/// /// Put into the request by the host's own middleware.
/// #[derive(Clone)]
/// struct User(String);
///
/// struct Staff;
///
/// #[async_trait]
/// impl connector_axum::Authorize for Staff {
///     async fn identify(&self, request: &Parts) -> Result<Option<Identity>> {
///         Ok(request.extensions.get::<User>().map(|user| Identity::new(&user.0, AccessRole::Operator)))
///     }
///
///     fn sign_in_url(&self) -> Option<&str> {
///         Some("/login")
///     }
/// }
/// ```
#[async_trait]
pub trait Authorize: Send + Sync + 'static {
    /// Who sent this request. `None` refuses it.
    async fn identify(&self, request: &Parts) -> Result<Option<Identity>>;

    /// Where the UI sends somebody who is not signed in.
    fn sign_in_url(&self) -> Option<&str> {
        None
    }
}

impl Admin {
    /// The API passes no session, so that a browser's cookie never acts there.
    pub(super) async fn identify(&self, parts: &Parts, session: Option<&str>) -> Result<Option<Identity>> {
        match (&self.host, session, crate::bearer(&parts.headers)) {
            (Some(host), ..) => host.identify(parts).await,
            (None, Some(session), _) => self.tokens.session(session).await,
            (None, None, Some(token)) => self.tokens.identify(token).await,
            (None, None, None) => Ok(None),
        }
    }
}
