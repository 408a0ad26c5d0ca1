//! The Prometheus route.

use std::sync::{LazyLock, Once};
use std::time::Duration;

use axum::Router;
use axum::routing::get;
use connector_core::{Connector, Error, ErrorKind, Result};
use http::header::CONTENT_TYPE;
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

const SECONDS: [f64; 14] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];
const UPKEEP: Duration = Duration::from_secs(5);
/// A scrape still answers while the database hangs.
const PATIENCE: Duration = Duration::from_secs(5);

static RECORDER: LazyLock<Result<PrometheusHandle, BuildError>> =
    LazyLock::new(|| PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder());

/// `GET /metrics`, for Prometheus. It needs no token, and names pipelines but holds nothing from a record.
///
/// This installs the process's `metrics` recorder, so call it before the workers start. A host that has a recorder of
/// its own calls [`Connector::publish_metrics`] before each scrape instead.
pub fn metrics<S: Clone + Send + Sync + 'static>(connector: &Connector) -> Result<Router<S>> {
    let unset =
        |error| Error::new(ErrorKind::Conflict, format!("the Prometheus recorder cannot be installed: {error}"));
    let recorder = RECORDER.as_ref().map_err(unset)?;
    // Timings pile up until they are folded into buckets, also if nobody ever scrapes.
    static FOLDING: Once = Once::new();
    FOLDING.call_once(|| {
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(UPKEEP);
                recorder.run_upkeep();
            }
        });
    });
    let connector = connector.clone();
    let scrape = move || async move {
        let up = matches!(tokio::time::timeout(PATIENCE, connector.publish_metrics()).await, Ok(Ok(())));
        let text =
            format!("{}# TYPE connector_store_up gauge\nconnector_store_up {}\n", recorder.render(), u8::from(up));
        ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
    };
    Ok(Router::new().route("/metrics", get(scrape)))
}
