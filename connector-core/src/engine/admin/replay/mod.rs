//! Sending stored records again, under the settings of today.

mod correct;
mod disputes;
mod successors;

use std::collections::HashMap;
use std::ops::AddAssign;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;

use disputes::Disputes;
use successors::Successor;

use super::AdminService;
use crate::engine::base::Walk;
use crate::engine::catalog::PipelineRevision;
use crate::engine::delivery::Moves;
use crate::engine::intake::{Incoming, is_full};
use crate::mapper::Filters;
use crate::memory::Room;
use crate::model::{Arrival, AsOf, Origin, Payload, PayloadId, Record, RecordFilter, Resend, Stage, State, Traits};
use crate::reader::{Source, Start};
use crate::rules::{Event, IntakePolicy};
use crate::store::{Intake, Patch, Update};
use crate::{ErrorKind, Result};

/// How to replay.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct ReplayOptions {
    /// Also send a record whose id has a later version, which the receiver will then hold in its place. What has been
    /// withdrawn stays so.
    pub force: bool,
    /// Count, but change nothing.
    pub dry_run: bool,
}

impl ReplayOptions {
    setters! {
        it;
        /// Sets [`force`](#structfield.force).
        force(force: bool) => it.force = force;
        /// Sets [`dry_run`](#structfield.dry_run).
        dry_run(dry_run: bool) => it.dry_run = dry_run;
    }
}

/// What a replay did, or would do, with the records that it picked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Replayed {
    /// Put back in the queue, copied into a new record, or read at last.
    pub replayed: u64,
    /// Left alone, since their id has a later version or has been withdrawn.
    pub outdated: u64,
    /// Left alone, since they have been replayed already, as new records that stand in their place.
    pub copied: u64,
    /// Rejects that still cannot be read.
    pub unreadable: u64,
    /// Left alone, since retention or an erasure wiped their content.
    pub wiped: u64,
    /// For a dry run, the moment of these counts. A replay under it reaches nothing else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub as_of: Option<AsOf>,
}

impl AddAssign for Replayed {
    fn add_assign(&mut self, more: Self) {
        self.replayed += more.replayed;
        self.outdated += more.outdated;
        self.copied += more.copied;
        self.unreadable += more.unreadable;
        self.wiped += more.wiped;
    }
}

/// The commit that replays one page of records.
struct Plan<'a> {
    admin: &'a AdminService<'a>,
    pipeline: &'a PipelineRevision,
    force: bool,
    filters: Filters,
    is_followed: bool,
    payloads: HashMap<PayloadId, Payload>,
    moves: Moves<'a>,
    intakes: Vec<Incoming>,
    /// For what rejects turn out to hold.
    room: &'a mut Room,
    outcome: Replayed,
    /// Why the last reject still cannot be read.
    unreadable: Option<String>,
}

