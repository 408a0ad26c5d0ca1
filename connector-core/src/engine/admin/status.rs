//! How the pipelines stand.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;

use super::AdminService;
use super::health::{Concern, Faults};
use crate::engine::access::Redact;
use crate::engine::catalog::{PipelineRevision, Runnable};
use crate::engine::intake::{Bookmark, FetchRun};
use crate::mapper::Drift;
use crate::model::{Activity, AsOf, Category, Counts, Fault, FaultSide, RecordFilter, State, Timestamp};
use crate::rules::Backoff;
use crate::transport::streams;
use crate::{ErrorKind, Result};

/// So many parents in a row in which `each.path` finds nothing mean that it is wrong.
const MOST_UNMATCHED: u64 = 50;

/// How one pipeline stands. `received` always equals `duplicates` plus the sum of `states`.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Status {
    /// Its slug.
    pub slug: String,
    /// Its label.
    pub name: Option<String>,
    /// Whose it is.
    pub tenant: String,
    /// Nothing about it needs a person.
    pub healthy: bool,
    /// Why it is not healthy, the gravest first.
    pub concerns: Vec<Concern>,
    /// Whether it accepts and fetches.
    pub enabled: bool,
    /// Whether fetching and delivery are stopped.
    pub paused: bool,
    /// Whether it was retired.
    pub retired: bool,
    /// Every item that was acknowledged, and every record that a replay made.
    pub received: u64,
    /// Items that we already had.
    pub duplicates: u64,
    /// Parents in which `each` found no member. They are no records, and no part of `received`.
    pub childless: u64,
    /// The records in each state. Every state is there.
    #[serde(flatten)]
    pub states: BTreeMap<State, u64>,
    /// Of those that are held, the withdrawals that a person must see to.
    pub held_withdrawals: u64,
    /// Of those that are held, the members whose parent has not been delivered.
    pub held_members: u64,
    /// The ids that a complete read lacked, if they are too many to withdraw unconfirmed.
    pub missing: u64,
    /// The pipeline that it takes its input from.
    pub follows: Option<String>,
    /// The moment of these counts. An act under it reaches nothing that has arrived or changed since.
    pub as_of: AsOf,
    /// When the oldest record of the backlog was received.
    pub oldest_pending: Option<Timestamp>,
    /// When something new last arrived.
    pub last_arrival: Option<Timestamp>,
    /// Nothing new has arrived for longer than its `quiet_after`.
    pub quiet: bool,
    /// Whether its source has to be asked.
    pub fetches: bool,
    /// Where its next fetch starts.
    pub position: Option<String>,
    /// The fetch run in progress, or else the last one.
    pub last_fetch: Option<FetchRun>,
    /// What holds it up.
    pub fault: Option<Fault>,
    /// Why the writes of the process that was asked keep failing, as on a full disk. That holds up every pipeline.
    pub store_fault: Option<Fault>,
    /// Where its mapping and its recent records have come apart.
    pub drift: Drift,
    /// When its back-off ends.
    pub resumes_at: Option<Timestamp>,
}

impl Status {
    /// The records in one state.
    pub fn count(&self, state: State) -> u64 {
        self.states.get(&state).copied().unwrap_or(0)
    }

    /// The records that will be sent with no help from an operator.
    pub fn backlog(&self) -> u64 {
        self.count(State::Waiting) + self.count(State::Sending) + self.count(State::Failed)
    }

    /// The held records of an export, which wait for a decision.
    pub fn undecided(&self) -> u64 {
        self.count(State::Held).saturating_sub(self.held_withdrawals + self.held_members)
    }

    fn new(pipeline: &PipelineRevision, counts: &Counts, now: Timestamp) -> Self {
        let spec = &pipeline.spec;
        let silence = now.since(counts.last_arrival.unwrap_or(pipeline.stored.created_at));
        Self {
            slug: spec.slug.clone(),
            name: spec.name.clone(),
            tenant: spec.tenant_name().to_owned(),
            enabled: spec.is_enabled(),
            paused: spec.is_paused(),
            retired: pipeline.stored.retired,
            received: counts.received,
            duplicates: counts.duplicates,
            childless: counts.childless,
            states: State::ALL.iter().map(|&state| (state, counts.of(state))).collect(),
            follows: spec.follows().map(str::to_owned),
            as_of: counts.as_of(),
            oldest_pending: counts.oldest_pending,
            last_arrival: counts.last_arrival,
            quiet: spec.is_enabled() && spec.quiet_after.is_some_and(|allowed| silence > allowed.0),
            ..Self::default()
        }
    }
}

