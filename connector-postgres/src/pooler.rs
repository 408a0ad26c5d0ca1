//! Telling a pooler, such as PgBouncer, from the server itself.

use sqlx::{Executor, Postgres};

/// The driver sends these settings as it connects. They reach the server in that way only if the session is ours.
const PROBE: &str = "SELECT 1 FROM pg_settings WHERE name IN ('DateStyle', 'TimeZone') AND source <> 'client'";

pub(crate) async fn is_pooled<'c>(connection: impl Executor<'c, Database = Postgres>) -> sqlx::Result<bool> {
    // As plain text, it prepares nothing.
    Ok(!connection.fetch_all(PROBE).await?.is_empty())
}
