//! The routes that anybody may read: health, readiness and public keys.

use std::time::Duration;

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use connector_core::{Connector, ErrorKind};
use http::StatusCode;
use http::header::{CACHE_CONTROL, RETRY_AFTER};
use serde::Deserialize;
use serde_json::json;

/// A probe should hear "no" before it gives up on us.
const DATABASE_ANSWERS_WITHIN: Duration = Duration::from_secs(3);

/// Routes that need no token.
///
/// - `GET /health`: 200 while the process runs.
/// - `GET /health/ready`: 200, or 503 while the database is away or takes no writes.
/// - `GET /.well-known/jwks.json`: the connector's public key; with `?tenant=NAME` or `?pipeline=SLUG`, the one that
///   signs for that. They are never listed together, or whoever holds one key could sign for all.
pub fn health<S: Clone + Send + Sync + 'static>(connector: &Connector) -> Router<S> {
    Router::new()
        .route("/health", get(async || Json(json!({ "status": "ok" }))))
        .route("/health/ready", get(ready))
        .route("/.well-known/jwks.json", get(jwks))
        .with_state(connector.clone())
}

async fn ready(State(connector): State<Connector>) -> Response {
    match tokio::time::timeout(DATABASE_ANSWERS_WITHIN, connector.ready()).await {
        Ok(Ok(())) => Json(json!({ "status": "ready" })).into_response(),
        _ => unavailable(),
    }
}

#[derive(Deserialize)]
struct KeyOwner {
    pipeline: Option<String>,
    tenant: Option<String>,
}

async fn jwks(State(connector): State<Connector>, Query(KeyOwner { pipeline, tenant }): Query<KeyOwner>) -> Response {
    let unknown = || (StatusCode::NOT_FOUND, Json(json!({ "error": "there is no such key" }))).into_response();
    let connector = tenant.as_ref().map_or_else(|| connector.clone(), |tenant| connector.for_tenant(tenant));
    match connector.public_key(pipeline.as_deref()).await {
        Ok(None) if tenant.is_some() => unknown(),
        Ok(key) => {
            let keys = Vec::from_iter(key.map(|key| key.to_jwk()));
            ([(CACHE_CONTROL, "max-age=60")], Json(json!({ "keys": keys }))).into_response()
        }
        Err(error) if error.kind() == ErrorKind::NotFound => unknown(),
        Err(_) => unavailable(),
    }
}

fn unavailable() -> Response {
    (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "5")], Json(json!({ "status": "unavailable" }))).into_response()
}
