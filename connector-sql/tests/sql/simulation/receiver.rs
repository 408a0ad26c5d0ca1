//! A receiver that keeps what it got, and fails in every way of the failure table.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use connector_core::deliverer::{Call, Probe, Reply};
use connector_core::model::{CallId, FailureKind, RecordId};
use connector_core::{Deliverer, Failure, async_trait};
use fastrand::Rng;
use serde::Deserialize;

use super::process::Life;
use super::source::FIRST_BAD;

/// The reason of a trouble that the receiver reports for each record of a call.
const BY_NAME: &str = "the database is away";

/// A way to fail a whole call.
#[derive(Debug, Clone)]
pub(super) struct Trouble {
    failure: Failure,
    stores_first: bool,
}

impl Trouble {
    pub(super) fn any(random: &mut Rng) -> Self {
        let failure = match random.u8(..11) {
            0 => Failure::unavailable("503"),
            1 => Failure::unavailable("429").after(Duration::from_secs(60)),
            2 => Failure::blocked("403"),
            3 => Failure::configuration("unknown key"),
            4 => Failure::reject("400"),
            5..=6 => Failure::bad_gateway("502"),
            7 => Failure::reject(BY_NAME),
            _ => Failure::retry("500"),
        };
        Self { stores_first: failure.kind == FailureKind::Retry && random.bool(), failure }
    }

    /// What a bad value does to its call. The first sort is refused by name instead.
    fn of(value: u32) -> Option<Self> {
        let (failure, stores_first) = match value / FIRST_BAD {
            0 | 1 => return None,
            2 => (Failure::reject("400"), false),
            3 => (Failure::retry("500"), false),
            4 => (Failure::retry("500"), true),
            5 => (Failure::bad_gateway("502"), false),
            6 => (Failure::blocked("403"), false),
            _ => (Failure::configuration("unknown key"), false),
        };
        Some(Self { failure, stores_first })
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
pub(super) struct Got {
    #[serde(skip)]
    pub(super) record: RecordId,
    pub(super) person: usize,
    pub(super) value: u32,
    #[serde(skip)]
    pub(super) stored: bool,
    /// It was stored by an earlier call with this id, and this one changed nothing.
    #[serde(skip)]
    pub(super) is_repeat: bool,
}

#[derive(Debug)]
pub(super) enum Event {
    Call {
        id: CallId,
        records: Vec<Got>,
        /// The answer did not say what was stored.
        unknown: bool,
    },
    /// The worker died before it could write the answer to a call with these records, or make it.
    Lost(Vec<RecordId>),
    ProbePassed,
    /// A call that got through was answered only now, after others had begun.
    LateSuccess,
    /// An operator asked for this person to be sent again.
    Replay(usize),
}

#[derive(Default)]
pub(super) struct Receiver {
    pub(super) events: Vec<Event>,
    pub(super) outage: Option<Trouble>,
    /// For the next call only.
    pub(super) blip: Option<Trouble>,
    pub(super) takes_lists: bool,
    pub(super) has_probe: bool,
    /// A call with a record that it names is refused whole.
    pub(super) is_atomic: bool,
    /// The ids of the calls that it has stored, if it answers a repeat of one without storing it again.
    pub(super) remembered: Option<HashSet<CallId>>,
}

#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<Receiver>>);

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, Receiver> {
        self.0.lock().unwrap()
    }
}

impl Receiver {
    fn answer(&mut self, call: &Call) -> Result<Reply, Failure> {
        let read =
            |record: &connector_core::deliverer::Outgoing| Got { record: record.id, ..record.value.parse().unwrap() };
        let mut records: Vec<Got> = call.records.iter().map(read).collect();
        let trouble =
            self.blip.take().or(self.outage.clone()).or(records.iter().find_map(|got| Trouble::of(got.value)));
        let is_named = |got: &Got| got.value / FIRST_BAD == 1;
        let named = records.iter().enumerate().filter(|(_, got)| is_named(got));
        let mut reply = named.fold(Reply::delivered(), |reply, (place, _)| reply.reject(place, "no such village"));
        reply.others_wait = self.is_atomic && !reply.rejected.is_empty();
        let stores = !reply.others_wait && trouble.as_ref().is_none_or(|trouble| trouble.stores_first);
        let is_repeat = stores && self.remembered.as_mut().is_some_and(|ids| !ids.insert(call.id));
        records.iter_mut().for_each(|got| (got.stored, got.is_repeat) = (stores && !is_named(got), is_repeat));
        let unknown = trouble.as_ref().is_some_and(|trouble| trouble.failure.kind == FailureKind::Retry);
        self.events.push(Event::Call { id: call.id, records, unknown });
        match trouble {
            Some(trouble) if trouble.failure.reason == BY_NAME => {
                Ok((0..call.records.len()).fold(Reply::delivered(), |reply, place| reply.reject(place, BY_NAME)))
            }
            Some(trouble) => Err(trouble.failure),
            None => Ok(reply),
        }
    }
}

/// One process's way to the receiver.
pub(super) struct Line(pub(super) Shared, pub(super) Arc<Life>);

#[async_trait]
impl Deliverer for Line {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        self.1.failpoint().map_err(Failure::retry)?;
        self.1.begins(call.id);
        let answer = self.0.lock().answer(call);
        let events = self.0.lock().events.len();
        // So that calls which are in flight together can overtake each other.
        for _ in 0..call.id.0[0] % 3 {
            tokio::task::yield_now().await;
        }
        let takes_some = |reply: &Reply| !reply.others_wait && reply.rejected.len() < call.records.len();
        if answer.as_ref().is_ok_and(takes_some) && self.0.lock().events.len() > events {
            self.0.lock().events.push(Event::LateSuccess);
        }
        self.1.failpoint().map_err(Failure::retry)?;
        answer
    }

    fn call_size(&self) -> usize {
        if self.0.lock().takes_lists { usize::MAX } else { 1 }
    }

    async fn probe(&self) -> Option<Probe> {
        let mut receiver = self.0.lock();
        let outcome = receiver.outage.clone().map_or(Ok(()), |trouble| Err(trouble.failure));
        if receiver.has_probe && outcome.is_ok() {
            receiver.events.push(Event::ProbePassed);
        }
        receiver.has_probe.then(|| outcome.into())
    }
}
