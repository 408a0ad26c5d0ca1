use async_trait::async_trait;
use connector_core::model::Timestamp;
use futures_util::TryStreamExt;
use serde_json::Value;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, PgConnection, Row};

use super::Database;
use super::query::{Ask, Query, Rows, text_of};

pub(super) struct Postgres(PgConnectOptions);

impl Postgres {
    pub(super) fn new(url: &str) -> sqlx::Result<Self> {
        Ok(Self(url.parse::<PgConnectOptions>()?.application_name("connector").disable_statement_logging()))
    }
}

#[async_trait]
impl Database for Postgres {
    fn name(&self) -> String {
        let database = self.0.get_database().unwrap_or_default();
        format!("postgres://{}:{}/{database}", self.0.get_host(), self.0.get_port())
    }

    async fn read(&self, query: &Query, ask: &Ask, rows: &mut Rows) -> sqlx::Result<Option<Timestamp>> {
        let mut connection = self.0.connect().await?;
        let begin = format!("BEGIN READ ONLY; SET LOCAL statement_timeout = {}", ask.timeout.as_millis().min(1 << 30));
        sqlx::raw_sql(AssertSqlSafe(begin)).execute(&mut connection).await?;
        let clock = sqlx::query_scalar("SELECT (extract(epoch FROM now()) * 1000000)::int8");
        let clock = Timestamp::from_micros(clock.fetch_one(&mut connection).await?);
        if ask.after.is_none() {
            let unplaced = sqlx::query(AssertSqlSafe(query.unplaced())).fetch_optional(&mut connection);
            rows.has_unplaced = unplaced.await?.is_some();
        }
        if !rows.has_unplaced {
            read_page(&mut connection, query, ask, rows).await?;
        }
        connection.close().await.ok();
        Ok(Some(clock))
    }
}

async fn read_page(connection: &mut PgConnection, query: &Query, ask: &Ask, rows: &mut Rows) -> sqlx::Result<()> {
    let (columns, mut types) = (query.columns(), Vec::new());
    for column in &columns {
        let sql = format!("SELECT format_type(pg_typeof((SELECT {column} FROM {} LIMIT 0)), -1)", query.source());
        types.push(sqlx::query_scalar::<_, String>(AssertSqlSafe(sql)).fetch_one(&mut *connection).await?);
    }
    // Values travel as text, and the server reads each as its column's type.
    let mut values = Vec::new();
    let mut bind = |value: String, column_type: &str| {
        values.push(value);
        format!("CAST(${}::text AS {column_type})", values.len())
    };
    let mut conditions = Vec::new();
    for (sign, bound) in [(">=", &ask.window.from), ("<", &ask.window.to)] {
        conditions.extend(bound.clone().map(|bound| format!("{} {sign} {}", columns[0], bind(bound, &types[0]))));
    }
    let after: Vec<_> =
        ask.after.iter().flatten().zip(&types).map(|(value, kind)| bind(text_of(value), kind)).collect();
    let place: String = columns.iter().map(|column| format!(", to_json({column}) #>> '{{}}'")).collect();
    let sql = query.page(&format!("row_to_json(connector_source)::text{place}"), conditions, &after, ask.limit);
    let statement = values.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), |statement, value| statement.bind(value));
    let mut found = statement.fetch(connection);
    while let Some(row) = found.try_next().await? {
        let place = (1..row.len()).map(|nth| row.try_get(nth).map(Value::String)).collect::<sqlx::Result<_>>()?;
        if !rows.offer(place, row.try_get(0)?) {
            break;
        }
    }
    Ok(())
}
