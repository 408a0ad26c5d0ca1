use std::ops::Range;

use connector_core::Result;
use connector_sql::SqlStore;
use sea_orm::{Database, DatabaseConnection};
use tempfile::TempDir;

use crate::schema::Schema;

/// Makes two tests of each of these functions, which take a [`Place`].
macro_rules! on_both_stores {
    ($($case:ident),* $(,)?) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $case() {
                super::$case(&crate::support::Place::sqlite()).await;
            }
        )*}

        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs PostgreSQL"]
            async fn $case() {
                super::$case(&crate::support::Place::postgres().await).await;
            }
        )*}
    };
}

/// The seeds that `CONNECTOR_TEST_SEEDS` names, such as `100..2000`, or else these.
pub(crate) fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(given) = std::env::var("CONNECTOR_TEST_SEEDS") else { return usual };
    let (first, end) = given.split_once("..").expect("a range such as 0..100");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Room for one database, which any number of stores can open as separate processes would.
pub(crate) enum Place {
    Sqlite(TempDir),
    Postgres(Schema),
}

impl Place {
    pub(crate) fn sqlite() -> Self {
        Self::Sqlite(tempfile::tempdir().unwrap())
    }

    pub(crate) async fn postgres() -> Self {
        Self::Postgres(Schema::new().await)
    }

    /// Another of the same kind, which shares no transactions with other tests.
    pub(crate) async fn apart(&self) -> Self {
        match self {
            Self::Sqlite(_) => Self::sqlite(),
            Self::Postgres(_) => Self::Postgres(Schema::create(true).await),
        }
    }

    pub(crate) async fn try_open(&self) -> Result<SqlStore> {
        match self {
            Self::Sqlite(folder) => connector_sqlite::open(folder.path().join("connector.db")).await,
            Self::Postgres(schema) => connector_postgres::open(schema.url()).await,
        }
    }

    pub(crate) async fn open(&self) -> SqlStore {
        self.try_open().await.unwrap()
    }

    pub(crate) fn url(&self) -> String {
        match self {
            Self::Sqlite(folder) => format!("sqlite://{}/connector.db?mode=rwc", folder.path().display()),
            Self::Postgres(schema) => schema.url(),
        }
    }

    /// The pool that a host would have, with sea-orm's own settings.
    pub(crate) async fn connect(&self) -> DatabaseConnection {
        Database::connect(self.url()).await.unwrap()
    }

    pub(crate) async fn share(&self, connection: &DatabaseConnection) -> Result<SqlStore> {
        match self {
            Self::Sqlite(_) => connector_sqlite::from_connection(connection.clone()).await,
            Self::Postgres(_) => connector_postgres::from_connection(connection.clone()).await,
        }
    }

    /// Whether these bytes are stored: in SQLite's files, or in any of PostgreSQL's rows or statistics.
    pub(crate) async fn holds(&self, bytes: &[u8]) -> bool {
        if let Self::Sqlite(folder) = self {
            // Closing a file here would drop this process's locks on it, so another process reads it.
            let files = ["connector.db", "connector.db-wal"].map(|name| folder.path().join(name));
            let all = std::process::Command::new("cat").args(files).output().unwrap().stdout;
            return all.windows(bytes.len()).any(|window| window == bytes);
        }
        let database = self.connect().await;
        let tables =
            "SELECT format('SELECT t::text FROM %I t', tablename) FROM pg_tables WHERE schemaname = current_schema()";
        let mut queries = column::<String>(&database, tables).await;
        queries.push(
            "SELECT concat(most_common_vals, histogram_bounds) FROM pg_stats WHERE schemaname = current_schema()"
                .into(),
        );
        let hex = String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
        let rows = column::<String>(&database, &queries.join(" UNION ALL ")).await;
        rows.iter().any(|row| row.contains(&hex) || str::from_utf8(bytes).is_ok_and(|text| row.contains(text)))
    }

    /// Whether the id's plain SHA-256 is stored, or a key of an index that is made from it.
    pub(crate) async fn holds_digest_of(&self, id: &str) -> bool {
        let digest = connector_core::model::Digest::of(id);
        let mut forms = vec![
            digest.to_string()[..12].into(),
            digest.0[1..7].to_vec(),
            digest.0[1..7].iter().rev().copied().collect(),
        ];
        forms.push(digest.short().to_string()[..13].into());
        for form in forms {
            if self.holds(&form).await {
                return true;
            }
        }
        false
    }

    /// The name of every table, index and sequence, in order.
    pub(crate) async fn relations(&self) -> Vec<String> {
        let names = match self {
            Self::Sqlite(_) => "SELECT name FROM sqlite_schema WHERE name NOT LIKE 'sqlite%' ORDER BY name",
            Self::Postgres(_) => {
                "SELECT relname::text FROM pg_class WHERE relnamespace = current_schema()::regnamespace ORDER BY 1"
            }
        };
        column(&self.connect().await, names).await
    }
}

pub(crate) async fn column<T: sea_orm::TryGetable>(database: &DatabaseConnection, query: &str) -> Vec<T> {
    use sea_orm::{ConnectionTrait, Statement};

    let rows = database.query_all_raw(Statement::from_string(database.get_database_backend(), query)).await.unwrap();
    rows.iter().map(|row| row.try_get_by_index(0).unwrap()).collect()
}
