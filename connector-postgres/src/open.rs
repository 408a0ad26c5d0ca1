use std::time::Duration;

use sea_orm::{DatabaseConnection, DbBackend};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions, Connection};

use connector_core::{Error, ErrorKind, Result};
use connector_sql::SqlStore;
use connector_sql::backend::{driver_error, has_schema};

use crate::backend::{Postgres, connections};
use crate::pooler::is_pooled;
use crate::wake::Wake;

const CONNECTIONS: u32 = 10;
/// How long a caller waits for a connection before it hears that the database is away.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);

/// Opens the database at a `postgres://` URL, with a pool of up to ten connections and one more for wake-ups.
///
/// The URL's `sslmode` and `sslrootcert` set up TLS. A database that a newer release has written is refused, untouched.
pub async fn open(url: impl AsRef<str>) -> Result<SqlStore> {
    from_connection(connect(url.as_ref()).await?).await
}

/// Whether the database at this URL has Connector's tables. It makes nothing.
pub async fn exists(url: impl AsRef<str>) -> Result<bool> {
    has_schema(connect(url.as_ref()).await?).await
}

async fn connect(url: &str) -> Result<DatabaseConnection> {
    // The parser's own message may quote the password.
    let options: PgConnectOptions = url.parse().map_err(|_| {
        let message = "the database URL cannot be read; write it like postgres://user:password@host:5432/database, \
                       with any special character of the password percent-encoded";
        Error::new(ErrorKind::Invalid, message)
    })?;
    // Poolers refuse `extra_float_digits`, and no column is a float.
    let mut options = options.extra_float_digits(None).disable_statement_logging();
    if options.get_application_name().is_none() {
        options = options.application_name("connector");
    }
    let is_pooled = try_once(&options).await?;
    if !url.contains("statement-cache-capacity=") {
        // A named statement would stay on a connection that the pooler then gives to others.
        options = options.statement_cache_capacity(if is_pooled { 0 } else { 200 });
    }
    let pool = PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(ACQUIRE_TIMEOUT);
    Ok(pool.connect_lazy_with(options).into())
}

/// A pool hides why it cannot connect, so the first connection is made without one. Says whether it met a pooler.
async fn try_once(options: &PgConnectOptions) -> Result<bool> {
    let attempt = tokio::time::timeout(FIRST_CONNECTION_TIMEOUT, async {
        let mut connection = options.connect().await?;
        let is_pooled = is_pooled(&mut connection).await?;
        connection.close().await.map(|()| is_pooled)
    });
    attempt.await.unwrap_or_else(|late| Err(sqlx::Error::Io(late.into()))).map_err(|error| {
        let server = format!("PostgreSQL at {}:{}", options.get_host(), options.get_port());
        // A refused login, or a database that is not there: waiting fixes neither.
        let is_wrong = |code: &str| code.starts_with("28") || code.starts_with("3D");
        match error.as_database_error().filter(|refusal| refusal.code().is_some_and(|code| is_wrong(&code))) {
            Some(refusal) => {
                Error::new(ErrorKind::Invalid, format!("{server}: {}; check the database URL", refusal.message()))
            }
            None => {
                let error = driver_error(error);
                Error::new(error.kind(), format!("{server}: {error}"))
            }
        }
    })
}

/// Keeps Connector's tables in a PostgreSQL database that the host has open, and shares its pool.
///
/// The tables go in the first schema of its `search_path`. Workers open one more connection, for wake-ups.
pub async fn from_connection(connection: DatabaseConnection) -> Result<SqlStore> {
    if connection.get_database_backend() != DbBackend::Postgres {
        return Err(Error::new(ErrorKind::Invalid, "that connection is not to PostgreSQL; use its own store crate"));
    }
    let wake = Wake::new(connection.get_postgres_connection_pool().clone());
    SqlStore::new(connections(connection), Postgres(wake)).await
}