impl AdminService<'_> {
    pub(crate) async fn status(&self, slug: &str) -> Result<Status> {
        Ok(self.statuses_of(&[self.find(slug).await?]).await?.pop().unwrap_or_default())
    }

    pub(crate) async fn statuses(&self) -> Result<Vec<Status>> {
        self.statuses_of(&self.pipelines().await?).await
    }

    pub(crate) async fn activity(&self, since: Timestamp) -> Result<BTreeMap<String, Vec<Activity>>> {
        let pipelines: HashMap<_, _> =
            self.pipelines().await?.into_iter().map(|pipeline| (pipeline.key, pipeline)).collect();
        let mut by_slug: BTreeMap<String, Vec<Activity>> = BTreeMap::new();
        for hour in self.base.store.activity(&Vec::from_iter(pipelines.keys().copied()), since).await? {
            if let Some(pipeline) = pipelines.get(&hour.pipeline) {
                by_slug.entry(pipeline.spec.slug.clone()).or_default().push(hour);
            }
        }
        Ok(by_slug)
    }

    async fn statuses_of(&self, pipelines: &[Arc<PipelineRevision>]) -> Result<Vec<Status>> {
        let store_fault = self.base.write_fault().await;
        let keys: Vec<_> = pipelines.iter().map(|pipeline| pipeline.key).collect();
        let counts = self.base.store.counts(&keys).await?;
        let mut backoffs = self.base.by_pipeline::<Backoff>().await?;
        let mut bookmarks = match pipelines {
            [only] => [(only.key, self.intake.bookmark(only).await?.value)].into(),
            _ => self.base.by_pipeline::<Bookmark>().await?,
        };
        let mut statuses = Vec::with_capacity(pipelines.len());
        for (pipeline, counts) in pipelines.iter().zip(&counts) {
            let backoff = backoffs.remove(&pipeline.key).unwrap_or_default();
            let bookmark = bookmarks.remove(&pipeline.key).unwrap_or_default().under(pipeline);
            let mut status = Status::new(pipeline, counts, self.base.now());
            let next_run = bookmark.running.is_none().then(|| bookmark.due_at(pipeline, self.base.watch()));
            let last_fetch = bookmark.running.or(bookmark.last);
            let parts = self.catalog.runnable(pipeline).await;
            // Where this process cannot build it, another may have run it.
            status.fetches = parts.as_ref().map_or(last_fetch.is_some(), |parts| parts.transport.fetches());
            if status.fetches {
                (status.position, status.last_fetch) = (bookmark.position, last_fetch);
            }
            if counts.of(State::Held) > 0 {
                self.add_held(pipeline, &mut status).await?;
            }
            let faults = if status.retired {
                Faults { cannot_run: retired_too_soon(pipeline, counts), ..Faults::default() }
            } else {
                status.resumes_at = backoff.until(self.base.watch());
                Faults {
                    store: store_fault.clone(),
                    cannot_run: self.cannot_run(&parts)?,
                    // With nothing to send, no call could show that it has passed.
                    receiver: backoff.fault.filter(|_| counts.backlog() + counts.of(State::Dead) > 0),
                    source: bookmark.failure.filter(|_| status.fetches).map(|it| it.fault),
                    missing: self.intake.vanished(pipeline).await?.map(|it| (it.count, it.fault(&status.slug))),
                    no_members: missed_members(pipeline, counts),
                    quiet_since: status.quiet.then(|| counts.last_arrival.unwrap_or(pipeline.stored.created_at)),
                    drift: match &parts {
                        Ok(parts) => self.drift_at(pipeline, parts, counts.as_of()).await?,
                        Err(_) => Drift::default(),
                    },
                    fetches: status.fetches,
                    fetch_due: next_run.filter(|_| parts.is_ok_and(|it| status.fetches && !streams(&*it.transport))),
                }
            };
            let held = [status.held_withdrawals, status.held_members, status.undecided()];
            let concerns = Box::pin(self.concerns(pipeline, counts, &faults, held)).await?;
            statuses.push(Status {
                healthy: concerns.is_empty(),
                concerns,
                fault: faults.first().cloned(),
                missing: faults.missing.map_or(0, |(count, _)| count),
                store_fault: faults.store,
                drift: faults.drift,
                ..status
            });
        }
        Ok(statuses)
    }

    /// Tells the held records apart. A withdrawal has a category and a reason, and a member only a reason.
    async fn add_held(&self, pipeline: &PipelineRevision, status: &mut Status) -> Result<()> {
        let mut held = RecordFilter::all().pipeline(pipeline.key).state(State::Held);
        held.category = status.follows.is_none().then_some(Category::Configuration);
        for tally in self.base.store.tally(&held).await? {
            match (tally.category, tally.error) {
                (Some(_), _) => status.held_withdrawals += tally.count,
                (None, Some(_)) => status.held_members += tally.count,
                (None, None) => {}
            }
        }
        Ok(())
    }

    /// Makes events of the faults that begin or end with no commit of their own: those of the data, and
    /// that of a source which is no longer read.
    pub(crate) async fn announce_faults(&self) -> Result<()> {
        let pipelines = self.pipelines().await?;
        let counts = self.base.store.counts(&Vec::from_iter(pipelines.iter().map(|pipeline| pipeline.key))).await?;
        let raised = self.base.raised_faults().await?;
        for (pipeline, counts) in pipelines.iter().zip(&counts) {
            let is_raised = |side| raised.contains(&(pipeline.key, side));
            let missed = self.intake.vanished(pipeline).await?.map(|vanished| vanished.fault(&pipeline.spec.slug));
            let missed = missed.or_else(|| missed_members(pipeline, counts));
            if missed.is_some() != is_raised(FaultSide::Data) {
                self.base.commit(self.base.fault_change(pipeline.key, FaultSide::Data, missed.as_ref()).await?).await?;
            }
            let is_unread = async || {
                pipeline.stored.retired || self.catalog.runnable(pipeline).await.is_ok_and(|it| !it.transport.fetches())
            };
            if is_raised(FaultSide::Source) && is_unread().await {
                self.base.commit(self.base.fault_change(pipeline.key, FaultSide::Source, None).await?).await?;
            }
        }
        Ok(())
    }

    /// The kind, key or secret that this process lacks for a pipeline.
    fn cannot_run(&self, parts: &Result<Arc<Runnable>>) -> Result<Option<(FaultSide, Fault)>> {
        let lack = match parts {
            Ok(parts) => parts.lacking.as_ref(),
            Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error.clone()),
            Err(error) => Some(error),
        };
        Ok(lack.map(|error| {
            let side = match error.problems().first().and_then(|problem| problem.key.split('.').next()) {
                Some("transport" | "authentication") => FaultSide::Source,
                Some("delivery") => FaultSide::Receiver,
                _ => FaultSide::Connector,
            };
            (side, Fault::new(Category::Configuration, error, self.base.now()))
        }))
    }
}

fn retired_too_soon(pipeline: &PipelineRevision, counts: &Counts) -> Option<(FaultSide, Fault)> {
    let reason = "records arrived while it was being retired; apply it again to deliver them";
    let since = counts.last_arrival.unwrap_or(pipeline.stored.created_at);
    (counts.unsettled() > 0).then(|| (FaultSide::Connector, Fault::new(Category::Configuration, reason, since)))
}

fn missed_members(pipeline: &PipelineRevision, counts: &Counts) -> Option<Fault> {
    let is_missed = pipeline.spec.each.is_some() && !pipeline.stored.retired && counts.unmatched >= MOST_UNMATCHED;
    is_missed.then(|| {
        let reason = format!(
            "`each.path` matched in none of the last {} parents, so they gave no records; point it at their members",
            counts.unmatched
        );
        Fault::new(Category::Configuration, reason, counts.last_arrival.unwrap_or(pipeline.stored.created_at))
    })
}

impl Redact for Status {
    fn redact(&mut self) {
        self.last_fetch.iter_mut().for_each(|run| run.withdrawn.clear());
        self.drift.unmapped.clear();
        self.concerns.redact();
    }
}
