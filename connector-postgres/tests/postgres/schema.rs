//! A PostgreSQL database for one test. The tests of other crates include this file too.

use std::hash::{BuildHasher, RandomState};

use connector_postgres::sea_orm::{ConnectionTrait, Database, DbErr};

/// An empty schema on the server that `scripts/test` provides, dropped with this value.
pub(crate) struct Schema {
    server: String,
    name: String,
    is_database: bool,
}

impl Schema {
    pub(crate) async fn new() -> Self {
        Self::create(false).await
    }

    /// It is a whole database for a test that the open transactions of others would disturb.
    pub(crate) async fn create(is_database: bool) -> Self {
        let server = std::env::var("CONNECTOR_TEST_DATABASE_URL").expect("a server: run this through scripts/test");
        let name = format!("connector_test_{}", RandomState::new().hash_one(std::process::id()));
        execute(&server, &format!("CREATE {} {name}", if is_database { "DATABASE" } else { "SCHEMA" })).await.unwrap();
        Self { server, name, is_database }
    }

    pub(crate) fn url(&self) -> String {
        let separator = if self.server.contains('?') { '&' } else { '?' };
        let parameter = if self.is_database { "dbname=" } else { "options=-csearch_path%3D" };
        format!("{}{separator}{parameter}{}", self.server, self.name)
    }
}

impl Drop for Schema {
    fn drop(&mut self) {
        // The test's own runtime waits here, so a transaction of its own may still hold locks: never wait for those.
        let statement = match self.is_database {
            true => format!("DROP DATABASE {} WITH (FORCE)", self.name),
            false => format!("SET lock_timeout = '1s'; DROP SCHEMA {} CASCADE", self.name),
        };
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::scope(|scope| drop(scope.spawn(|| runtime().block_on(execute(&self.server, &statement))).join()));
    }
}

async fn execute(url: &str, statement: &str) -> Result<(), DbErr> {
    let database = Database::connect(url).await?;
    database.execute_unprepared(statement).await?;
    database.close().await
}
