//! Pushes that a host commits together with its own writes.

use futures_util::future::BoxFuture;
use sea_orm::{ConnectionTrait, DbBackend, Statement};

use connector_core::Result;
use connector_core::store::Staged;

use crate::db::database_error;

/// The PostgreSQL channel on which processes wake each other.
pub const WAKE_CHANNEL: &str = "connector_changed";

/// Writes a push to the outbox on SQLite.
pub const SQLITE_PUSH: &str = "INSERT INTO connector_outbox (pipeline, body, traceparent) VALUES (?, ?, ?)";

/// Writes a push to the outbox on PostgreSQL, and has the commit wake the workers on [`WAKE_CHANNEL`].
pub const POSTGRES_PUSH: &str = "INSERT INTO connector_outbox (pipeline, body, traceparent) \
                                 SELECT $1::bigint, $2::bytea, $3::bytea FROM pg_notify('connector_changed', '')";

/// Writes a push to the outbox inside the host's own transaction, which must be on the store's database.
///
/// Give it sea-orm's `&transaction`, or sqlx's `&mut transaction`. If that commits, a worker accepts the push exactly
/// once. If it rolls back, so does the push.
pub fn push_in<'a>(transaction: impl HostTransaction<'a>, staged: &'a Staged) -> BoxFuture<'a, Result<()>> {
    transaction.push(staged)
}

/// What [`push_in`] takes: a transaction or a connection of sea-orm or sqlx.
pub trait HostTransaction<'a> {
    #[doc(hidden)]
    fn push(self, staged: &'a Staged) -> BoxFuture<'a, Result<()>>;
}

impl<'a, C: ConnectionTrait> HostTransaction<'a> for &'a C {
    fn push(self, staged: &'a Staged) -> BoxFuture<'a, Result<()>> {
        let backend = self.get_database_backend();
        let text = if backend == DbBackend::Postgres { POSTGRES_PUSH } else { SQLITE_PUSH };
        let (pipeline, body, traceparent) = staged.parameters();
        let statement = Statement::from_sql_and_values(
            backend,
            text,
            [pipeline.into(), body.into(), traceparent.map(Vec::from).into()],
        );
        Box::pin(async move { self.execute_raw(statement).await.map(drop).map_err(database_error) })
    }
}

macro_rules! through_sqlx {
    ($feature:literal, $database:ty, $connection:ty, $text:ident) => {
        #[cfg(feature = $feature)]
        impl<'a> HostTransaction<'a> for &'a mut $connection {
            fn push(self, staged: &'a Staged) -> BoxFuture<'a, Result<()>> {
                let (pipeline, body, traceparent) = staged.parameters();
                let query = sqlx::query($text).bind(pipeline).bind(body).bind(traceparent);
                Box::pin(async move { query.execute(self).await.map(drop).map_err(crate::db::driver_error) })
            }
        }

        #[cfg(feature = $feature)]
        impl<'a> HostTransaction<'a> for &'a mut sqlx::Transaction<'_, $database> {
            fn push(self, staged: &'a Staged) -> BoxFuture<'a, Result<()>> {
                (&mut **self).push(staged)
            }
        }
    };
}

through_sqlx!("sqlite", sqlx::Sqlite, sqlx::SqliteConnection, SQLITE_PUSH);
through_sqlx!("postgres", sqlx::Postgres, sqlx::PgConnection, POSTGRES_PUSH);
