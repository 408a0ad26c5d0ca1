//! The cases behind [`deliverer_conformance!`](crate::deliverer_conformance). Only that macro is promised to stay.

#![allow(missing_docs, reason = "a case's name says what it shows")]

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::join_all;

use super::suite::{id, numbers_in, record};
use crate::deliverer::{Call, Outgoing, Reply};
use crate::model::{CallId, Digest, PipelineKey, RecordId};
use crate::{Deliverer, Failure, Json};

/// A receiver for [`deliverer_conformance!`](crate::deliverer_conformance). It starts empty.
#[async_trait]
pub trait TestReceiver: Send + Sync {
    /// A new deliverer for it.
    fn deliverer(&self) -> Box<dyn Deliverer>;

    /// All that it has taken, as text in any format that keeps the ids.
    async fn taken(&self) -> String;

    /// Has it refuse the record with this id. Returns false if it never refuses one.
    async fn refuse(&mut self, id: &str) -> bool;

    /// Makes it unreachable. Returns false if that cannot happen to it.
    async fn stop(&mut self) -> bool;

    /// A record with this id that it would take. By default, `{"id": …}`.
    fn record(&self, id: &str) -> Json {
        record(id)
    }
}

/// Defines a test for each rule of the [`Deliverer`](crate::Deliverer) contract.
///
/// It takes any attributes for the tests, such as `#[ignore]`, and then a future. Each test runs that future once, for
/// a [`TestReceiver`](crate::testing::TestReceiver).
#[macro_export]
macro_rules! deliverer_conformance {
    ($($input:tt)*) => {
        $crate::conformance_suite!(deliverers [
            what_it_calls_delivered_has_arrived
            a_call_can_come_twice
            calls_can_overlap
            a_refusal_falls_on_the_record_that_was_refused
            a_receiver_that_is_away_is_no_fault_of_the_records
            a_call_that_is_dropped_can_come_again
            only_a_delivery_sends_a_record
        ] [] $($input)*);
    };
}

/// The calls that these records take.
fn calls(receiver: &impl TestReceiver, deliverer: &dyn Deliverer, records: Range<usize>) -> Vec<Call> {
    assert!(deliverer.call_size() > 0, "a call must take at least one record");
    let outgoing = |&number: &usize| {
        let external_id = id(number);
        let record = Outgoing::new(RecordId::new(PipelineKey(1), number as u64 + 1), receiver.record(&external_id));
        Outgoing { external_id: Some(external_id), ..record }
    };
    let call = |numbers: &[usize]| {
        let digest = Digest::of(format!("{numbers:?}"));
        let id = CallId(std::array::from_fn(|at| digest.0[at]));
        let records = numbers.iter().map(outgoing).collect();
        Call { id, records, now: SystemTime::now().into(), timeout: Duration::from_secs(30), ..Call::default() }
    };
    Vec::from_iter(records).chunks(deliverer.call_size()).map(call).collect()
}

async fn taken(receiver: &impl TestReceiver) -> BTreeSet<usize> {
    numbers_in(receiver.taken().await.as_bytes()).collect()
}

fn assert_delivered(answer: Result<Reply, Failure>) {
    let reply = answer.expect("a working receiver takes the call");
    assert!(reply.failures().is_empty() && !reply.others_wait, "a working receiver takes every record");
}

async fn deliver(receiver: &impl TestReceiver, deliverer: &dyn Deliverer, records: Range<usize>) {
    for call in calls(receiver, deliverer, records.clone()) {
        assert_delivered(deliverer.deliver(&call).await);
    }
    let taken = taken(receiver).await;
    let lost = Vec::from_iter(records.filter(|number| !taken.contains(number)).map(id));
    assert!(lost.is_empty(), "it called these delivered, but the receiver lacks them: {lost:?}");
}

