use axum::Router;
use connector_axum::Admin;
use connector_core::engine::{Roles, TokenAuth};
use connector_core::secret::Secret;
use connector_core::{Connector, Error, Result};

use crate::alerting;
use crate::environment::{Environment, text_in};
use crate::server::{Server, listen, stop_signal};

pub(super) const USUAL_ADDRESS: &str = "127.0.0.1:8050";
const ADMIN_TOKEN: &str = "CONNECTOR_ADMIN_TOKEN";
const SHORTEST_TOKEN: usize = 16;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Role {
    /// Webhooks, the admin API and the Admin UI
    Api,
    /// Reading sources on their schedule
    Fetch,
    /// Delivering, and retention
    Push,
}

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// The work that this process does
    #[arg(long, value_delimiter = ',', default_value = "api,fetch,push")]
    role: Vec<Role>,
    /// Where to listen [default: 127.0.0.1:8050]. Without the api role: only if set, for health and metrics
    #[arg(long, env = "CONNECTOR_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,
    /// The address at which partners reach this server, for the Admin UI to show. By default, the browser's
    #[arg(long, env = "CONNECTOR_WEBHOOKS_AT", value_name = "URL")]
    webhooks_at: Option<String>,
}

impl Serve {
    pub(super) async fn run(self, env: &Environment) -> Result<()> {
        let stop = stop_signal()?;
        let token = admin_token_from_environment()?;
        let builder = env.creating().await?;
        let has = |role| self.role.contains(&role);
        let listener = match (&self.listen, has(Role::Api)) {
            (address, true) => Some(listen(address.as_deref().unwrap_or(USUAL_ADDRESS)).await?),
            (Some(address), false) => listen(address).await.inspect_err(|error| tracing::warn!("{error}")).ok(),
            (None, false) => None,
        };
        let own = listener.as_ref().filter(|_| has(Role::Api)).and_then(|listener| listener.local_addr().ok());
        let connector =
            alerting::build(builder, &own.map(|it| alerting::url_of(&it.to_string())).unwrap_or_default()).await?;
        let routes = if listener.is_some() { self.routes(&connector, env, token).await? } else { Router::new() };
        let workers = connector.spawn_roles(Roles::new(has(Role::Fetch), has(Role::Push)));
        let server = listener.map(|listener| Server::start(listener, routes));
        stop.await;
        tracing::info!("stopping once the work in flight is done");
        let requests = async {
            if let Some(server) = server {
                server.stop().await;
            }
        };
        tokio::join!(requests, workers.shutdown());
        Ok(())
    }

    async fn routes(&self, connector: &Connector, env: &Environment, token: Option<Secret>) -> Result<Router> {
        let token = if token.is_some() { token } else { kept_admin_token(env).await };
        let tokens = token.iter().fold(connector.token_auth(), TokenAuth::admin_token);
        let watched = connector_axum::health(connector).merge(connector_axum::metrics_with(connector, tokens)?);
        if !self.role.contains(&Role::Api) {
            return Ok(watched);
        }
        let mut admin = token.into_iter().fold(Admin::new(connector), Admin::admin_token);
        if let Some(url) = self.webhooks_at.as_deref().filter(|url| !url.is_empty()) {
            admin = admin.webhooks_at(url);
        }
        Ok(watched.merge(connector_axum::webhooks(connector)).merge(admin.router()))
    }
}

pub(super) fn admin_token_from_environment() -> Result<Option<Secret>> {
    match text_in(ADMIN_TOKEN) {
        Some(token) if token.trim().chars().count() < SHORTEST_TOKEN => {
            let hint = "make one with `openssl rand -hex 32`, or unset it to have one made";
            Err(Error::setting(ADMIN_TOKEN, format!("under {SHORTEST_TOKEN} characters, it could be guessed; {hint}")))
        }
        token => Ok(token.map(Secret::from)),
    }
}

/// With no token of its own, as on a read-only disk, a process still admits the named ones.
async fn kept_admin_token(env: &Environment) -> Option<Secret> {
    let kept = TokenAuth::admin_token_in(&env.data_dir).await;
    match &kept {
        Ok(_) => tracing::info!("the admin token is in {}", env.data_dir.join("admin.token").display()),
        Err(error) => tracing::warn!("only named tokens can sign in, since {error}"),
    }
    kept.ok()
}
