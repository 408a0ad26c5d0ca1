//! Taking in the records of the pipeline that is followed, in the order received.
//!
//! That pipeline has decided which of an id's versions stands, at times against their numbers. So members have none.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;

use super::unread::LARGEST_COMMIT;
use super::{Incoming, IntakeService};
use crate::engine::access::Caller;
use crate::engine::base::{DocumentType, LARGEST_READ_BYTES};
use crate::engine::catalog::{PipelineRevision, Progress, Runnable};
use crate::memory::Room;
use crate::model::{Arrival, Digest, Origin, Payload, Record, RecordFilter, RecordId, Roster, Stage, State, Traits};
use crate::reader::{Source, Start, reject};
use crate::rules::Redelivery;
use crate::store::{Commit, Expect, RecordQuery};
use crate::task::retry_on_conflict;
use crate::{ErrorKind, Result};

const PAGE: usize = 500;

impl IntakeService {
    /// Takes the next commit's worth. Returns whether more may follow.
    pub(crate) async fn follow(&self, follower: &PipelineRevision, followed: &PipelineRevision) -> Result<bool> {
        let stored = self.catalog.progress(follower).await?;
        let mut progress = stored.value;
        let mut room = self.base.memory.reading.room();
        room.resize(LARGEST_READ_BYTES).await?;
        let all = RecordQuery::new(RecordFilter::all().pipeline(followed.key), PAGE).with_content(LARGEST_READ_BYTES);
        let page = self.base.store.records(&RecordQuery { after: Some(progress.after), ..all }).await?;
        if page.is_empty() && progress.reset.take().is_none() {
            return Ok(false);
        }
        let parts = self.catalog.runnable(follower).await?;
        let route = parts.mapping.route;
        let redelivery = progress.reset.map(|(up_to, resend)| Redelivery::new(up_to, (!resend).then_some(route)));
        let overtaken = self.overtaken(followed, &page).await?;
        let origins = self.base.payloads_of(followed.key, &page).await?;
        let (mut payloads, mut weight) = (Vec::<Incoming>::new(), 0);
        for record in &page {
            if is_to_follow(record) && !overtaken.contains(&record.id) {
                let origin = self.origin_of(follower, followed, origins.get(&record.payload));
                let mut incoming = self.read_followed(follower, &parts, record, origin, &mut room).await?;
                if incoming.is_large() && !payloads.is_empty() {
                    break;
                }
                incoming.intake.policy.redelivery = redelivery;
                weight += incoming.weight();
                gather(&mut payloads, incoming);
            }
            progress.after = record.id;
            if weight >= LARGEST_COMMIT {
                break;
            }
        }
        let commit = Commit::of([progress.write(follower.key, Expect::Revision(stored.revision))]);
        match self.commit_and_count(commit, payloads).await {
            // Another process has taken them.
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(true),
            other => other.map(|_| true),
        }
    }

    /// Those whose id has since been delivered anew or withdrawn, so that their members are old news.
    async fn overtaken(&self, followed: &PipelineRevision, page: &[Record]) -> Result<HashSet<RecordId>> {
        let newest =
            self.base.newest_of_each(followed.key, page.iter().flat_map(|it| &it.external_id), State::STANDING).await?;
        let is_overtaken = |record: &&Record| {
            let newest = record.external_id.as_ref().and_then(|id| newest.get(id));
            newest.is_some_and(|it| it.id > record.id && (it.state == State::Delivered || it.takes_back()))
        };
        Ok(page.iter().filter(is_overtaken).map(|record| record.id).collect())
    }

    fn origin_of(&self, follower: &PipelineRevision, followed: &PipelineRevision, payload: Option<&Payload>) -> Origin {
        let mut origin = follower.origin(format!("pipeline:{}", followed.spec.slug), self.base.now());
        if let Some(Payload { origin: first, .. }) = payload {
            origin.source = follower.spec.platform.as_ref().unwrap_or(&first.source).clone();
            origin.retrieved_at = first.retrieved_at;
            origin.lineage.splice(..0, first.lineage.iter().cloned());
            origin.lineage.dedup();
        }
        origin
    }

