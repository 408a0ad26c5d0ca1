//! Connector's webhooks, admin API and Admin UI as axum routers.
