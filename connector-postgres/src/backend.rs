use std::time::Duration;

use async_trait::async_trait;
use sea_orm::{ConnectionTrait, DatabaseConnection};

use connector_core::Result;
use connector_sql::backend::{Backend, Connections, database_error};

use crate::wake::Wake;

/// Starts each transaction.
///
/// - The locks count on each statement seeing what was committed before it.
/// - Every statement is written for one index, and a queue's statistics are always stale: a plan that was cached while
///   a table was small must not scan it when it is large.
/// - A process that is frozen or cut off gives its locks back before its lease runs out.
macro_rules! settings {
    () => {
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
         SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
         SET LOCAL idle_in_transaction_session_timeout = '8s';"
    };
}

/// An acknowledgement follows the flush, whatever the server's default. Stricter settings are left as they are.
const BEFORE_WRITING: &str = concat!(
    settings!(),
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
);

pub(crate) fn connections(pool: DatabaseConnection) -> Connections {
    Connections {
        pool,
        before_writing: Some(BEFORE_WRITING),
        before_reading: Some(settings!()),
        timeout: Some(Duration::from_secs(60)),
        ..Connections::default()
    }
}

pub(crate) struct Postgres(pub(crate) Wake);

#[async_trait]
impl Backend for Postgres {
    fn announce(&self) {
        self.0.announce();
    }

    async fn changed(&self) {
        self.0.heard().await;
    }

    /// Frees the old row versions for reuse, and renews the statistics, which hold samples of values. The server's
    /// write-ahead log and backups are its administrator's to expire.
    async fn scrub(&self, connections: &Connections) -> Result<()> {
        let vacuum = "VACUUM (ANALYZE, SKIP_LOCKED, TRUNCATE false) connector_arrivals, connector_records, connector_bodies, \
                      connector_payloads, connector_entries, connector_documents, connector_outbox, connector_tombstones";
        connections.pool.execute_unprepared(vacuum).await.map(drop).map_err(database_error)
    }
}
