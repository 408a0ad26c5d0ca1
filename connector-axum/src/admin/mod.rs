//! The admin API and the Admin UI.

mod access;
mod api;
mod fields;
mod filter;
mod reply;
mod request;
mod ui;

use std::sync::Arc;

use axum::Router;
use connector_core::Connector;
use connector_core::engine::TokenAuth;
use connector_core::secret::Secret;

pub use access::Authorize;

/// The admin API under `/api`, and the Admin UI, for those who hold one of the connector's named tokens.
///
/// Mount it under any prefix. [`Admin`] has the options.
pub fn admin<S: Clone + Send + Sync + 'static>(connector: &Connector) -> Router<S> {
    Admin::new(connector).router()
}

/// Sets up the admin API and the Admin UI. Sign-in cannot be turned off.
///
/// ```no_run
/// # fn mount(connector: &connector_core::Connector, token: String) -> axum::Router {
/// let admin = connector_axum::Admin::new(connector).admin_token(token).webhooks_at("https://intake.example");
/// axum::Router::new().nest("/connector", admin.router())
/// # }
/// ```
#[must_use]
pub struct Admin {
    connector: Connector,
    tokens: TokenAuth,
    host: Option<Box<dyn Authorize>>,
    webhooks_at: Option<String>,
}

impl Admin {
    /// Admits the connector's named tokens.
    pub fn new(connector: &Connector) -> Self {
        Self { connector: connector.clone(), tokens: connector.token_auth(), host: None, webhooks_at: None }
    }

    /// Also admits this token, as an admin of every tenant.
    pub fn admin_token(mut self, token: impl Into<Secret>) -> Self {
        self.tokens = self.tokens.admin_token(&token.into());
        self
    }

    /// Has the host say who is calling, in place of tokens.
    pub fn authorize(mut self, host: impl Authorize) -> Self {
        self.host = Some(Box::new(host));
        self
    }

    /// The address under which partners reach the webhook routes. By default, the UI shows the one it is reached at.
    pub fn webhooks_at(mut self, url: &str) -> Self {
        self.webhooks_at = Some(url.trim_end_matches('/').to_owned());
        self
    }

    /// The routes.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let routes = api::routes().merge(ui::routes(&self.connector));
        routes
            .layer(axum::extract::DefaultBodyLimit::max(request::largest_body(&self.connector)))
            .layer(axum::middleware::map_response(reply::with_safety_headers))
            .with_state(Arc::new(self))
    }
}

impl std::fmt::Debug for Admin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Admin").field("connector", &self.connector).finish_non_exhaustive()
    }
}
