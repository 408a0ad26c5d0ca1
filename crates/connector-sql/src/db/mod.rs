//! The little that stands between the store's SQL and sea-orm.

mod error;
mod insert;
mod sql;
mod value;

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseExecutor, DatabaseTransaction, SqliteTransactionMode,
    TransactionOptions, TransactionTrait,
};

use connector_core::Result;

pub use error::database_error;
pub(crate) use error::{conflict, damaged};
pub(crate) use insert::{Insert, row};
pub(crate) use sql::{Dialect, Sql};
pub(crate) use value::{Column, Number, Param, Row, STATES, code};

/// Where statements run: in one transaction, which rolls back when dropped, or each by itself on a pool.
pub(crate) enum Session<'a> {
    Pool(&'a DatabaseConnection),
    Transaction(DatabaseTransaction),
}

impl Session<'_> {
    /// Begins a transaction. On SQLite it holds the write lock from the start, so that it never fails to get it later.
    pub(crate) async fn begin(pool: &DatabaseConnection, preamble: Option<&str>) -> Result<Self> {
        let sqlite_transaction_mode = Some(SqliteTransactionMode::Immediate);
        let options = TransactionOptions { sqlite_transaction_mode, ..TransactionOptions::default() };
        let session = Self::Transaction(pool.begin_with_options(options).await.map_err(database_error)?);
        if let Some(preamble) = preamble {
            session.script(preamble).await?;
        }
        Ok(session)
    }

    pub(crate) async fn commit(self) -> Result<()> {
        match self {
            Self::Pool(_) => Ok(()),
            Self::Transaction(transaction) => transaction.commit().await.map_err(database_error),
        }
    }

    pub(crate) fn executor(&self) -> DatabaseExecutor<'_> {
        match self {
            Self::Pool(pool) => (*pool).into(),
            Self::Transaction(transaction) => transaction.into(),
        }
    }

    pub(crate) fn dialect(&self) -> Dialect {
        self.executor().get_database_backend().into()
    }

    pub(crate) fn sql(&self, text: impl Into<String>) -> Sql {
        Sql::new(self.dialect(), text)
    }

    /// Runs statements that have no parameters.
    pub(crate) async fn script(&self, text: &str) -> Result<()> {
        self.executor().execute_unprepared(text).await.map(drop).map_err(database_error)
    }

    /// Returns how many rows the statement changed.
    pub(crate) async fn run(&self, sql: Sql) -> Result<u64> {
        Ok(self.executor().execute_raw(sql.into()).await.map_err(database_error)?.rows_affected())
    }

    pub(crate) async fn all<T>(&self, sql: Sql, mut read: impl FnMut(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        let rows = self.executor().query_all_raw(sql.into()).await.map_err(database_error)?;
        rows.into_iter().map(|row| read(&mut Row::new(row))).collect()
    }

    /// The first column of every row.
    pub(crate) async fn column<T: Column>(&self, sql: Sql) -> Result<Vec<T>> {
        self.all(sql, Row::take).await
    }
}
