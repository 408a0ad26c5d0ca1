//! Listening for HTTP, and stopping.

use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use connector_core::{Error, ErrorKind, Result};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// How long a stop waits for requests. One that is cut off was not acknowledged, so its sender repeats it.
const REQUEST_GRACE: Duration = Duration::from_secs(10);
/// How long a connection may take to send the head of its next request. Above the usual idle time of proxies.
const HEAD_TIMEOUT: Duration = Duration::from_secs(75);
/// The most that a connection holds of a request, beside the memory budget. Its head must fit.
const BUFFER_BYTES: usize = 128 << 10;

pub(crate) async fn listen(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let kind =
            if error.kind() == std::io::ErrorKind::AddrInUse { ErrorKind::Unavailable } else { ErrorKind::Invalid };
        Error::new(kind, format!("cannot listen on {address}: {error}; set CONNECTOR_LISTEN to a free HOST:PORT"))
    })
}

pub(crate) struct Server {
    /// Such as `http://127.0.0.1:8050`.
    pub(crate) url: String,
    /// The listener and each connection hold a receiver.
    stop: watch::Sender<()>,
}

impl Server {
    /// `axum::serve` would do, but that it keeps a silent connection for ever.
    pub(crate) fn start(mut listener: TcpListener, routes: Router) -> Self {
        let url = listener.local_addr().map(|address| format!("http://{address}")).unwrap_or_default();
        tracing::info!("listening on {url}");
        let (stop, mut stopped) = watch::channel(());
        let routes = routes.with_state(());
        tokio::spawn(async move {
            loop {
                let (stream, _) = tokio::select! {
                    accepted = Listener::accept(&mut listener) => accepted,
                    _ = stopped.changed() => break,
                };
                tokio::spawn(serve(stream, routes.clone(), stopped.clone()));
            }
        });
        Self { url, stop }
    }

    pub(crate) async fn stop(self) {
        self.stop.send_replace(());
        tokio::time::timeout(REQUEST_GRACE, self.stop.closed()).await.ok();
    }
}

async fn serve(stream: TcpStream, routes: Router, mut stopped: watch::Receiver<()>) {
    stream.set_nodelay(true).ok();
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(BUFFER_BYTES);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)));
    tokio::select! {
        _ = &mut connection => return,
        _ = stopped.changed() => connection.as_mut().graceful_shutdown(),
    }
    connection.await.ok();
}

/// Completes at SIGINT or SIGTERM. They are caught from this call on, and not from the first poll.
#[cfg(unix)]
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let catch = |kind| signal(kind).map_err(|error| Error::new(ErrorKind::Internal, error));
    let mut interrupt = catch(SignalKind::interrupt())?;
    let mut terminate = catch(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub(crate) fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { tokio::signal::ctrl_c().await.unwrap_or_default() })
}
