//! The background tasks of a process.

use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::Connector;
use super::left::Left;
use crate::engine::access::{AccessRole, Caller};
use crate::engine::admin::{Scrubs, Watched};
use crate::engine::base::{FailureLog, POLL_EVERY};
use crate::engine::delivery::{Reviewed, Stop};
use crate::{Error, Result};

const RETAIN_EVERY: Duration = Duration::from_secs(10);
const ANNOUNCE_EVERY: Duration = Duration::from_secs(5);
const ALERT_EVERY: Duration = Duration::from_secs(1);
/// How long a followed pipeline's records gather before the next look at them.
const FOLLOW_APART: Duration = Duration::from_millis(25);
const LAST_WRITES: Duration = Duration::from_secs(1);

/// Which workers a process runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Roles {
    /// Reads sources on their schedule.
    pub fetch: bool,
    /// Delivers records, accepts the outbox, feeds followers, and applies retention.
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
    connector: Connector,
    stop: Stop,
    tasks: Vec<JoinHandle<()>>,
}

impl Workers {
    /// Begins no further call, and waits for those in flight to be answered and settled.
    ///
    /// It also waits until what a stream has given is stored, unless the source will give that again.
    pub async fn shutdown(mut self) {
        self.stop.asked.cancel();
        self.ended().await;
    }

    /// As [`shutdown`](Self::shutdown), but calls that outlast the grace period are cut short. Says what is left.
    ///
    /// Such a call spends no attempt, and the next worker to start makes it again. Writing that down and counting may
    /// each take a second more. An error means that the database did not answer. Nothing stored is lost then, and the
    /// error says if something that a stream gave is not yet stored.
    pub async fn shutdown_within(mut self, grace: Duration) -> Result<Left> {
        self.stop.asked.cancel();
        if timeout(grace, self.ended()).await.is_err() {
            self.stop.forced.cancel();
            timeout(LAST_WRITES, self.ended()).await.ok();
            self.tasks.iter().for_each(JoinHandle::abort);
            if !self.tasks.is_empty() && self.connector.intake.holds_only_copies() {
                return Err(Error::unavailable(
                    "the workers have stopped, but the database has not taken messages that a stream will not give \
                     again; they are lost if the process ends before it does",
                ));
            }
        }
        let counted = timeout(LAST_WRITES, async {
            // What is in the outbox is in no count.
            if self.connector.caller.is_administrator() {
                self.connector.intake.drain_outbox().await?;
            }
            self.connector.left().await
        });
        let late =
            |_| Error::unavailable("the workers have stopped, but the database did not say in time what is left");
        Ok(Left { cut_short: self.stop.cut_short.load(Ordering::Relaxed), ..counted.await.map_err(late)?? })
    }

    async fn ended(&mut self) {
        while let Some(task) = self.tasks.last_mut() {
            task.await.ok();
            self.tasks.pop();
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.stop.asked.cancel();
    }
}

impl Connector {
    /// Starts the fetch and push workers on the current tokio runtime.
    ///
    /// They work for every tenant, so a handle that is narrowed, to a tenant or to a lesser role, starts none.
    pub fn spawn_workers(&self) -> Workers {
        self.spawn_roles(Roles::new(true, true))
    }

    /// Starts only some of the workers, for deployments that scale them apart. Alerts are sent under any roles.
    pub fn spawn_roles(&self, roles: Roles) -> Workers {
        let stop = Stop::default();
        let mut tasks = Vec::new();
        let worker = Self { caller: Caller::PROGRAM, ..self.clone() };
        let repeat = |chore| tokio::spawn(worker.clone().repeat(chore, stop.asked.clone()));
        if roles.fetch && self.caller.is_administrator() {
            tasks.push(tokio::spawn(self.intake.clone().fetch_until(stop.asked.clone())));
            // A push worker on another machine may not have the drop folders.
            tasks.extend((!roles.push).then(|| repeat(Chore::Files)));
        }
        if roles.push && self.caller.is_administrator() {
            tasks.push(tokio::spawn(self.delivery.clone().push_until(stop.clone())));
            tasks.extend([Chore::Outbox, Chore::Faults, Chore::Retention(Scrubs::default())].map(repeat));
            tasks.push(tokio::spawn(worker.clone().follow_until(stop.asked.clone())));
            tasks.extend(self.delivery.has_release_policy().then(|| repeat(Chore::Review(Reviewed::default()))));
        }
        // A process with no role may be the only one that sees a full disk.
        let notifiers = if self.caller.is_administrator() { self.alerts.notifiers() } else { Vec::new() };
        tasks.extend((!notifiers.is_empty()).then(|| repeat(Chore::Health)));
        tasks.extend(notifiers.into_iter().map(Chore::Alerts).map(repeat));
        Workers { connector: self.clone(), stop, tasks }
    }

    async fn follow_until(self, stop: CancellationToken) {
        let (mut trouble, mut watched) = (FailureLog::default(), Watched::default());
        let Ok(admin) = self.admin(AccessRole::Admin) else { return };
        let mut commits = self.base.wakes.commits();
        let work = async {
            loop {
                let has_more = admin.follow_all(&mut watched).await;
                let is_behind = matches!(has_more, Ok(true));
                trouble.note("feed followers", has_more.map(drop));
                if !self.catalog.known_snapshot().pipelines().any(|it| it.spec.follows().is_some()) {
                    tokio::time::sleep(POLL_EVERY).await;
                } else if !is_behind {
                    tokio::time::sleep(FOLLOW_APART).await;
                    commits.next_within(POLL_EVERY).await;
                }
            }
        };
        stop.run_until_cancelled(work).await;
    }

    async fn repeat(self, mut chore: Chore, stop: CancellationToken) {
        let mut trouble = FailureLog::default();
        let Ok(admin) = self.admin(AccessRole::Admin) else { return };
        let work = async {
            loop {
                let (what, done, pause) = match &mut chore {
                    Chore::Outbox => ("accept the outbox", self.intake.drain_outbox().await.map(drop), POLL_EVERY),
                    Chore::Retention(scrubs) => ("apply retention", admin.retain(scrubs).await.map(drop), RETAIN_EVERY),
                    Chore::Faults => ("announce faults", admin.announce_faults().await, ANNOUNCE_EVERY),
                    Chore::Health => ("look for trouble", self.alerts.look(&admin).await, ANNOUNCE_EVERY),
                    Chore::Alerts(notifier) => {
                        ("read unsent alerts", self.alerts.send_due(notifier).await, ALERT_EVERY)
                    }
                    Chore::Files => ("apply retention", admin.expire_files().await.map(drop), RETAIN_EVERY),
                    Chore::Review(seen) => ("review held records", self.delivery.review_all(seen).await, POLL_EVERY),
                };
                trouble.note(what, done);
                match chore {
                    Chore::Outbox => drop(timeout(pause, self.base.wakes.outbox.notified()).await),
                    _ => tokio::time::sleep(pause).await,
                }
            }
        };
        stop.run_until_cancelled(work).await;
    }
}

enum Chore {
    Outbox,
    Faults,
    Retention(Scrubs),
    Files,
    Health,
    /// One for each notifier, so that none holds up another.
    Alerts(String),
    Review(Reviewed),
}
