//! What an answer means: for the call's records, for the back-off, and for what goes next. It does no I/O.

use std::collections::HashSet;
use std::time::Duration;

use super::Sender;
use super::claim::{Member, PlannedCall};
use super::send::{CallContext, FinishedCall};
use super::settle::{CallRecord, Outcome, Settlement};
use crate::deliverer::Reply;
use crate::model::{CallId, Category, Direction, Failure, FailureKind, Record, RecordId, State};
use crate::rules::{Backoff, Blame, Event, Outage, blame, repeats_whole};
use crate::store::Update;

const LONGEST_KEPT_REPLY: usize = 64 << 10;

pub(crate) enum Next {
    /// The run goes on, with these calls first.
    GoOn(Vec<PlannedCall>),
    EndRun,
}

pub(super) struct OutcomeTracker {
    sender: Sender,
    pub(crate) backoff: Backoff,
    pub(super) outage: Option<Outage>,
    pub(super) settlement: Settlement,
    /// The records of a call that keeps being turned away, if another should be tried in its place now.
    pub(super) wants_trial: Option<Vec<Record>>,
    /// Those records, from then on. Once the trial gets through, turning them away counts against them.
    suspects: HashSet<RecordId>,
    failures: u64,
    /// The records that were refused alone for the first time in this run, unless it has delivered any.
    refused: Option<Vec<RecordId>>,
}

impl OutcomeTracker {
    pub(crate) fn new(sender: Sender, backoff: Backoff, outage: Option<Outage>) -> Self {
        Self {
            sender,
            backoff,
            outage,
            settlement: Settlement::default(),
            wants_trial: None,
            suspects: HashSet::new(),
            failures: 0,
            refused: None,
        }
    }

    pub(super) fn call_context(&self) -> CallContext {
        CallContext { failures: self.failures, in_outage: self.outage.is_some() }
    }

    pub(super) fn owes_retrials(&self) -> bool {
        self.outage.as_ref().is_some_and(|outage| outage.over)
    }

    pub(super) fn begin_run(&mut self) {
        self.refused = Some(Vec::new());
    }

    /// When a receiver refuses several records one by one and takes none, the fault is ours. Returns those records.
    pub(super) fn end_run(&mut self) -> Option<Vec<RecordId>> {
        let refused = self.refused.take().filter(|refused| refused.len() > 1)?;
        let reason = "the receiver refused every record, each on its own; check the mapping and the delivery settings";
        self.strike(&Failure::configuration(reason), false);
        Some(refused)
    }

    pub(super) fn take_outcome(&mut self, FinishedCall { call, began, answer, took }: FinishedCall) -> Next {
        let logged = CallRecord::new(call.id, call.members.len(), answer.as_ref().err(), took);
        let failure = match answer {
            Ok(reply) => return self.replied(call, began, reply, logged),
            Err(failure) => failure,
        };
        self.settlement.calls.push(logged);
        let follows_success = self.follows_success(began);
        match failure.kind {
            FailureKind::Reject | FailureKind::Dead => self.refused(call, &failure, follows_success),
            FailureKind::Retry => {
                let records = into_records(call.members);
                let of_retries = records.iter().all(Record::has_failed);
                self.unknown(records, Some(call.id), &failure.reason, failure.from_gateway, follows_success);
                self.strike(&failure, of_retries);
                Next::EndRun
            }
            _ if self.is_singled_out(&call, &failure) => self.refused(call, &failure, follows_success),
            _ => self.turned_away(call, &failure),
        }
    }

    /// The records of a call that a worker left in flight when it died.
    pub(crate) fn abandoned(&mut self, records: Vec<Record>, call: Option<CallId>) {
        self.unknown(records, call, "the worker stopped during the call", true, false);
    }

    /// The records of a call that we dropped, to stop in time.
    pub(super) fn cut_short(&mut self, records: Vec<Record>, call: Option<CallId>) {
        self.settle(records, Event::CutShort, None, Update { call, ..Update::default() });
    }

    /// A call that was claimed, and then could not be made.
    pub(super) fn never_began(&mut self, call: PlannedCall) {
        self.settle(into_records(call.members), Event::NotTaken, None, Update::default());
    }

    pub(super) fn strike(&mut self, failure: &Failure, of_retries: bool) {
        self.strike_with(self.sender.first_delay(), failure, of_retries);
    }

    fn strike_with(&mut self, first_delay: Duration, failure: &Failure, of_retries: bool) {
        let slug = &self.sender.pipeline.spec.slug;
        tracing::warn!(pipeline = slug, category = %failure.category(), %failure, "a call failed");
        self.backoff.strike(failure, of_retries, first_delay, self.sender.now());
    }

