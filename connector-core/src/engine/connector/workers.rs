//! The background tasks of a process.

use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};

use super::Connector;
use crate::engine::access::{AccessRole, Caller};
use crate::engine::admin::Scrubs;
use crate::engine::base::{FailureLog, POLL_EVERY};
use crate::engine::delivery::Reviewed;

const RETAIN_EVERY: Duration = Duration::from_secs(10);

/// Which workers a process runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roles {
    /// Reads sources on their schedule.
    pub fetch: bool,
    /// Delivers records, accepts the outbox, and applies retention.
    pub push: bool,
}

impl Roles {
    /// These roles.
    pub const fn new(fetch: bool, push: bool) -> Self {
        Self { fetch, push }
    }
}

/// Running workers. Dropping this stops them without waiting.
#[must_use = "the workers stop when this is dropped"]
pub struct Workers {
    stop: DropGuard,
    tasks: Vec<tokio::task::JoinHandle<()>>,
}

impl Workers {
    /// Begins no further call, and waits for those in flight to be answered and settled.
    pub async fn shutdown(self) {
        drop(self.stop);
        for task in self.tasks {
            task.await.ok();
        }
    }
}

impl Connector {
    /// Starts the fetch and push workers on the current tokio runtime.
    ///
    /// They work for every tenant, so a handle that is narrowed, to a tenant or to a lesser role, starts none.
    pub fn spawn_workers(&self) -> Workers {
        self.spawn_roles(Roles::new(true, true))
    }

    /// Starts only some of the workers, for deployments that scale them apart.
    pub fn spawn_roles(&self, roles: Roles) -> Workers {
        let stop = CancellationToken::new();
        let mut tasks = Vec::new();
        let worker = Self { caller: Caller::PROGRAM, ..self.clone() };
        let repeat = |chore| tokio::spawn(worker.clone().repeat(chore, stop.clone()));
        if roles.fetch && self.caller.is_administrator() {
            tasks.push(tokio::spawn(self.intake.clone().fetch_until(stop.clone())));
            // A push worker on another machine may not have the drop folders.
            tasks.extend((!roles.push).then(|| repeat(Chore::Files)));
        }
        if roles.push && self.caller.is_administrator() {
            tasks.push(tokio::spawn(self.delivery.clone().push_until(stop.clone())));
            tasks.extend([Chore::Outbox, Chore::Retention(Scrubs::default())].map(repeat));
            tasks.extend(self.delivery.has_release_policy().then(|| repeat(Chore::Review(Reviewed::default()))));
        }
        Workers { stop: stop.drop_guard(), tasks }
    }

    async fn repeat(self, mut chore: Chore, stop: CancellationToken) {
        let mut trouble = FailureLog::default();
        let Ok(admin) = self.admin(AccessRole::Admin) else { return };
        let work = async {
            loop {
                let (what, done, pause) = match &mut chore {
                    Chore::Outbox => ("accept the outbox", self.intake.drain_outbox().await.map(drop), POLL_EVERY),
                    Chore::Retention(scrubs) => ("apply retention", admin.retain(scrubs).await.map(drop), RETAIN_EVERY),
                    Chore::Files => ("apply retention", admin.expire_files().await.map(drop), RETAIN_EVERY),
                    Chore::Review(seen) => ("review held records", self.delivery.review_all(seen).await, POLL_EVERY),
                };
                trouble.note(what, done);
                tokio::time::sleep(pause).await;
            }
        };
        stop.run_until_cancelled(work).await;
    }
}

enum Chore {
    Outbox,
    Retention(Scrubs),
    Files,
    Review(Reviewed),
}
