//! Keeping followers up with the pipelines that they follow.

use std::collections::HashMap;
use std::time::Instant;

use super::AdminService;
use crate::engine::catalog::PipelineRevision;
use crate::model::{AsOf, PipelineKey, RecordFilter, State, Timestamp};
use crate::store::RecordQuery;
use crate::{ErrorKind, Result};

/// A look at the held members reads them all, so the pause after one is this many times as long as it took.
const PAUSE_PER_LOOK: u32 = 10;

/// What a worker remembers of each follower between rounds.
#[derive(Default)]
pub(crate) struct Watched(HashMap<PipelineKey, Watch>);

#[derive(Default)]
struct Watch {
    /// The revision of its progress, and the moments of it and of the followed pipeline, when there was last nothing to do.
    idle_at: Option<(u64, [AsOf; 2])>,
    next_look: Option<Instant>,
}

impl AdminService<'_> {
    /// Takes in all that a pipeline has yet to follow, and lets go the members whose parent is delivered.
    pub(crate) async fn catch_up(&self, follower: &PipelineRevision) -> Result<()> {
        let pipelines = self.catalog.known_snapshot();
        let Some(followed) = pipelines.followed_by(follower) else { return Ok(()) };
        // One that is busy always has more.
        let last = self.base.moment_of(followed.key).await?.records;
        while follower.spec.is_enabled() && self.intake.follow(follower, followed).await? {
            let progress = self.catalog.progress(follower).await?.value;
            if progress.after.number() >= last && progress.reset.is_none() {
                break;
            }
        }
        self.delivery.release_members(follower).await
    }

    /// One step for each follower, so that none holds up another. Returns whether there is more to take in.
    pub(crate) async fn follow_all(&self, watched: &mut Watched) -> Result<bool> {
        let pipelines = self.catalog.recent_snapshot().await?;
        let mut outcome = Ok(false);
        for follower in pipelines.pipelines().filter(|pipeline| !pipeline.stored.retired) {
            let Some(followed) = pipelines.followed_by(follower) else { continue };
            match self.follow_once(follower, followed, watched.0.entry(follower.key).or_default()).await {
                Ok(has_more) => outcome = outcome.map(|any| any || has_more),
                // The pipeline's status shows which kind or secret this process lacks.
                Err(error) if error.kind() == ErrorKind::Settings => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    async fn follow_once(
        &self,
        follower: &PipelineRevision,
        followed: &PipelineRevision,
        watch: &mut Watch,
    ) -> Result<bool> {
        let counts = self.base.store.counts(&[follower.key, followed.key]).await?;
        let [own, theirs] = &counts[..] else { return Ok(false) };
        let progress = self.catalog.progress(follower).await?;
        let is_behind = progress.value.after.number() < theirs.as_of().records || progress.value.reset.is_some();
        let has_more = is_behind && follower.spec.is_enabled() && self.intake.follow(follower, followed).await?;
        let now = Some((progress.revision, [own.as_of(), theirs.as_of()]));
        if watch.idle_at == now {
            return Ok(has_more);
        }
        if own.of(State::Waiting) > 0 && watch.idle_at.is_none_or(|(_, [_, then])| then != theirs.as_of()) {
            self.base.wakes.wake(follower.key);
        }
        let began = Instant::now();
        if watch.next_look <= Some(began) {
            if own.of(State::Held) > 0 {
                self.delivery.release_members(follower).await?;
            }
            *watch = Watch { idle_at: now, next_look: Some(Instant::now() + began.elapsed() * PAUSE_PER_LOOK) };
        }
        Ok(has_more)
    }

    /// When the first record arrived that a follower of this pipeline has yet to take in. Retention waits for that.
    pub(super) async fn first_unfollowed(&self, pipeline: &PipelineRevision) -> Result<Option<Timestamp>> {
        let pipelines = self.catalog.known_snapshot();
        let mut arrivals = Vec::new();
        for follower in Vec::from_iter(pipelines.followers_of(&pipeline.spec.slug).filter(|it| it.spec.is_enabled())) {
            arrivals.extend(self.first_unread_by(follower).await?);
        }
        Ok(arrivals.into_iter().min())
    }

    pub(super) async fn first_unread_by(&self, follower: &PipelineRevision) -> Result<Option<Timestamp>> {
        let Some(followed) = self.catalog.known_snapshot().followed_by(follower).map(|it| it.key) else {
            return Ok(None);
        };
        let after = Some(self.catalog.progress(follower).await?.value.after);
        let next = RecordQuery { after, ..RecordQuery::new(RecordFilter::all().pipeline(followed), 1) };
        Ok(self.base.store.records(&next).await?.pop().map(|record| record.received_at))
    }
}