    fn replied(&mut self, call: PlannedCall, began: CallContext, mut reply: Reply, mut logged: CallRecord) -> Next {
        let mut failures = reply.failures();
        let takes_some = !reply.others_wait && failures.len() < call.members.len();
        let also = Update { correlation_id: reply.correlation_id.clone(), ..Update::default() };
        let last_taken = (0..call.members.len()).rfind(|place| takes_some && !failures.contains_key(place));
        let of_retries = call.records().all(|record| record.has_failed() || record.was_put_off());
        let trouble = failures.values().filter(|failure| !failure.is_refusal());
        let worst = trouble.max_by_key(|failure| (failure.retry_after, failure.turns_away())).cloned();
        let mut waiting = Vec::new();
        let mut taken = Vec::with_capacity(call.members.len());
        for (place, member) in call.members.into_iter().enumerate() {
            match failures.remove(&place) {
                Some(failure) if !failure.turns_away() => {
                    let event = self.event_of_named(&member.record, &failure, takes_some, began);
                    let also = Update { call: Some(call.id), ..also.clone() };
                    self.settle(vec![member.record], event, Some(failure.reason), also);
                }
                // Under a rate limit, or when the receiver goes away, it is the last of a call that are left. They keep their turn.
                Some(failure) if Some(place) < last_taken || member.record.was_put_off() => {
                    self.put_off(member.record, failure.reason);
                }
                None if takes_some && reply.correlation_ids.contains_key(&place) => {
                    logged.delivered += 1;
                    let also = Update { correlation_id: reply.correlation_ids.remove(&place), ..also.clone() };
                    self.settle(vec![member.record], Event::Delivered, None, also);
                }
                None if takes_some => taken.push(member.record),
                _ => waiting.push(member),
            }
        }
        logged.correlation_id = reply.correlation_id;
        if takes_some {
            logged.delivered += taken.len() as u64;
            // With nothing taken it is no receipt, and no erasure could find what it quotes.
            let receipt = reply.text.filter(|_| self.sender.pipeline.spec.direction == Direction::Export);
            logged.reply = receipt.map(|text| text[..text.floor_char_boundary(LONGEST_KEPT_REPLY)].to_owned());
            self.settle(taken, Event::Delivered, None, also);
            self.got_through(began);
        }
        self.settlement.calls.push(logged);
        let Some(worst) = worst.filter(|it| !takes_some || it.turns_away() || it.retry_after.is_some()) else {
            return Next::GoOn(Vec::from_iter(self.requeue(waiting)));
        };
        if !takes_some || worst.retry_after.is_some() {
            self.failures += 1;
            // A receiver that is taking records gets only the wait that it asks for.
            self.strike_with(if takes_some { Duration::ZERO } else { self.sender.first_delay() }, &worst, of_retries);
        }
        self.settle(into_records(waiting), Event::NotTaken, None, Update::default());
        Next::EndRun
    }

    fn put_off(&mut self, record: Record, why: String) {
        let last_wait = record.due_at.map_or(Duration::ZERO, |due| due.since(record.updated_at));
        self.settle(vec![record], Event::PutOff { last_wait }, Some(why), Update::default());
    }

    /// What its failure means for one record of a call, which was not only turned away.
    fn event_of_named(&mut self, record: &Record, failure: &Failure, takes_some: bool, began: CallContext) -> Event {
        let blame = match failure.kind {
            FailureKind::Dead => Blame::ForGood,
            _ if takes_some => Blame::Record,
            _ => self.blame_named(record, began),
        };
        match failure.is_refusal() {
            true => Event::Refused(Category::Permanent, blame),
            false => Event::Unknown { blame, repeat: false },
        }
    }

    /// Whose fault it is that a record was named in a call of which nothing was taken. An outage can be reported so too.
    fn blame_named(&mut self, record: &Record, began: CallContext) -> Blame {
        let again = self.follows_success(began) && record.has_failed();
        self.failures += 1;
        let outage = self.outage.get_or_insert_default();
        outage.add_named(record);
        blame(std::slice::from_ref(record), again, outage)
    }

    fn follows_success(&self, began: CallContext) -> bool {
        !began.in_outage && began == self.call_context()
    }

    fn got_through(&mut self, began: CallContext) {
        let overtaken = began.failures != self.failures;
        self.refused = None;
        self.backoff.succeed(overtaken, self.sender.now());
        // A call from before the outage says nothing of its end.
        if let Some(outage) = self.outage.as_mut().filter(|_| began.in_outage || !overtaken) {
            outage.end(overtaken);
        }
    }

