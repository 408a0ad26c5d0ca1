//! The fetch worker: one timetable for all pipelines, and a task for each run.

use std::collections::hash_map::Entry::Vacant;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::{Id, JoinSet};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::bookmark::Bookmark;
use super::run::Run;
use crate::engine::base::{FailureLog, POLL_EVERY};
use crate::engine::catalog::{PipelineRevision, Snapshot};
use crate::engine::intake::IntakeService;
use crate::model::{PipelineKey, RunOutcome, Timestamp};
use crate::transport::streams;
use crate::{ErrorKind, Result};

/// How often the timetable and the gauges are made anew, for what other processes have done.
const REPLAN_EVERY: Duration = Duration::from_secs(30);
/// Scheduled runs take their leases this many at a time. So when all fall due together, they begin only as fast as the
/// database takes writes, and webhooks do not queue behind them. A run that waits for its source holds no place.
const STARTS_AT_ONCE: usize = 2;
const LOOKS_APART: Duration = Duration::from_millis(50);
const REST_WHILE_BUSY: Duration = Duration::from_secs(1);
const REST_AFTER_ERROR: Duration = Duration::from_secs(5);

/// What this process expects of one revision of a pipeline. The bookmark, read under the lease, has the last word.
struct Slot {
    pipeline: Arc<PipelineRevision>,
    /// `None` if it has no source to ask.
    due: Option<Timestamp>,
    rests_until: Instant,
}

enum Trigger {
    Requested,
    /// With the places in which scheduled runs start.
    Due(Arc<Semaphore>),
}

enum Next {
    Never,
    At(Timestamp),
    Rest(Duration),
}

#[derive(Default)]
struct Timetable {
    slots: HashMap<PipelineKey, Slot>,
    requested: HashSet<PipelineKey>,
    /// The revision of the catalog and the steps of the clock that it was made from, and when.
    made: Option<((u64, u64), Instant)>,
}

impl Timetable {
    async fn refresh(&mut self, intake: &IntakeService) -> Result<()> {
        let pipelines = intake.catalog.recent_snapshot().await?;
        let basis = (pipelines.revision, intake.base.watch().steps);
        if self.made.is_none_or(|(made_from, at)| made_from != basis || at.elapsed() >= REPLAN_EVERY) {
            self.replan(intake, &pipelines).await?;
            self.made = Some((basis, Instant::now()));
        }
        self.requested = intake.requested().await?.into_iter().collect();
        Ok(())
    }

    async fn replan(&mut self, intake: &IntakeService, pipelines: &Snapshot) -> Result<()> {
        let bookmarks = intake.base.by_pipeline::<Bookmark>().await?;
        let now = Instant::now();
        let mut old = std::mem::take(&mut self.slots);
        for pipeline in pipelines.pipelines() {
            let bookmark = bookmarks.get(&pipeline.key);
            let slot = pipeline.may_fetch().then(|| {
                let known = old.remove(&pipeline.key).filter(|slot| slot.pipeline.revision == pipeline.revision);
                let due =
                    bookmark.map_or_else(Timestamp::default, |bookmark| bookmark.due_at(pipeline, intake.base.watch()));
                match known {
                    Some(slot) => Slot { due: slot.due.map(|_| due), ..slot },
                    None => Slot { pipeline: pipeline.clone(), due: Some(due), rests_until: now },
                }
            });
            if let Some(bookmark) = bookmark {
                let since = bookmark.caught_up_at.unwrap_or(pipeline.stored.created_at);
                let is_scheduled = slot.as_ref().is_some_and(|slot| slot.due.is_some());
                // A stream that has no fault is at the present.
                let can_lag = is_scheduled && (bookmark.empty_streams.is_none() || bookmark.failure.is_some());
                show_lag(pipeline, if can_lag { intake.base.now().since(since) } else { Duration::ZERO });
            }
            self.slots.extend(slot.map(|slot| (pipeline.key, slot)));
        }
        Ok(())
    }

    /// The pipelines that have a source and are not resting, each with the time until it is due.
    fn waits(&self, now: Timestamp) -> impl Iterator<Item = (&Arc<PipelineRevision>, Duration)> {
        let instant = Instant::now();
        self.slots.iter().filter(move |(_, slot)| slot.rests_until <= instant).filter_map(move |(key, slot)| {
            let wait = slot.due?.since(now);
            Some((&slot.pipeline, if self.requested.contains(key) { Duration::ZERO } else { wait }))
        })
    }

    fn note(&mut self, pipeline: PipelineKey, revision: u64, next: Next) {
        self.requested.remove(&pipeline);
        let Some(slot) = self.slots.get_mut(&pipeline).filter(|slot| slot.pipeline.revision == revision) else {
            return;
        };
        match next {
            Next::Never => slot.due = None,
            Next::At(due) => slot.due = Some(due),
            Next::Rest(pause) => slot.rests_until = Instant::now() + pause,
        }
    }
}