impl AdminService<'_> {
    pub(crate) async fn replay(&self, slug: &str, filter: &RecordFilter, options: ReplayOptions) -> Result<Replayed> {
        let pipeline = self.find(slug).await?;
        pipeline.require_in_use(ErrorKind::Disabled)?;
        let mut filter = filter.clone();
        let names_ids = !filter.ids.is_empty() || !filter.external_ids.is_empty();
        if filter.states.is_empty() && !(options.force && names_ids) {
            filter.states = vec![State::Failed, State::Dead];
        }
        let mut replayed = Replayed::default();
        if options.dry_run {
            replayed.as_of = Some(*filter.as_of.get_or_insert(self.base.moment_of(pipeline.key).await?));
        }
        let seen = filter.as_of;
        // Who picks one reject has chosen between it and its twin.
        let mut disputes = (filter.ids.len() != 1).then(Disputes::default);
        let mut walk = self.base.walk(pipeline.key, filter).await?.with_content();
        while let Some(page) = walk.page().await? {
            let outcome = self.replay_page(&pipeline, (&mut walk, page), options, seen, disputes.as_mut()).await;
            replayed += walk.advance(outcome).await?;
        }
        Ok(replayed)
    }

    /// Replays as much of the page as fits in a commit.
    async fn replay_page(
        &self,
        pipeline: &PipelineRevision,
        (walk, mut page): (&mut Walk<'_>, Vec<Record>),
        options: ReplayOptions,
        seen: Option<AsOf>,
        mut disputes: Option<&mut Disputes>,
    ) -> Result<Replayed> {
        page.retain(is_replayable);
        let successors = self.successors(pipeline, &page, options.force, seen).await?;
        let mut plan = self.plan(pipeline, &page, options.force, &mut walk.room).await?;
        let has_disputes = disputes.is_some() && page.iter().any(|record| record.traits.disputed_under.is_some());
        let standing = match has_disputes {
            true => Some(self.catalog.runnable(pipeline).await?.reader.identity_fingerprint()),
            false => None,
        };
        let mut left = None;
        for record in &page {
            match successors.get(&record.id) {
                Some(Successor::Version(_)) => plan.outcome.outdated += 1,
                Some(Successor::Copy(_)) => plan.outcome.copied += 1,
                // Nothing has changed that could settle it, and read alone it would pass.
                None if standing.is_some() && record.traits.disputed_under == standing => plan.outcome.unreadable += 1,
                None if !is_full(&plan.intakes) && plan.add_unless_twin(record, disputes.as_deref_mut()).await? => {}
                None => {
                    left = Some(record.id);
                    break;
                }
            }
        }
        let mut outcome = plan.outcome;
        if !options.dry_run && outcome.replayed + outcome.unreadable > 0 {
            outcome = plan.commit("replay").await?;
        }
        left.into_iter().for_each(|record| walk.end_page_before(record));
        Ok(outcome)
    }

    async fn plan<'a>(
        &'a self,
        pipeline: &'a PipelineRevision,
        records: &[Record],
        force: bool,
        room: &'a mut Room,
    ) -> Result<Plan<'a>> {
        Ok(Plan {
            admin: self,
            pipeline,
            force,
            filters: Filters::new(&pipeline.spec)?,
            is_followed: self.catalog.known_snapshot().followers_of(&pipeline.spec.slug).next().is_some(),
            payloads: self.base.payloads_of(pipeline.key, records).await?,
            moves: self.moves(pipeline),
            intakes: Vec::new(),
            room,
            outcome: Replayed::default(),
            unreadable: None,
        })
    }
}

fn is_replayable(record: &Record) -> bool {
    match record.state {
        State::Held => record.is_held_withdrawal(),
        State::Waiting | State::Sending => false,
        // Such a reject has been read, and what it held has records of its own.
        State::Superseded => record.reject.is_none(),
        _ => true,
    }
}