    fn refused(&mut self, call: PlannedCall, failure: &Failure, follows_success: bool) -> Next {
        let PlannedCall { id, mut members, is_half, .. } = call;
        if members.len() > 1 {
            // It says nothing about any one of them, but the first half does not follow a success.
            self.blame(&[], false);
            let second = members.split_off(members.len().div_ceil(2));
            let halves = [members, second].into_iter().filter_map(|half| self.requeue(half));
            return Next::GoOn(halves.map(|half| PlannedCall { is_half: true, ..half }).collect());
        }
        let records = into_records(members);
        let also = Update { call: Some(id), ..Update::default() };
        if failure.kind == FailureKind::Dead {
            self.settle(
                records,
                Event::Refused(Category::Permanent, Blame::ForGood),
                Some(failure.reason.clone()),
                also,
            );
            return Next::GoOn(Vec::new());
        }
        let record = &records[0];
        let in_outage = self.outage.is_some();
        let is_still_ours = in_outage && record.has_failed() && record.category == Some(Category::Configuration);
        let category = if is_still_ours { Category::Configuration } else { failure.category() };
        if let Some(refused) = self.refused.as_mut().filter(|_| !record.has_failed()) {
            refused.push(record.id);
        }
        self.suspects.remove(&record.id);
        let blame = self.blame(&records, follows_success && (is_half || record.has_failed()));
        if failure.kind != FailureKind::Reject {
            self.probe_if_dying(&records, blame);
        }
        self.settle(records, Event::Refused(category, blame), Some(failure.reason.clone()), also);
        Next::GoOn(Vec::new())
    }

    fn unknown(&mut self, records: Vec<Record>, call: Option<CallId>, why: &str, general: bool, after_success: bool) {
        let again = after_success && records.iter().all(Record::has_failed);
        let blame = self.blame(&records, again);
        let repeat = repeats_whole(&records, general, self.sender.pipeline.spec.delivery.max_attempts);
        self.probe_if_dying(&records, blame);
        let event = Event::Unknown { blame, repeat: repeat && !again };
        self.settle(records, event, Some(why.to_owned()), Update { call, ..Update::default() });
    }

    /// No call of theirs will find the end of the outage, and no other record may come.
    fn probe_if_dying(&mut self, records: &[Record], blame: Blame) {
        let is_last = |record: &Record| record.attempts + 1 >= self.sender.pipeline.spec.delivery.max_attempts;
        if let Some(outage) = self.outage.as_mut().filter(|_| blame == Blame::Unproven && records.iter().any(is_last)) {
            outage.start_probing(self.sender.now());
        }
    }

    /// Whether a failure that is usually the receiver's has been seen to follow these records, while others pass.
    fn is_singled_out(&self, call: &PlannedCall, failure: &Failure) -> bool {
        let before = |record: &Record| record.has_failed() && record.error.as_ref() == Some(&failure.reason);
        let follows_it = |record: &Record| self.suspects.contains(&record.id) || before(record);
        failure.retry_after.is_none() && !call.is_trial && call.records().any(follows_it)
    }

    fn turned_away(&mut self, call: PlannedCall, failure: &Failure) -> Next {
        let records = into_records(call.members);
        self.blame(&records, false);
        let (again, records): (Vec<_>, Vec<_>) = records.into_iter().partition(Record::was_put_off);
        again.into_iter().for_each(|record| self.put_off(record, failure.reason.clone()));
        self.strike(failure, records.is_empty());
        self.suspects.clear();
        if self.backoff.wants_trial() && !call.is_trial && !records.is_empty() {
            self.suspects.extend(records.iter().map(|record| record.id));
            self.wants_trial = Some(records.clone());
        }
        self.settle(records, Event::NotTaken, None, Update::default());
        Next::EndRun
    }

    /// Adds a failure to the outage, and says whose fault it is.
    fn blame(&mut self, records: &[Record], again: bool) -> Blame {
        self.failures += 1;
        let outage = self.outage.get_or_insert_default();
        outage.add(records);
        blame(records, again, outage)
    }

    /// Puts these back in the queue, as a call of their own.
    fn requeue(&mut self, mut members: Vec<Member>) -> Option<PlannedCall> {
        members.first()?;
        let records = members.iter().map(|member| member.record.clone()).collect();
        self.settle(records, Event::NotTaken, None, Update::default());
        members.iter_mut().for_each(|member| member.record.state = State::Waiting);
        Some(self.sender.plan(members))
    }

    fn settle(&mut self, records: Vec<Record>, event: Event, note: Option<String>, also: Update) {
        self.settlement.outcomes.push(Outcome { records, event, note, also });
    }
}

fn into_records(members: Vec<Member>) -> Vec<Record> {
    members.into_iter().map(|member| member.record).collect()
}