fn show_lag(pipeline: &PipelineRevision, lag: Duration) {
    let slug = &pipeline.spec.slug;
    metrics::gauge!("connector_fetch_lag_seconds", "pipeline" => slug.clone()).set(lag);
    metrics::gauge!("connector_fetch_interval_seconds", "pipeline" => slug.clone()).set(pipeline.fetch_interval());
}

impl IntakeService {
    /// The fetch worker. It returns once `stop` is cancelled and its runs have ended.
    pub(crate) async fn fetch_until(self: Arc<Self>, stop: CancellationToken) {
        let mut timetable = Timetable::default();
        let mut trouble = FailureLog::default();
        let mut runs = JoinSet::new();
        let mut running = HashMap::<PipelineKey, (Id, u64)>::new();
        let starts = Arc::new(Semaphore::new(STARTS_AT_ONCE));
        let mut next_poll = Instant::now();
        let mut next_look = Instant::now();
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(ended) = runs.join_next_with_id() => {
                    let (task, next) = ended.unwrap_or_else(|panicked| (panicked.id(), Next::Rest(REST_AFTER_ERROR)));
                    if let Next::At(due) = next {
                        next_look = next_look.min(Instant::now() + due.since(self.base.now()).clamp(LOOKS_APART, POLL_EVERY));
                    }
                    if let Some((pipeline, (_, revision))) = running.extract_if(|_, run| run.0 == task).next() {
                        timetable.note(pipeline, revision, next);
                    }
                    continue;
                }
                () = tokio::time::sleep_until(next_look.min(next_poll)) => {}
            }
            if Instant::now() >= next_poll {
                if let Some(polled) = stop.run_until_cancelled(timetable.refresh(&self)).await {
                    trouble.note("look for due sources", polled);
                }
                next_poll = Instant::now() + POLL_EVERY;
            }
            next_look = next_poll;
            for (pipeline, wait) in timetable.waits(self.base.now()).filter(|(_, wait)| *wait < POLL_EVERY) {
                if !wait.is_zero() {
                    next_look = next_look.min(Instant::now() + wait.max(LOOKS_APART));
                } else if let Vacant(free) = running.entry(pipeline.key) {
                    let trigger = if timetable.requested.contains(&pipeline.key) {
                        Trigger::Requested
                    } else {
                        Trigger::Due(starts.clone())
                    };
                    let task = runs.spawn(self.clone().attend(pipeline.clone(), trigger, stop.clone()));
                    free.insert((task.id(), pipeline.revision));
                }
            }
        }
        while runs.join_next().await.is_some() {}
    }

    async fn attend(self: Arc<Self>, pipeline: Arc<PipelineRevision>, why: Trigger, stop: CancellationToken) -> Next {
        match self.run_due(&pipeline, &why, &stop).await {
            Ok(next) => next,
            // The pipeline's status shows which kind or secret this process lacks.
            Err(error) if error.kind() == ErrorKind::Settings => Next::Rest(REPLAN_EVERY),
            Err(error) => {
                tracing::warn!(pipeline = pipeline.spec.slug, %error, "fetching stopped, and will go on");
                Next::Rest(REST_AFTER_ERROR)
            }
        }
    }

    async fn run_due(
        self: &Arc<Self>,
        pipeline: &Arc<PipelineRevision>,
        trigger: &Trigger,
        stop: &CancellationToken,
    ) -> Result<Next> {
        let parts = self.catalog.runnable(pipeline).await?;
        if !parts.transport.fetches() {
            return Ok(Next::Never);
        }
        let place = match trigger {
            Trigger::Due(starts) => stop.run_until_cancelled(starts.acquire()).await,
            Trigger::Requested => None,
        };
        if stop.is_cancelled() || !self.catalog.recent_snapshot().await?.has(pipeline) {
            return Ok(Next::Rest(POLL_EVERY));
        }
        let Some(guard) = self.hold_source(pipeline.key).await? else {
            return Ok(Next::Rest(REST_WHILE_BUSY));
        };
        drop(place);
        let next = async {
            let bookmark = self.bookmark(pipeline).await?;
            let request =
                if matches!(trigger, Trigger::Requested) { self.next_request(pipeline.key).await? } else { None };
            let due = bookmark.value.due_at(pipeline, self.base.watch());
            if request.is_none() && due > self.base.now() {
                return Ok(Next::At(due));
            }
            let asked = request.as_ref().map(|request| request.value.clone());
            let run = Run::begin(self, pipeline, &parts, &guard, bookmark, asked).await?;
            let (record, due) = run.complete(stop, &mut |_| {}).await?;
            if record.outcome == RunOutcome::Interrupted {
                // Its request stays, for the run that follows.
                return Ok(Next::Rest(POLL_EVERY));
            }
            if let Some(request) = &request {
                self.close_request(request).await?;
            }
            let is_paged = !streams(&*parts.transport);
            if is_paged
                && record.outcome == RunOutcome::Complete
                && request.is_none_or(|it| it.value.backfill.is_none())
            {
                show_lag(pipeline, self.base.now().since(record.started_at));
            }
            Ok(Next::At(due))
        };
        let next = Box::pin(next).await;
        guard.release().await;
        next
    }
}