impl Plan<'_> {
    /// False if the record holds so much that it must be the first of a commit.
    async fn add(&mut self, record: &Record, also: Update) -> Result<bool> {
        match (record.content(), record.reject) {
            (None, _) => self.outcome.wiped += 1,
            (Some(content), Some(stage)) => return self.read_again(record, content.clone(), stage, also).await,
            (Some(content), None) if record.state.is_settled() => self.copy(record, content, Event::Copy, also),
            // A follower sees only new records.
            (Some(content), None) if self.is_followed && also.correction.is_some() => {
                self.copy(record, content, Event::Supersede, also);
            }
            (Some(_), None) => {
                let hold = self.admin.intake.intake_policy(self.pipeline).hold
                    && record.release.is_none()
                    && record.traits.withdrawal.is_none();
                let also = Update { resend: self.force.then_some(Resend::Force), ..also };
                self.outcome.replayed += self.moves.add([record], Event::Replay { hold }, None, also);
            }
        }
        Ok(true)
    }

    async fn add_unless_twin(&mut self, record: &Record, disputes: Option<&mut Disputes>) -> Result<bool> {
        if let Some(disputes) = disputes.filter(|_| record.reject.is_some()) {
            let first = self.origin(record).replay_of.unwrap_or(record.payload);
            if let Some(why) = disputes.reason(self.admin, self.pipeline, (record, first), self.room).await? {
                self.keep_reject(record, why, Update::default());
                return Ok(true);
            }
        }
        self.add(record, Update::default()).await
    }

    fn keep_reject(&mut self, record: &Record, why: &str, also: Update) {
        self.moves.add([record], Event::Amend, Some(why), Update { error: Patch::Set(why.to_owned()), ..also });
        self.outcome.unreadable += 1;
        self.unreadable = Some(why.to_owned());
    }

    fn copy(&mut self, record: &Record, content: &[u8], event: Event, also: Update) {
        // This is also the guard by which only one of two clicks gets through.
        self.moves.add([record], event, None, Update { correction: also.correction, ..Update::default() });
        let arrival = record.copy(self.filters.judge(content, &record.traits).unwrap_or_default());
        let blank = self.admin.intake.blank_intake(self.pipeline, self.origin(record));
        self.take_in(record, Intake { arrivals: vec![arrival], ..blank }.into(), true);
    }

    async fn read_again(&mut self, record: &Record, body: Bytes, stage: Stage, also: Update) -> Result<bool> {
        let parts = self.admin.catalog.runnable(self.pipeline).await?;
        let traits = Traits { disputed_under: None, ..record.traits.clone() };
        let start = Start { stage, traits, is_corrected: record.correction.is_some(), ..Start::default() };
        let source = Source { body, origin: self.origin(record), start };
        let held = self.room.bytes();
        let mut incoming = self.admin.intake.read_payload(self.pipeline, &parts.reader, source, self.room).await?;
        if let [Arrival { reject: Some((_, why)), .. }] = &incoming.intake.arrivals[..] {
            self.keep_reject(record, why, also);
            self.room.settle_at(held);
            return Ok(true);
        } else if incoming.is_large() && !self.intakes.is_empty() {
            return Ok(false);
        }
        let source = record.id;
        // A reject that is a whole body has no row of its own to pass on.
        let is_whole = stage == Stage::Body && (record.row == 1 || incoming.items() > 1);
        let row = (!is_whole).then_some(record.row);
        incoming.edit(move |arrival| (arrival.replay_of, arrival.row) = (Some(source), row.unwrap_or(arrival.row)));
        let event = if record.state.is_settled() { Event::Copy } else { Event::Supersede };
        self.moves.add([record], event, Some("it was read at last"), also);
        self.take_in(record, incoming, false);
        Ok(true)
    }

    fn origin(&self, record: &Record) -> Origin {
        self.payloads.get(&record.payload).map(Payload::replay_origin).unwrap_or_default()
    }

    /// Neighbours from one payload share one that has no body.
    fn take_in(&mut self, record: &Record, mut incoming: Incoming, repeat: bool) {
        self.outcome.replayed += 1;
        let intake = &mut incoming.intake;
        intake.policy =
            IntakePolicy { repeat, force: self.force, fetched: intake.origin.run.is_some(), ..intake.policy };
        intake.digest = self.payloads.get(&record.payload).map(|payload| payload.digest).unwrap_or_default();
        (intake.body, intake.parents.childless, intake.parents.matched) = Default::default();
        let last = self.intakes.last_mut().map(|last| &mut last.intake);
        match last.filter(|last| repeat && last.policy == intake.policy && last.origin == intake.origin) {
            Some(last) => last.arrivals.append(&mut intake.arrivals),
            None => self.intakes.push(incoming),
        }
    }

    async fn commit(mut self, action: &str) -> Result<Replayed> {
        let entry = self.moves.audit(action, self.force.then_some("forced"));
        let repeats = Vec::from_iter(self.intakes.iter().map(|incoming| incoming.intake.policy.repeat));
        let receipts =
            self.admin.intake.commit_and_count(self.moves.into_commit().with_entry(entry), self.intakes).await?;
        self.admin.base.wakes.wake(self.pipeline.key);
        // Only the store can tell, under its lock, what has arrived by now.
        for (is_repeat, receipt) in repeats.into_iter().zip(receipts) {
            let is_all_outdated = receipt.outdated > 0 && receipt.outdated == receipt.records;
            let outdated = if is_repeat { receipt.outdated } else { u64::from(is_all_outdated) };
            self.outcome.replayed -= outdated;
            self.outcome.outdated += outdated;
        }
        Ok(self.outcome)
    }
}
