//! Connector's webhooks, admin API and Admin UI as axum routers.

mod health;
#[cfg(feature = "practice-registry")]
pub mod practice_registry;
mod webhook;

pub use health::health;
pub use webhook::{WebhookLimits, webhooks, webhooks_with};
