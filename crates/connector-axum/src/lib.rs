//! Connector's webhooks, admin API and Admin UI as axum routers.

#[cfg(feature = "admin")]
mod admin;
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
pub use metrics::metrics;
pub use webhook::{WebhookLimits, webhooks, webhooks_with};
