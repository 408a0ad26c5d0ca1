//! The background tasks of a process.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Connector;
use super::catalog::Entry;
use crate::model::{PipelineKey, Timestamp};
use crate::task::lock;
use crate::{ErrorKind, Result};

/// How soon the work of another process is noticed when the store gives no hint.
pub(super) const POLL_EVERY: Duration = Duration::from_millis(500);
/// A busy database hints all the time, so hints are taken no more often than this.
const HINTS_APART: Duration = Duration::from_millis(50);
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

/// Lets this process's own writes reach its push worker at once.
#[derive(Default)]
pub(super) struct Wakes {
    pipelines: Mutex<HashSet<PipelineKey>>,
    woken: Notify,
    poll: Notify,
}

impl Wakes {
    /// Says that a pipeline may have records to deliver.
    pub(super) fn wake(&self, pipeline: PipelineKey) {
        if lock(&self.pipelines).insert(pipeline) {
            self.woken.notify_one();
        }
    }

    pub(super) fn poll_now(&self) {
        self.poll.notify_one();
    }
}

impl Connector {
    /// Starts the fetch and push workers on the current tokio runtime.
    ///
    /// They work for every tenant, so a handle that is narrowed to one starts none.
    pub fn spawn_workers(&self) -> Workers {
        self.spawn_roles(Roles::new(true, true))
    }

    /// Starts only some of the workers, for deployments that scale them apart.
    pub fn spawn_roles(&self, roles: Roles) -> Workers {
        let (stop, mut tasks) = (CancellationToken::new(), Vec::new());
        let worker = || Self { actor: None, ..self.clone() };
        if roles.fetch && self.tenant.is_none() {
            tasks.push(tokio::spawn(worker().fetch_until(stop.clone())));
            // A push worker on another machine may not have the drop folders.
            if !roles.push {
                tasks.push(tokio::spawn(worker().repeat(Chore::Files, stop.clone())));
            }
        }
        if roles.push && self.tenant.is_none() {
            tasks.push(tokio::spawn(worker().push_until(stop.clone())));
            tasks.push(tokio::spawn(worker().repeat(Chore::Outbox, stop.clone())));
            tasks.push(tokio::spawn(worker().repeat(Chore::Retention(Default::default()), stop.clone())));
            if self.shared.release_policy.is_some() {
                tasks.push(tokio::spawn(worker().repeat(Chore::Review(Default::default()), stop.clone())));
            }
        }
        Workers { stop: stop.drop_guard(), tasks }
    }

    /// Keeps one task running for each pipeline that has work, so that a slow one delays no other.
    async fn push_until(self, stop: CancellationToken) {
        let wakes = &self.shared.wakes;
        let (mut lanes, mut running) = (JoinSet::new(), HashMap::new());
        let mut polls = tokio::time::interval(POLL_EVERY);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut next_hint = Instant::now();
        let (mut trouble, mut seen) = (Trouble::default(), None);
        loop {
            let hinted = async {
                tokio::time::sleep_until(next_hint).await;
                self.store().changed().await;
            };
            let poll = tokio::select! {
                () = stop.cancelled() => break,
                _ = polls.tick() => true,
                () = wakes.poll.notified() => true,
                () = hinted => true,
                () = wakes.woken.notified() => false,
                Some(ended) = lanes.join_next_with_id() => {
                    let task = ended.map_or_else(|panicked| panicked.id(), |(task, ())| task);
                    running.retain(|_, lane| *lane != task);
                    false
                }
            };
            if poll {
                next_hint = Instant::now() + HINTS_APART;
                if let Some(polled) = stop.run_until_cancelled(self.wake_due(&mut seen)).await {
                    trouble.note("look for due records", polled);
                }
            }
            let pipelines = self.known_snapshot();
            let idle: Vec<_> = lock(&wakes.pipelines).extract_if(|key| !running.contains_key(key)).collect();
            for entry in idle.into_iter().filter_map(|key| pipelines.by_key(key)).filter(|entry| entry.delivers()) {
                running.insert(entry.key, lanes.spawn(self.clone().lane(entry.clone(), stop.clone())).id());
            }
        }
        while lanes.join_next().await.is_some() {}
    }

    /// `seen` is the catalog's revision and the clock's steps at the last look. After news of either, no due time is trusted.
    async fn wake_due(&self, seen: &mut Option<(u64, u64)>) -> Result<()> {
        let (revision, now) = (self.snapshot().await?.revision, self.watch());
        let by = if *seen == Some((revision, now.steps)) { now.at } else { Timestamp::from_micros(i64::MAX) };
        let (due, in_outage) = (self.store().due(by).await?, self.outages_to_attend(now).await?);
        lock(&self.shared.wakes.pipelines).extend(due.into_iter().chain(in_outage));
        *seen = Some((revision, now.steps));
        Ok(())
    }

    async fn lane(self, entry: Arc<Entry>, stop: CancellationToken) {
        // Resting keeps a pipeline that cannot deliver from being tried again for every payload that it takes.
        let rest = match self.deliver(entry.clone(), &stop, true).await {
            Ok(report) if report.busy => POLL_EVERY,
            Ok(report) => report.resumes_at.map_or(Duration::ZERO, |at| at.since(self.now()).min(POLL_EVERY)),
            // The pipeline's status shows which kind or secret this process lacks.
            Err(error) if error.kind() == ErrorKind::Settings => POLL_EVERY,
            Err(error) => {
                tracing::warn!(pipeline = entry.spec.slug, %error, "delivery stopped, and will go on");
                POLL_EVERY
            }
        };
        if !rest.is_zero() {
            stop.run_until_cancelled(tokio::time::sleep(rest)).await;
            self.shared.wakes.wake(entry.key);
        }
    }

    async fn repeat(self, mut chore: Chore, stop: CancellationToken) {
        let mut trouble = Trouble::default();
        let work = async {
            loop {
                let (what, done, pause) = match &mut chore {
                    Chore::Outbox => ("accept the outbox", self.drain_outbox().await.map(drop), POLL_EVERY),
                    Chore::Retention(scrubs) => ("apply retention", self.retain(scrubs).await.map(drop), RETAIN_EVERY),
                    Chore::Files => ("apply retention", self.expire_files().await.map(drop), RETAIN_EVERY),
                    Chore::Review(seen) => ("review held records", self.review_all(seen).await, POLL_EVERY),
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
    Retention(super::retention::Scrubs),
    Files,
    Review(super::release::Reviewed),
}

/// Logs when a repeated step begins to fail and when it works again, and not each time between.
#[derive(Default)]
pub(super) struct Trouble(bool);

impl Trouble {
    pub(super) fn note(&mut self, what: &str, result: Result<()>) {
        match (std::mem::replace(&mut self.0, result.is_err()), result) {
            (false, Err(error)) => tracing::warn!(%error, "cannot {what}; trying again"),
            (true, Ok(())) => tracing::info!("can {what} again"),
            _ => {}
        }
    }
}
