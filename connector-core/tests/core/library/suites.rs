//! The suites for plugins pass sound ones, and find each fault that they are for.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_core::deliverer::{Call, Reply};
use connector_core::testing::{TestReceiver, TestSource, deliverers, transports};
use connector_core::transport::{Page, PageRequest, Parcel};
use connector_core::{Deliverer, Failure, Json, Transport, async_trait};
use futures_util::FutureExt;

#[derive(Clone, Copy, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    TakesBeforeTheCommit,
    TakesBeforeAWait,
    TakesInACheck,
    HidesAnOutage,
    NeverEnds,
    DropsTheLast,
    RefusesARepeat,
    NamesTheWrongPlace,
    BlamesRecords,
    SendsInARender,
}

/// A queue to read from, and a list to deliver to.
#[derive(Clone, Default)]
struct Peer {
    fault: Fault,
    records: Arc<Mutex<VecDeque<String>>>,
    refused: Option<String>,
    is_away: Arc<Mutex<bool>>,
}

#[async_trait]
impl Transport for Peer {
    async fn fetch(&self, _: &PageRequest) -> Result<Page, Failure> {
        if *self.is_away.lock().unwrap() && self.fault != Fault::HidesAnOutage {
            return Err(Failure::unavailable("away"));
        }
        let records = self.records.clone();
        let Some(first) = records.lock().unwrap().front().cloned() else {
            return Ok(if self.fault == Fault::NeverEnds { Page::default().more() } else { Page::default() });
        };
        let page = Page::of([Parcel::new("queue", first.clone())]).more();
        if matches!(self.fault, Fault::TakesBeforeTheCommit | Fault::TakesBeforeAWait) {
            records.lock().unwrap().pop_front();
            if self.fault == Fault::TakesBeforeAWait {
                tokio::task::yield_now().await;
            }
            return Ok(page);
        }
        Ok(page.when_stored(async move {
            records.lock().unwrap().retain(|record| *record != first);
            Ok(())
        }))
    }

    async fn check(&self) -> Result<String, Failure> {
        self.records.lock().unwrap().pop_front_if(|_| self.fault == Fault::TakesInACheck);
        Ok("fine".into())
    }
}

#[async_trait]
impl Deliverer for Peer {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        if *self.is_away.lock().unwrap() {
            return Err(if self.fault == Fault::BlamesRecords {
                Failure::reject("away")
            } else {
                Failure::unavailable("away")
            });
        }
        let (mut records, mut reply) = (self.records.lock().unwrap(), Reply::delivered());
        for (place, record) in call.records.iter().enumerate() {
            let text = record.value.as_str().to_owned();
            if record.external_id == self.refused || self.fault == Fault::RefusesARepeat && records.contains(&text) {
                reply = reply.reject(place + usize::from(self.fault == Fault::NamesTheWrongPlace), "no");
            } else if self.fault != Fault::DropsTheLast || place < 100 {
                records.push_back(text);
            }
        }
        Ok(reply)
    }

    async fn render(&self, call: &Call) -> Result<Option<Json>, Failure> {
        if self.fault == Fault::SendsInARender {
            self.deliver(call).await?;
        }
        Ok(None)
    }
}

#[async_trait]
impl TestSource for Peer {
    fn transport(&self) -> Box<dyn Transport> {
        Box::new(self.clone())
    }

    async fn add(&self, record: Json) {
        self.records.lock().unwrap().push_back(record.into());
    }

    async fn stop(&mut self) -> bool {
        TestReceiver::stop(self).await
    }

    fn patience(&self) -> Duration {
        if self.fault == Fault::None { super::PATIENCE } else { Duration::from_millis(100) }
    }
}

#[async_trait]
impl TestReceiver for Peer {
    fn deliverer(&self) -> Box<dyn Deliverer> {
        Box::new(self.clone())
    }

    async fn taken(&self) -> String {
        self.records.lock().unwrap().iter().cloned().collect()
    }

    async fn refuse(&mut self, id: &str) -> bool {
        self.refused = Some(id.into());
        true
    }

    async fn stop(&mut self) -> bool {
        *self.is_away.lock().unwrap() = true;
        true
    }
}

connector_core::transport_conformance!(async { Peer::default() });
connector_core::deliverer_conformance!(async { Peer::default() });

async fn finds(case: impl AsyncFnOnce(Peer), fault: Fault, words: &str) {
    let panic = AssertUnwindSafe(case(Peer { fault, ..Peer::default() })).catch_unwind().await.unwrap_err();
    let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    assert!(message.unwrap().contains(words), "{message:?}");
}

#[tokio::test]
async fn each_fault_of_a_transport_is_found() {
    use transports::*;
    finds(a_page_that_was_not_stored_comes_again, Fault::TakesBeforeTheCommit, "would be lost").await;
    finds(a_call_that_is_dropped_loses_nothing, Fault::TakesBeforeAWait, "would be lost").await;
    finds(a_check_takes_nothing, Fault::TakesInACheck, "would be lost").await;
    finds(a_source_that_is_away_is_a_failure, Fault::HidesAnOutage, "nobody is told").await;
    finds(an_empty_source_gives_nothing, Fault::NeverEnds, "never end").await;
}

#[tokio::test]
async fn each_fault_of_a_deliverer_is_found() {
    use deliverers::*;
    finds(what_it_calls_delivered_has_arrived, Fault::DropsTheLast, "lacks them").await;
    finds(a_call_can_come_twice, Fault::RefusesARepeat, "takes every record").await;
    finds(a_refusal_falls_on_the_record_that_was_refused, Fault::NamesTheWrongPlace, "whether the reply refuses").await;
    finds(a_receiver_that_is_away_is_no_fault_of_the_records, Fault::BlamesRecords, "blames the records").await;
    finds(only_a_delivery_sends_a_record, Fault::SendsInARender, "sent the call").await;
}
