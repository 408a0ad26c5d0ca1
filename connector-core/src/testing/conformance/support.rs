use std::ops::Deref;
use std::time::Duration;

use bytes::Bytes;

use crate::model::{
    Arrival, Counts, Digest, Payload, PayloadId, PipelineKey, Receipt, Record, RecordFilter, RecordId, Stage, State,
    Timestamp,
};
use crate::store::{Commit, Intake, LogEntry, LogQuery, Move, PayloadQuery, RecordQuery, Update};
use crate::{ErrorKind, Store};

pub(super) const ONE: PipelineKey = PipelineKey(1);
pub(super) const TWO: PipelineKey = PipelineKey(2);
pub(super) const LONG: Duration = Duration::from_secs(3600);
pub(super) const PLENTY: usize = 1_000_000;

/// This many minutes after a midnight.
pub(super) fn minute(minutes: u64) -> Timestamp {
    Timestamp::from_micros(1_767_225_600_000_000) + Duration::from_secs(minutes * 60)
}

pub(super) fn id(number: u64) -> RecordId {
    RecordId::new(ONE, number)
}

pub(super) fn arrival(external_id: &str, content: &str) -> Arrival {
    let original = Bytes::from(format!("{external_id}={content}"));
    Arrival { external_id: Some(external_id.into()), digest: Digest::of(&original), original, ..Arrival::default() }
}

pub(super) fn versioned(external_id: &str, version: usize) -> Arrival {
    Arrival { version: Some(version.to_string()), ..arrival(external_id, &version.to_string()) }
}

pub(super) fn reject(text: &str) -> Arrival {
    Arrival { reject: Some((Stage::Item, "it has no id".into())), ..arrival(text, "") }
}

/// People with these numbers as their ids.
pub(super) fn people(numbers: impl IntoIterator<Item = usize>) -> Vec<Arrival> {
    numbers.into_iter().map(|number| arrival(&format!("p{number}"), "a")).collect()
}

pub(super) fn intake(pipeline: PipelineKey, arrivals: impl Into<Vec<Arrival>>) -> Intake {
    let arrivals = arrivals.into();
    let body = Bytes::from(arrivals.iter().map(|arrival| &arrival.original[..]).collect::<Vec<_>>().join(&b'\n'));
    let digest = Digest::of(&body);
    Intake { pipeline, received_at: minute(0), digest, body: Some(body), arrivals, ..Intake::default() }
}

/// As a reader gives it: each arrival's text is a part of the body.
pub(super) fn cut_from_its_body(mut intake: Intake) -> Intake {
    let mut rest = intake.body.clone().unwrap_or_default();
    for arrival in &mut intake.arrivals {
        arrival.original = rest.split_to(arrival.original.len());
        rest = rest.slice(rest.len().min(1)..);
    }
    intake
}

pub(super) fn intake_at(minutes: u64, arrivals: impl Into<Vec<Arrival>>) -> Intake {
    Intake { received_at: minute(minutes), ..intake(ONE, arrivals) }
}

pub(super) fn accepting(intakes: impl Into<Vec<Intake>>) -> Commit {
    Commit { intakes: intakes.into(), ..Commit::default() }
}

pub(super) fn to(state: State) -> Update {
    Update { state, updated_at: minute(1), ..Update::default() }
}

pub(super) fn moving(numbers: &[u64], from: State, update: Update) -> Commit {
    Commit { moves: vec![Move::new(numbers.iter().copied().map(id).collect(), from, update)], ..Commit::default() }
}

pub(super) fn entry(log: &str, body: &str) -> LogEntry {
    LogEntry { log: log.into(), body: body.into(), pipeline: Some(ONE), at: minute(0), ..LogEntry::default() }
}

pub(super) fn in_one() -> RecordFilter {
    RecordFilter::all().pipeline(ONE)
}

/// The store under test.
pub struct Subject(Box<dyn Store>);

impl Deref for Subject {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Subject {
    pub(super) fn new(store: impl Store) -> Self {
        Self(Box::new(store))
    }

    pub(super) async fn write(&self, commit: Commit) -> Vec<Receipt> {
        self.commit(&commit).await.unwrap()
    }

    pub(super) async fn refuses(&self, commit: Commit) {
        assert_eq!(self.commit(&commit).await.map_err(|error| error.kind()), Err(ErrorKind::Conflict));
    }

    pub(super) async fn accept(&self, intake: Intake) -> Receipt {
        self.write(accepting([intake])).await.remove(0)
    }

    pub(super) async fn push(&self, arrivals: impl Into<Vec<Arrival>>) -> Receipt {
        self.accept(intake(ONE, arrivals)).await
    }

    /// Moves waiting records on.
    pub(super) async fn move_all(&self, numbers: &[u64], update: Update) {
        self.write(moving(numbers, State::Waiting, update)).await;
    }

    pub(super) async fn append(&self, entries: impl Into<Vec<LogEntry>>) {
        self.write(Commit { entries: entries.into(), ..Commit::default() }).await;
    }

    pub(super) async fn record(&self, number: u64) -> Record {
        let query = RecordQuery::new(RecordFilter::all().id(id(number)), 1).with_content(usize::MAX);
        self.records(&query).await.unwrap().remove(0)
    }

    pub(super) async fn page(&self, query: RecordQuery) -> Vec<u64> {
        self.records(&query).await.unwrap().iter().map(|record| record.id.number()).collect()
    }

    pub(super) async fn matching(&self, filter: RecordFilter) -> Vec<u64> {
        self.page(RecordQuery::new(filter, PLENTY)).await
    }

    pub(super) async fn payload(&self, number: u64) -> Payload {
        let query =
            PayloadQuery { ids: vec![PayloadId::new(ONE, number)], with_body: true, ..PayloadQuery::new(ONE, 1) };
        self.payloads(&query).await.unwrap().remove(0)
    }

    /// The numbers of the payloads that still have their body.
    pub(super) async fn bodies(&self) -> Vec<u64> {
        let payloads =
            self.payloads(&PayloadQuery { with_body: true, ..PayloadQuery::new(ONE, PLENTY) }).await.unwrap();
        payloads.iter().filter(|payload| payload.body.is_some()).map(|kept| kept.receipt.payload_id.number()).collect()
    }

    pub(super) async fn logged(&self, query: LogQuery) -> Vec<String> {
        self.entries(&query).await.unwrap().into_iter().map(|entry| entry.body).collect()
    }

    /// A pipeline's counts, once checked against their own sum and against the records.
    pub(super) async fn ledger(&self, pipeline: PipelineKey) -> Counts {
        let counts = self.counts(&[pipeline]).await.unwrap().remove(0);
        assert_eq!(counts.received, counts.duplicates + counts.states.values().sum::<u64>());
        let records = self.records(&RecordQuery::new(RecordFilter::all().pipeline(pipeline), PLENTY)).await.unwrap();
        for &state in State::ALL {
            let stored = records.iter().filter(|record| record.state == state).count();
            assert_eq!(counts.of(state), stored as u64, "{state}");
        }
        counts
    }
}
