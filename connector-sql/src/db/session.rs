//! The little that stands between the store's SQL and its drivers.

mod direct;
mod error;
mod insert;
mod sql;
mod value;

use sea_orm::{
    ConnectionTrait, DatabaseConnection, DatabaseExecutor, DatabaseTransaction, SqliteTransactionMode, Statement,
    TransactionOptions, TransactionTrait,
};

use connector_core::Result;

pub(crate) use direct::at_once;
pub use direct::{Cells, Direct, Job, Threads, on_thread};
pub(crate) use error::{conflict, damaged};
pub use error::{database_error, refusal_error};
pub(crate) use insert::{Insert, row};
pub(crate) use sql::{Dialect, Sql};
pub(crate) use value::{Column, Number, Param, Row, STATES, code};

/// Where statements run: in one transaction, which rolls back when dropped, or each by itself on a pool.
pub(crate) enum Session<'a> {
    Pool(&'a DatabaseConnection),
    Transaction(DatabaseTransaction),
    /// Whoever made it begins and ends its transaction.
    Direct(&'a dyn Direct),
}

enum Driver<'a> {
    SeaOrm(DatabaseExecutor<'a>),
    Direct(&'a dyn Direct),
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
            Self::Pool(_) | Self::Direct(_) => Ok(()),
            Self::Transaction(transaction) => transaction.commit().await.map_err(database_error),
        }
    }

    fn driver(&self) -> Driver<'_> {
        match self {
            Self::Pool(pool) => Driver::SeaOrm((*pool).into()),
            Self::Transaction(transaction) => Driver::SeaOrm(transaction.into()),
            Self::Direct(connection) => Driver::Direct(*connection),
        }
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self.driver() {
            Driver::SeaOrm(executor) => executor.get_database_backend().into(),
            Driver::Direct(_) => Dialect::Sqlite,
        }
    }

    pub(crate) fn sql(&self, text: impl Into<String>) -> Sql {
        Sql::new(self.dialect(), text)
    }

    /// Runs statements that have no parameters.
    pub(crate) async fn script(&self, text: &str) -> Result<()> {
        match self.driver() {
            Driver::SeaOrm(executor) => executor.execute_unprepared(text).await.map(drop).map_err(database_error),
            Driver::Direct(connection) => connection.script(text),
        }
    }

    /// Returns how many rows the statement changed.
    pub(crate) async fn run(&self, sql: Sql) -> Result<u64> {
        match self.driver() {
            Driver::SeaOrm(executor) => {
                Ok(executor.execute_raw(Statement::from(sql)).await.map_err(database_error)?.rows_affected())
            }
            Driver::Direct(connection) => sql.run_on(connection, &mut |_| Ok(())),
        }
    }

    pub(crate) async fn all<T>(&self, sql: Sql, mut read: impl FnMut(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        match self.driver() {
            Driver::SeaOrm(executor) => {
                let rows = executor.query_all_raw(Statement::from(sql)).await.map_err(database_error)?;
                rows.into_iter().map(|row| read(&mut Row::new(&row))).collect()
            }
            Driver::Direct(connection) => {
                let mut all = Vec::new();
                sql.run_on(connection, &mut |row| read(&mut Row::new(row)).map(|value| all.push(value)))?;
                Ok(all)
            }
        }
    }

    /// The first column of every row.
    pub(crate) async fn column<T: Column>(&self, sql: Sql) -> Result<Vec<T>> {
        self.all(sql, |row| row.take()).await
    }
}
