//! Connector's webhooks, admin API and Admin UI as axum routers.

#[cfg(feature = "practice-registry")]
pub mod practice_registry;
