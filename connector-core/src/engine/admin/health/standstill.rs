//! Work that is due, and that nothing does.

use std::time::Duration;

use super::concern::{Concern, Trouble, counted};
use crate::Result;
use crate::engine::admin::AdminService;
use crate::engine::catalog::PipelineRevision;
use crate::engine::delivery::CallRecord;
use crate::model::{Counts, FaultSide, RecordFilter, State, Timestamp};
use crate::rules::Backoff;
use crate::store::RecordQuery;

/// How long work may stand still, beyond the pipeline's own intervals and time-outs.
const STILL_FOR: Duration = Duration::from_secs(60);

fn queued(counts: &Counts) -> u64 {
    counts.of(State::Waiting) + counts.of(State::Sending)
}

impl AdminService<'_> {
    pub(super) async fn stuck_backlog(&self, pipeline: &PipelineRevision, counts: &Counts) -> Result<Option<Concern>> {
        let Some(since) = self.still_since(pipeline, counts).await? else { return Ok(None) };
        let (records, home) = (counted(queued(counts), "record"), format!("/pipelines/{}", pipeline.spec.slug));
        let concern =
            |side, summary| Concern::new(Trouble::StuckBacklog, side, since, summary).touching(queued(counts));
        if pipeline.spec.is_paused() {
            let paused = concern(FaultSide::Connector, format!("A pause holds {records} back")).passing_if(true);
            return Ok(Some(paused.advise("Resume the pipeline to send them.", "See the pipeline", home)));
        }
        let stuck = |side| concern(side, format!("A backlog of {records} is not moving"));
        // Members go after their parents, so the first pipeline up the chain that has a backlog sets their pace.
        let pipelines = self.catalog.known_snapshot();
        let mut ahead = None;
        while let Some(next) = pipelines.followed_by(ahead.as_ref().map_or(pipeline, |(it, _)| *it))
            && let Some(counts) = self.base.store.counts(&[next.key]).await?.pop().filter(|it| queued(it) > 0)
        {
            ahead = Some((&**next, counts));
        }
        let Some((ahead, counts)) = ahead else {
            let advice = "See that a process with the push role is running, and can build this pipeline.";
            return Ok(Some(stuck(FaultSide::Connector).advise(advice, "See its calls", format!("{home}/calls"))));
        };
        let side = match self.base.value::<Backoff>(ahead.key).await?.and_then(|backoff| backoff.fault) {
            Some(_) => FaultSide::Receiver,
            None if self.still_since(ahead, &counts).await?.is_some() => FaultSide::Connector,
            None => return Ok(None),
        };
        let (advice, parents) = ("They go after their parents, which are held up.", &ahead.spec.slug);
        let symptom = Concern { is_symptom: true, ..stuck(side) };
        Ok(Some(symptom.advise(advice, "See the parents", format!("/pipelines/{parents}"))))
    }

    /// Since when its queue has stood still, if that is for longer than its pace explains.
    async fn still_since(&self, pipeline: &PipelineRevision, counts: &Counts) -> Result<Option<Timestamp>> {
        let (spec, now) = (&pipeline.spec, self.base.now());
        let allowed = STILL_FOR.saturating_add(spec.delivery.interval.0).saturating_add(spec.delivery.timeout.0);
        let may_be_stuck = |since: Timestamp| spec.is_paused() || now.since(since) > allowed;
        if queued(counts) == 0 || !counts.oldest_pending.is_some_and(may_be_stuck) {
            return Ok(None);
        }
        Ok(self.last_movement(pipeline).await?.filter(|moved| may_be_stuck(*moved)))
    }

    /// When the queue's head last changed: it came, the record before it left, or a call was made.
    async fn last_movement(&self, pipeline: &PipelineRevision) -> Result<Option<Timestamp>> {
        let all = RecordFilter::all().pipeline(pipeline.key);
        let Some(head) = self.first(all.clone().state(State::Waiting).state(State::Sending)).await? else {
            return Ok(None);
        };
        let before = RecordQuery { after: Some(head.id), ..RecordQuery::new(all, 1).newest_first() };
        let left = self.base.store.records(&before).await?.pop().map(|record| record.updated_at);
        let called = self.catalog.log_of::<CallRecord>(pipeline.key, 1).await?.pop().map(|call| call.at);
        Ok(Some(head.updated_at).max(left).max(called))
    }

    pub(super) async fn unread_source(
        &self,
        pipeline: &PipelineRevision,
        counts: &Counts,
        fetch_due: Option<Timestamp>,
    ) -> Result<Option<Concern>> {
        if !pipeline.spec.is_enabled() || pipeline.spec.is_paused() {
            return Ok(None);
        }
        let (due, advice) = match pipeline.spec.follows() {
            Some(_) => {
                // One that is catching up has old parents to read.
                let due = self.first_unread_by(pipeline).await?.and_then(|due| counts.last_arrival.max(Some(due)));
                (due, "See that a worker is running.")
            }
            None => (fetch_due, "See that a process with the fetch role is running, or raise the fetch interval."),
        };
        let allowed = STILL_FOR.saturating_add(pipeline.source_patience());
        let is_overdue = |since: &Timestamp| self.base.now().since(*since) > allowed;
        let Some(due) = due.filter(is_overdue) else {
            return Ok(None);
        };
        // It may have been made, or resumed, only now.
        let changes = self.catalog.changes_since(self.caller, &pipeline.spec.slug, pipeline.revision - 1).await?;
        let since = changes.iter().map(|change| change.at).fold(due.max(pipeline.stored.created_at), Ord::max);
        let unread = Concern::new(Trouble::UnreadSource, FaultSide::Connector, since, "Nothing is reading its source");
        let home = format!("/pipelines/{}", pipeline.spec.slug);
        Ok(is_overdue(&since).then(|| unread.advise(advice, "See the pipeline", home)))
    }
}
