//! The routes to which partners push.

mod budget;
mod response;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::response::Response;
use axum::routing::post;
use connector_core::engine::Address;
use connector_core::{Connector, Error, ErrorKind, Receipt, Result};

use self::budget::Budget;
use crate::body::linger;

/// What the webhook routes spend on requests that are not yet stored. The size of a body is among the connector's
/// own [`Limits`](connector_core::model::Limits).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct WebhookLimits {
    /// How long a partner gets to send one body. 60 s by default. One that sends nothing for 10 s is dropped.
    pub read_time: Duration,
    /// The bytes of all bodies held at once, as they were sent; small ones have a sixteenth more. 128 MiB by default,
    /// and never too few for one body of the largest size.
    pub bytes_in_flight: usize,
}

impl Default for WebhookLimits {
    fn default() -> Self {
        Self { read_time: Duration::from_secs(60), bytes_in_flight: 128 << 20 }
    }
}

/// `POST /webhook/by-slug/{slug}` and `POST /webhook/{id}`, for the pipelines that this handle sees.
///
/// | Status | Meaning |
/// |---|---|
/// | 200 | It is on disk. The reply has `accepted`, `payload_id`, `records`, `duplicates` and `rejects`. |
/// | 400 | It is the partner's, but cannot be read. It is kept as a reject. |
/// | 401 | It failed verification. Nothing is stored. |
/// | 404 | The pipeline is unknown or disabled, or has no webhook. |
/// | 413 | It is too large, as sent, once inflated or as records. Nothing is stored. |
/// | 503 | Passing trouble: send it again after `Retry-After`. |
pub fn webhooks<S: Clone + Send + Sync + 'static>(connector: &Connector) -> Router<S> {
    webhooks_with(connector, WebhookLimits::default())
}

/// As [`webhooks`], under other limits.
pub fn webhooks_with<S: Clone + Send + Sync + 'static>(connector: &Connector, limits: WebhookLimits) -> Router<S> {
    let budget = Budget::new(limits, connector.limits().payload_bytes);
    Router::new()
        .route("/webhook/by-slug/{slug}", post(by_slug))
        .route("/webhook/by-slug/{slug}/", post(by_slug))
        .route("/webhook/{id}", post(by_id))
        .route("/webhook/{id}/", post(by_id))
        .with_state(Arc::new(Webhooks { connector: connector.clone(), budget }))
}

struct Webhooks {
    connector: Connector,
    budget: Budget,
}

// Read by name, since a host may mount the routes under a prefix that has parameters of its own.
#[derive(serde::Deserialize)]
struct Slug {
    slug: String,
}

#[derive(serde::Deserialize)]
struct Id {
    id: String,
}

async fn by_slug(State(webhooks): State<Arc<Webhooks>>, Path(Slug { slug }): Path<Slug>, request: Request) -> Response {
    response::to_partner(webhooks.take(Address::Slug(slug), request).await)
}

async fn by_id(State(webhooks): State<Arc<Webhooks>>, Path(Id { id }): Path<Id>, request: Request) -> Response {
    response::to_partner(webhooks.take(Address::Id(id), request).await)
}

impl Webhooks {
    async fn take(self: Arc<Self>, address: Address, request: Request) -> Result<Receipt> {
        let (head, mut body) = request.into_parts();
        if let Err(error) = self.connector.admits(&address).await {
            linger(&head, body);
            return Err(error);
        }
        let (bytes, reservation) = match self.budget.read(&mut body).await {
            Ok(read) => read,
            Err(error) => {
                linger(&head, body);
                self.connector.note_refusal(&address, &error.to_string()).await;
                return Err(error);
            }
        };
        // A task of its own, because the body stays in memory until it is stored, even if the partner hangs up.
        let stored = tokio::spawn(async move {
            let _reservation = reservation;
            self.connector.receive(&address, &head, bytes).await
        });
        stored.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "a request was cut short")))
    }
}
