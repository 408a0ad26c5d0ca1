//! A transport of the host's own, which a test holds between pages.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use connector_core::engine::{FetchRun, RunOutcome};
use connector_core::model::PipelineKey;
use connector_core::plugin::NoSettings;
use connector_core::store::{Lease, LeaseKind};
use connector_core::transport::{Page, PageRequest, Parcel};
use connector_core::{ErrorKind, Failure, Result, Store, Transport, async_trait};
use serde_json::json;
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinHandle;

use super::rig::*;

const END: u32 = 0;
const PANIC: u32 = u32::MAX;

/// Gives each number that the test sends as a page, at that position.
#[derive(Clone)]
struct Queue {
    numbers: Arc<Mutex<mpsc::UnboundedReceiver<u32>>>,
    asked: Arc<AtomicU32>,
    acknowledged: Arc<AtomicU32>,
}

#[async_trait]
impl Transport for Queue {
    async fn fetch(&self, _: &PageRequest) -> Result<Page, Failure> {
        self.asked.fetch_add(1, Ordering::SeqCst);
        let number = self.numbers.lock().await.recv().await.unwrap();
        assert_ne!(number, PANIC);
        if number == END {
            return Ok(Page::default());
        }
        let mut page = Page::of([Parcel::new("queue", json!({ "id": number }).to_string()).idempotency_key(number)]);
        page.position = Some(number.to_string());
        let acknowledged = self.acknowledged.clone();
        Ok(page.more().when_stored(async move {
            acknowledged.store(number, Ordering::SeqCst);
            Ok(())
        }))
    }
}

struct Held {
    rig: Rig,
    queue: Queue,
    numbers: mpsc::UnboundedSender<u32>,
}

impl Held {
    async fn new() -> Self {
        let (numbers, receiver) = mpsc::unbounded_channel();
        let queue =
            Queue { numbers: Arc::new(Mutex::new(receiver)), asked: Arc::default(), acknowledged: Arc::default() };
        let own = queue.clone();
        let rig = Rig::build(|builder| builder.transport("queue", move |_: NoSettings, _| Ok(own.clone()))).await;
        rig.save(json!({ "transport": { "kind": "queue" }, "id_path": "id" })).await;
        Self { rig, queue, numbers }
    }

    fn send(&self, numbers: &[u32]) {
        numbers.iter().for_each(|number| self.numbers.send(*number).unwrap());
    }

    /// A run that has stored the pages 1 and 2, and waits for the next.
    async fn midway(&self) -> JoinHandle<Result<FetchRun>> {
        let connector = self.rig.connector.clone();
        self.send(&[1, 2]);
        let run = tokio::spawn(async move { connector.fetch(SLUG).await });
        self.until_asked(3).await;
        run
    }

    async fn until_asked(&self, times: u32) {
        until(async || self.queue.asked.load(Ordering::SeqCst) == times).await;
    }

    fn acknowledged(&self) -> u32 {
        self.queue.acknowledged.load(Ordering::SeqCst)
    }

    /// Stands for the ten seconds after which the first run's lease runs out.
    async fn expire_lease(&self) {
        assert!(self.rig.store.renew(&Lease::new(PipelineKey(1), LeaseKind::Fetch, 1), Duration::ZERO).await.unwrap());
    }
}

#[tokio::test]
async fn a_pipeline_has_one_run_at_a_time_which_its_status_shows() {
    let held = Held::new().await;
    let run = held.midway().await;
    assert_eq!(held.rig.connector.fetch(SLUG).await.unwrap_err().kind(), ErrorKind::Conflict);
    let status = held.rig.status().await;
    assert_eq!((status.received, held.acknowledged()), (2, 2));
    assert_eq!(status.last_fetch.map(|run| (run.outcome, run.pages)), Some((RunOutcome::Running, 2)));
    held.send(&[END]);
    assert_eq!(run.await.unwrap().unwrap().outcome, RunOutcome::Complete);
}

#[tokio::test]
async fn a_reset_fences_the_run_in_progress_whose_page_is_neither_stored_nor_acknowledged() {
    let held = Held::new().await;
    let run = held.midway().await;
    held.rig.connector.reset(SLUG, false).await.unwrap();
    held.send(&[3]);
    let run = run.await.unwrap().unwrap();
    assert_eq!((run.outcome, run.records, held.acknowledged()), (RunOutcome::Interrupted, 2, 2));
    let status = held.rig.status().await;
    assert_eq!((status.position, status.received, held.rig.runs().await), (None, 2, vec![run]));
}

#[tokio::test]
async fn a_pause_stops_a_run_after_its_page() {
    let held = Held::new().await;
    let run = held.midway().await;
    held.rig.connector.pause(SLUG).await.unwrap();
    held.send(&[3]);
    let run = run.await.unwrap().unwrap();
    assert_eq!((run.outcome, run.position_after.unwrap().as_str()), (RunOutcome::Interrupted, "3"));
}

#[tokio::test]
async fn a_run_that_crashed_gets_its_record_from_the_next_which_goes_on_from_there() {
    let held = Held::new().await;
    let run = held.midway().await;
    run.abort();
    run.await.unwrap_err();
    held.expire_lease().await;
    // The queue never heard of 2, and gives it again.
    held.send(&[2, 3, END, END]);
    held.rig.complete().await;
    let runs = held.rig.runs().await.into_iter().map(|it| (it.outcome, it.records, it.position_after.unwrap()));
    assert_eq!(
        runs.collect::<Vec<_>>(),
        [(RunOutcome::Interrupted, 2, "2".into()), (RunOutcome::Complete, 1, "3".into())]
    );
    assert_eq!(held.rig.delivered_ids().await, "1 2 3");
}

#[tokio::test]
async fn a_stalled_run_that_lost_its_lease_writes_nothing() {
    let held = Held::new().await;
    let run = held.midway().await;
    let an_hour = Duration::from_secs(3600);
    until(async || {
        held.expire_lease().await;
        held.rig.store.acquire(PipelineKey(1), LeaseKind::Fetch, an_hour).await.unwrap().is_some()
    })
    .await;
    held.send(&[3]);
    assert_eq!(run.await.unwrap().unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!((held.rig.status().await.received, held.acknowledged()), (2, 2));
}

#[tokio::test]
async fn a_panic_in_a_transport_fails_that_run_only() {
    let held = Held::new().await;
    held.send(&[PANIC, 1, END]);
    assert!(held.rig.failure().await.contains("the transport panicked"));
    assert_eq!(held.rig.complete().await.records, 1);
}

#[tokio::test]
async fn a_worker_that_stops_does_not_wait_for_the_source_and_the_next_goes_on_at_once() {
    let held = Held::new().await;
    held.send(&[1]);
    let workers = held.rig.connector.spawn_workers();
    held.until_asked(2).await;
    workers.shutdown().await;
    held.send(&[2, END, END]);
    let _workers = held.rig.connector.spawn_workers();
    until(async || held.rig.runs().await.len() == 2).await;
    let runs: Vec<_> = held.rig.runs().await.iter().map(|run| (run.outcome, run.records)).collect();
    assert_eq!(runs, [(RunOutcome::Interrupted, 1), (RunOutcome::Complete, 1)]);
}
