use std::process::ExitCode;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use connector_axum::Admin;
use connector_core::engine::{Gate, Roles};
use connector_core::secret::Secret;
use connector_core::{Connector, Error, ErrorKind, Result};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::environment::Environment;

pub(super) const USUAL_ADDRESS: &str = "127.0.0.1:8050";
const SHORTEST_GOOD_TOKEN: usize = 20;
/// How long a stop waits for requests. One that is cut off was not acknowledged, so its sender repeats it.
const REQUEST_GRACE: Duration = Duration::from_secs(10);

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
    pub(super) async fn run(self, env: &Environment) -> Result<ExitCode> {
        let stop = stop_signal()?;
        let connector = env.builder().await?.build().await?;
        let has = |role| self.role.contains(&role);
        let listener = match (&self.listen, has(Role::Api)) {
            (address, true) => Some(listen(address.as_deref().unwrap_or(USUAL_ADDRESS)).await?),
            (Some(address), false) => listen(address).await.inspect_err(|error| tracing::warn!("{error}")).ok(),
            (None, false) => None,
        };
        let routes = if listener.is_some() { self.routes(&connector, env).await? } else { Router::new() };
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
        Ok(ExitCode::SUCCESS)
    }

    async fn routes(&self, connector: &Connector, env: &Environment) -> Result<Router> {
        let watched = connector_axum::health(connector).merge(connector_axum::metrics(connector)?);
        if !self.role.contains(&Role::Api) {
            return Ok(watched);
        }
        let mut admin = admin_token(env).await.into_iter().fold(Admin::new(connector), Admin::admin_token);
        if let Some(url) = self.webhooks_at.as_deref().filter(|url| !url.is_empty()) {
            admin = admin.webhooks_at(url);
        }
        Ok(watched.merge(connector_axum::webhooks(connector)).merge(admin.router()))
    }
}

pub(super) fn admin_token_from_environment() -> Option<Secret> {
    std::env::var("CONNECTOR_ADMIN_TOKEN").ok().filter(|token| !token.trim().is_empty()).map(Secret::from)
}

/// With no token of its own, as on a read-only disk, a process still admits the named ones.
async fn admin_token(env: &Environment) -> Option<Secret> {
    if let Some(token) = admin_token_from_environment() {
        if token.expose().len() < SHORTEST_GOOD_TOKEN {
            tracing::warn!(
                "CONNECTOR_ADMIN_TOKEN could be guessed; use {SHORTEST_GOOD_TOKEN} or more random characters"
            );
        }
        return Some(token);
    }
    let kept = Gate::admin_token_in(&env.data_dir).await;
    match &kept {
        Ok(_) => tracing::info!("the admin token is in {}", env.data_dir.join("admin.token").display()),
        Err(error) => tracing::warn!("only named tokens can sign in, since {error}"),
    }
    kept.ok()
}

pub(super) async fn listen(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let kind =
            if error.kind() == std::io::ErrorKind::AddrInUse { ErrorKind::Unavailable } else { ErrorKind::Invalid };
        Error::new(kind, format!("cannot listen on {address}: {error}; set CONNECTOR_LISTEN to a free HOST:PORT"))
    })
}

pub(super) struct Server {
    /// Such as `http://127.0.0.1:8050`.
    pub(super) url: String,
    stop: oneshot::Sender<()>,
    task: tokio::task::JoinHandle<std::io::Result<()>>,
}

impl Server {
    pub(super) fn start(listener: TcpListener, routes: Router) -> Self {
        let url = listener.local_addr().map(|address| format!("http://{address}")).unwrap_or_default();
        tracing::info!("listening on {url}");
        let (stop, stopped) = oneshot::channel();
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let serving = axum::serve(listener, routes).with_graceful_shutdown(async { stopped.await.unwrap_or_default() });
        Self { url, stop, task: tokio::spawn(serving.into_future()) }
    }

    pub(super) async fn stop(self) {
        drop(self.stop);
        tokio::time::timeout(REQUEST_GRACE, self.task).await.ok();
    }
}

/// Completes at SIGINT or SIGTERM. They are caught from this call on, and not from the first poll.
#[cfg(unix)]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let catch = |kind| signal(kind).map_err(|error| Error::new(ErrorKind::Internal, error));
    let (mut interrupt, mut terminate) = (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}
