//! Connector's webhooks, admin API and Admin UI as axum routers.
//!
//! Each function gives a router to mount under any prefix. None of them starts the connector's workers.
//!
//! ```
//! fn mount(app: axum::Router, connector: &connector_core::Connector) -> axum::Router {
//!     app.nest("/connector", connector_axum::webhooks(connector).merge(connector_axum::health(connector)))
//! }
//! ```
//!
//! | To | Use | Feature |
//! |---|---|---|
//! | Take partners' payloads | [`webhooks`], [`webhooks_with`] | |
//! | Answer probes, and publish the signing key | [`health()`] | |
//! | Give operators the API and the UI | `admin`, or `Admin` for its options | `admin`, on by default |
//! | Put those behind your own sign-in | `Authorize` | `admin` |
//! | Serve Prometheus metrics | `metrics`, `metrics_with` | `prometheus` |
//! | Test against a registry that verifies signatures | `practice_registry` | `practice-registry` |

#[cfg(feature = "admin")]
mod admin;
mod body;
mod health;
#[cfg(feature = "prometheus")]
mod metrics;
#[cfg(feature = "practice-registry")]
pub mod practice_registry;
mod webhook;

#[cfg(feature = "admin")]
pub use admin::{Admin, Authorize, admin};
pub use health::health;
#[cfg(feature = "prometheus")]
pub use metrics::{metrics, metrics_with};
pub use webhook::{WebhookLimits, webhooks, webhooks_with};

#[cfg(any(feature = "admin", feature = "prometheus"))]
fn bearer(headers: &http::HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(http::header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
