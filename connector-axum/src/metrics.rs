//! The Prometheus route.

use std::collections::HashSet;
use std::sync::{LazyLock, Once};
use std::time::Duration;

use axum::Router;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use connector_core::engine::TokenAuth;
use connector_core::{Connector, Error, ErrorKind, Result};
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

const SECONDS: [f64; 14] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0];
const UPKEEP: Duration = Duration::from_secs(5);
/// A scrape still answers while the database hangs.
const SCRAPE_TIMEOUT: Duration = Duration::from_secs(5);

static RECORDER: LazyLock<Result<PrometheusHandle, BuildError>> =
    LazyLock::new(|| PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder());

/// `GET /metrics`, for Prometheus. It takes a viewer's token or a higher one, and a tenant's sees its own pipelines.
///
/// This installs the process's `metrics` recorder, so call it before the workers start. A host that has a recorder of
/// its own calls [`Connector::publish_metrics`] before each scrape instead.
pub fn metrics<S: Clone + Send + Sync + 'static>(connector: &Connector) -> Result<Router<S>> {
    metrics_with(connector, connector.token_auth())
}

/// As [`metrics`], for whoever these `tokens` admit.
pub fn metrics_with<S: Clone + Send + Sync + 'static>(connector: &Connector, tokens: TokenAuth) -> Result<Router<S>> {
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
    Ok(Router::new().route("/metrics", get(move |headers| scrape(connector, tokens, recorder, headers))))
}

async fn scrape(connector: Connector, tokens: TokenAuth, recorder: &PrometheusHandle, headers: HeaderMap) -> Response {
    let refusal = (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], "send a token; a viewer's will do\n");
    let Some(token) = crate::bearer(&headers) else { return refusal.into_response() };
    let read = async {
        let Some(identity) = tokens.identify(token).await? else { return Ok(None) };
        let handle = connector.on_behalf_of(&identity);
        handle.publish_metrics().await?;
        if handle.tenant().is_none() {
            return Ok(Some(recorder.render()));
        }
        let slugs = handle.pipelines().await?.into_iter().map(|pipeline| pipeline.spec.slug).collect();
        Ok::<_, Error>(Some(only(&recorder.render(), &slugs)))
    };
    let (text, up) = match tokio::time::timeout(SCRAPE_TIMEOUT, read).await {
        Ok(Ok(Some(text))) => (text, 1),
        Ok(Ok(None)) => return refusal.into_response(),
        Ok(Err(error)) if error.kind() == ErrorKind::Forbidden => {
            return (StatusCode::FORBIDDEN, format!("{error}\n")).into_response();
        }
        // Tokens are checked in the database, so this is all that can be told without it.
        _ => (String::new(), 0),
    };
    let text = format!("{text}# TYPE connector_store_up gauge\nconnector_store_up {up}\n");
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response()
}

/// The samples of these pipelines. A slug has no character that a label would escape.
fn only(text: &str, slugs: &HashSet<String>) -> String {
    let is_theirs = |line: &str| {
        let slug = line.split_once("pipeline=\"").and_then(|(_, rest)| rest.split_once('"'));
        line.starts_with("# TYPE connector_")
            || line.starts_with("connector_store_")
            || slug.is_some_and(|(slug, _)| slugs.contains(slug))
    };
    text.split_inclusive('\n').filter(|line| is_theirs(line)).collect()
}