    async fn read_followed(
        &self,
        follower: &PipelineRevision,
        parts: &Arc<Runnable>,
        record: &Record,
        origin: Origin,
        room: &mut Room,
    ) -> Result<Incoming> {
        let id = record.external_id.clone().unwrap_or_else(|| record.id.to_string());
        let (key, row) = (Roster::key_of(&id), record.row);
        let traits = Traits { parent: Some(key), followed: Some(record.id), withdrawal: None, ..record.traits.clone() };
        let mut incoming = Incoming::from(self.blank_intake(follower, origin.clone()));
        match (&record.traits.withdrawal, record.content()) {
            (Some(withdrawal), _) => incoming.intake.parents.rosters.push(Roster::new(key, withdrawal.for_members())),
            (None, None) => incoming.intake.arrivals.push(Arrival { traits, ..wiped(record) }),
            (None, Some(content)) => {
                let start = Start { stage: Stage::Item, traits, followed: Some(id), ..Start::default() };
                let origin = Origin { rows_before: row.saturating_sub(1), ..origin };
                let source = Source { body: content.clone(), origin, start };
                incoming = self.read_payload(follower, &parts.reader, source, room).await?;
            }
        }
        let intake = &mut incoming.intake;
        (intake.body, intake.digest, intake.origin.rows_before) = Default::default();
        intake.parents.rosters.iter_mut().for_each(|roster| (roster.row, roster.followed) = (row, Some(record.id)));
        // The followed pipeline has decided that this is what stands.
        (intake.policy.fetched, intake.policy.followed) = (true, true);
        incoming.pass_on(record.traits.trace_parent.clone());
        Ok(incoming)
    }

    /// Has a follower go through all that is stored again.
    pub(super) async fn follow_anew(&self, caller: &Caller, follower: &PipelineRevision, resend: bool) -> Result<()> {
        let up_to = RecordId::new(follower.key, self.base.moment_of(follower.key).await?.records);
        let entry = follower.audit(caller, self.base.now(), "reset", if resend { "with resend" } else { "" });
        retry_on_conflict(|| async {
            let stored = self.catalog.progress(follower).await?;
            let mut progress: Progress = stored.value;
            (progress.after, progress.reset) = (RecordId::default(), Some((up_to, resend)));
            let write = progress.write(follower.key, Expect::Revision(stored.revision));
            self.base.commit(Commit::of([write]).with_entry(entry.clone())).await
        })
        .await
    }
}

/// Whether it is neither a reject, nor erased, nor given up.
fn is_to_follow(record: &Record) -> bool {
    let is_given_up = record.state == State::Discarded && record.traits.withdrawal.is_none();
    record.reject.is_none() && record.digest != Digest::default() && record.state != State::Superseded && !is_given_up
}

/// The reject that tells of a record whose members can no longer be read.
fn wiped(record: &Record) -> Arrival {
    let reason = "retention has wiped its parent, so the members cannot be read; unless they were before, have the \
                  source send that again, as by `connector reset --resend`, and discard this";
    let digest = Digest::of(record.id.to_string());
    let reject = reject(Bytes::new(), Stage::Item, reason.to_owned());
    Arrival { row: record.row, external_id: Some(digest.to_string()), digest, ..reject }
}

/// The records of one payload share one.
fn gather(payloads: &mut Vec<Incoming>, mut next: Incoming) {
    let intake = &mut next.intake;
    let last = payloads.last_mut().map(|last| &mut last.intake);
    match last.filter(|last| last.origin == intake.origin && last.policy == intake.policy) {
        Some(last) => {
            last.arrivals.append(&mut intake.arrivals);
            last.parents.childless.append(&mut intake.parents.childless);
            last.parents.rosters.append(&mut intake.parents.rosters);
            last.parents.matched |= intake.parents.matched;
        }
        None => payloads.push(next),
    }
}
