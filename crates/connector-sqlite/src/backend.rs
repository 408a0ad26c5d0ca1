use std::sync::Mutex;

use async_trait::async_trait;
use sea_orm::DatabaseConnection;
use sqlx::SqliteConnection;

use connector_core::{Error, ErrorKind, Result};
use connector_sql::backend::{Backend, driver_error};

/// SQLite has no way to wake another process, so those find changes by polling.
pub(crate) struct Sqlite {
    pub(crate) writer: DatabaseConnection,
    pub(crate) reader: DatabaseConnection,
    pub(crate) before_writing: Option<&'static str>,
    /// A database in memory lives only as long as one of its connections, and a pool may replace its own.
    pub(crate) _keeper: Option<Mutex<SqliteConnection>>,
}

#[async_trait]
impl Backend for Sqlite {
    fn writer(&self) -> &DatabaseConnection {
        &self.writer
    }

    fn reader(&self) -> &DatabaseConnection {
        &self.reader
    }

    fn before_writing(&self) -> Option<&str> {
        self.before_writing
    }

    /// `secure_delete` has zeroed the pages. Their earlier versions are in the write-ahead log until it is emptied.
    async fn scrub(&self) -> Result<()> {
        let checkpoint = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)");
        let busy: bool = checkpoint.fetch_one(self.writer.get_sqlite_connection_pool()).await.map_err(driver_error)?;
        if busy {
            let message = "a long read keeps wiped data in the database's write-ahead log; try again when it has ended";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(())
    }
}