pub async fn what_it_calls_delivered_has_arrived(receiver: impl TestReceiver) {
    let deliverer = receiver.deliverer();
    deliver(&receiver, &*deliverer, 0..1).await;
    deliver(&receiver, &*deliverer, 1..120).await;
}

pub async fn a_call_can_come_twice(receiver: impl TestReceiver) {
    for _ in 0..2 {
        deliver(&receiver, &*receiver.deliverer(), 0..3).await;
    }
}

pub async fn calls_can_overlap(receiver: impl TestReceiver) {
    let deliverer = receiver.deliverer();
    join_all((0..8).map(|nth| deliver(&receiver, &*deliverer, nth * 3..nth * 3 + 3))).await;
}

pub async fn a_refusal_falls_on_the_record_that_was_refused(mut receiver: impl TestReceiver) {
    const BAD: usize = 1;
    if !receiver.refuse(&id(BAD)).await {
        return;
    }
    let deliverer = receiver.deliverer();
    for call in [0..4, BAD..BAD + 1].into_iter().flat_map(|records| calls(&receiver, &*deliverer, records)) {
        let numbers = Vec::from_iter(call.records.iter().map(|record| record.id.number() as usize - 1));
        let reply = match deliverer.deliver(&call).await {
            Ok(reply) => reply,
            Err(failure) => {
                assert!(numbers.contains(&BAD), "a call without the refused record failed: {failure}");
                assert!(failure.is_refusal(), "a refusal must be `Failure::reject` or `Failure::dead`: {failure}");
                continue;
            }
        };
        let (failures, taken) = (reply.failures(), taken(&receiver).await);
        assert!(failures.keys().all(|place| *place < numbers.len()), "a place in the call counts from 0");
        for (place, number) in numbers.into_iter().enumerate() {
            let is_refused = failures.get(&place).is_some_and(Failure::is_refusal);
            assert_eq!(is_refused, number == BAD, "whether the reply refuses `{}`", id(number));
            let is_delivered = !failures.contains_key(&place) && !reply.others_wait;
            assert!(!is_delivered || taken.contains(&number), "`{}` did not arrive; say `others_wait`", id(number));
        }
    }
}

pub async fn a_receiver_that_is_away_is_no_fault_of_the_records(mut receiver: impl TestReceiver) {
    let deliverer = receiver.deliverer();
    if !receiver.stop().await {
        return;
    }
    for call in calls(&receiver, &*deliverer, 0..3) {
        let failures = match deliverer.deliver(&call).await {
            Ok(reply) => {
                assert!(reply.others_wait || reply.failures().len() == call.records.len(), "it called some delivered");
                reply.failures().into_values().collect()
            }
            Err(failure) => vec![failure],
        };
        for failure in failures {
            assert!(!failure.is_refusal(), "it blames the records, which would die of an outage: {failure}");
            assert_eq!(numbers_in(failure.reason.as_bytes()).next(), None, "its reason is logged, and quotes a record");
        }
    }
}

pub async fn a_call_that_is_dropped_can_come_again(receiver: impl TestReceiver) {
    let deliverer = receiver.deliverer();
    for nth in 0..6 {
        let records = nth * 3..nth * 3 + 3;
        let first = calls(&receiver, &*deliverer, records.clone()).remove(0);
        let mut call = deliverer.deliver(&first);
        // Each time it is dropped at a later wait.
        for _ in 0..=nth {
            if (&mut call).now_or_never().is_some() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        drop(call);
        deliver(&receiver, &*deliverer, records).await;
    }
}

pub async fn only_a_delivery_sends_a_record(receiver: impl TestReceiver) {
    let deliverer = receiver.deliverer();
    deliverer.check().await.expect("the check of a working receiver passes");
    if let Some(probe) = deliverer.probe().await {
        probe.outcome.expect("the probe of a working receiver passes");
    }
    deliverer.render(&calls(&receiver, &*deliverer, 0..1)[0]).await.expect("a call can be rendered");
    assert!(taken(&receiver).await.is_empty(), "`render` sent the call");
}
