//! Wake-ups between processes. They are only hints: a lost one costs the wait for the next poll.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, PgPool};
use tokio::sync::Notify;
use tokio::task::JoinHandle;

use connector_sql::backend::WAKE_CHANNEL;

use crate::pooler::is_pooled;

/// Commits that follow each other faster than this share one notification.
const LEAST_GAP: Duration = Duration::from_millis(20);
const RECONNECT_DELAY: Duration = Duration::from_secs(1);

pub(crate) struct Wake {
    shared: Arc<Shared>,
    announcer: JoinHandle<()>,
    listener: OnceLock<JoinHandle<()>>,
}

struct Shared {
    pool: PgPool,
    /// Digits that tell our own notifications from those of others.
    name: String,
    to_announce: Notify,
    heard: Notify,
}

impl Wake {
    pub(crate) fn new(pool: PgPool) -> Self {
        let name = RandomState::new().hash_one(std::process::id()).to_string();
        let shared = Arc::new(Shared { pool, name, to_announce: Notify::new(), heard: Notify::new() });
        Self { announcer: tokio::spawn(announce(shared.clone())), listener: OnceLock::new(), shared }
    }

    /// The notification follows the commit and is no part of it, because transactions that notify commit one at a time.
    pub(crate) fn announce(&self) {
        self.shared.to_announce.notify_one();
    }

    /// Only a process that waits for changes keeps a connection for them.
    pub(crate) async fn heard(&self) {
        self.listener.get_or_init(|| tokio::spawn(keep_listening(self.shared.clone())));
        self.shared.heard.notified().await;
    }
}

impl Drop for Wake {
    fn drop(&mut self) {
        self.listener.get().into_iter().chain([&self.announcer]).for_each(JoinHandle::abort);
    }
}

async fn announce(shared: Arc<Shared>) {
    loop {
        shared.to_announce.notified().await;
        let notify = sqlx::raw_sql(AssertSqlSafe(format!("NOTIFY {WAKE_CHANNEL}, '{}'", shared.name)));
        if let Err(error) = notify.execute(&shared.pool).await {
            tracing::debug!(%error, "other processes were not woken");
        }
        tokio::time::sleep(LEAST_GAP).await;
    }
}

async fn keep_listening(shared: Arc<Shared>) {
    let own = PgPoolOptions::new().max_connections(1).connect_lazy_with((*shared.pool.connect_options()).clone());
    loop {
        let ended = match is_pooled(&own).await {
            // A connection that listens would pass to other clients, and they would get our notifications.
            Ok(true) => return,
            Ok(false) => listen(&own, &shared).await,
            Err(error) => Err(error),
        };
        if let Err(error) = ended {
            tracing::debug!(%error, "not listening for wake-ups");
        }
        tokio::time::sleep(RECONNECT_DELAY).await;
    }
}

/// Returns when the connection is lost.
async fn listen(pool: &PgPool, shared: &Shared) -> sqlx::Result<()> {
    let mut listener = PgListener::connect_with(pool).await?;
    listener.eager_reconnect(false);
    listener.listen(WAKE_CHANNEL).await?;
    // Anything may have happened while nobody listened.
    shared.heard.notify_one();
    while let Some(notification) = listener.try_recv().await? {
        if notification.payload() != shared.name {
            shared.heard.notify_waiters();
            shared.heard.notify_one();
        }
    }
    Ok(())
}
