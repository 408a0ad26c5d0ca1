use futures_util::FutureExt;
use sea_orm::{ConnectionTrait, DatabaseExecutor, DbBackend, Statement, Value};

use connector_core::Result;

use super::dialect::Dialect;
use super::error::database_error;
use super::row::{FromRow, read};
use super::sql::{IntoStatement, Sql};
use super::threads::BlockingConnection;

/// Where statements run: in one transaction, which rolls back when dropped, or each by itself on a pool.
pub(crate) enum Session<'a> {
    SeaOrm(DatabaseExecutor<'a>),
    /// Its transaction is begun and ended by [`Self::run_blocking`].
    Blocking(&'a dyn BlockingConnection),
}

impl Session<'_> {
    /// Runs an operation, which must wait for nothing but its session. One that `writes` is a transaction.
    pub(crate) fn run_blocking<T>(
        connection: &dyn BlockingConnection,
        writes: bool,
        operation: impl AsyncFnOnce(&Session<'_>) -> Result<T>,
    ) -> Result<T> {
        if writes {
            connection.run("BEGIN IMMEDIATE", &[], &mut |_| Ok(()))?;
        }
        let result = operation(&Session::Blocking(connection)).now_or_never().expect("such a session never waits")?;
        if writes {
            connection.run("COMMIT", &[], &mut |_| Ok(()))?;
        }
        Ok(result)
    }

    pub(crate) async fn commit(self) -> Result<()> {
        let Self::SeaOrm(DatabaseExecutor::OwnedTransaction(transaction)) = self else { return Ok(()) };
        transaction.commit().await.map_err(database_error)
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self {
            Self::SeaOrm(orm) if orm.get_database_backend() == DbBackend::Postgres => Dialect::Postgres,
            _ => Dialect::Sqlite,
        }
    }

    pub(crate) fn sql(&self, text: impl Into<String>) -> Sql {
        Sql::new(self.dialect(), text)
    }

    /// Runs statements that have no parameters.
    pub(crate) async fn script(&self, text: &str) -> Result<()> {
        match self {
            Self::SeaOrm(orm) => orm.execute_unprepared(text).await.map(drop).map_err(database_error),
            Self::Blocking(connection) => connection.script(text),
        }
    }

    /// Returns how many rows the statement changed.
    pub(crate) async fn run(&self, statement: impl IntoStatement) -> Result<u64> {
        let statement = statement.into_statement(self.dialect());
        match self {
            Self::SeaOrm(orm) => Ok(orm.execute_raw(statement).await.map_err(database_error)?.rows_affected()),
            Self::Blocking(connection) => connection.run(&statement.sql, values(&statement), &mut |_| Ok(())),
        }
    }

    pub(crate) async fn all<T: FromRow>(&self, statement: impl IntoStatement) -> Result<Vec<T>> {
        let statement = statement.into_statement(self.dialect());
        match self {
            Self::SeaOrm(orm) => {
                let rows = orm.query_all_raw(statement).await.map_err(database_error)?;
                rows.into_iter().map(|row| read(&row)).collect()
            }
            Self::Blocking(connection) => {
                let mut all = Vec::new();
                connection.run(&statement.sql, values(&statement), &mut |row| read(row).map(|it| all.push(it)))?;
                Ok(all)
            }
        }
    }
}

fn values(statement: &Statement) -> &[Value] {
    statement.values.as_ref().map_or(&[], |values| &values.0)
}
