use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_core::engine::RunOutcome;
use connector_core::model::Limits;
use connector_core::plugin::NoSettings;
use connector_core::transport::{Page, PageRequest, PageStream, Parcel, Window};
use connector_core::{ErrorKind, Failure, PipelineSpec, State, Transport, async_trait};
use connector_sqlite::sea_orm::{ConnectionTrait, DatabaseConnection};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::eventually;
use crate::support::{PEOPLE, Rig};

type Message = Result<Page, Failure>;

/// It cannot give anything twice.
#[derive(Clone)]
struct Channel {
    receiver: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<Message>>>,
    /// The position that it was given each time that it was opened.
    opened: Arc<Mutex<Vec<Option<String>>>>,
    given: Arc<AtomicUsize>,
}

#[async_trait]
impl Transport for Channel {
    async fn stream(&self, request: &PageRequest) -> Result<PageStream<'_>, Failure> {
        self.opened.lock().unwrap().push(request.position.clone());
        let mut receiver = self.receiver.lock().await;
        let count = |_: &Message| _ = self.given.fetch_add(1, Ordering::Relaxed);
        Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).inspect(count).boxed())
    }

    fn parse_position(&self, text: &str) -> connector_core::Result<String> {
        Ok(text.to_owned())
    }
}

struct Streaming {
    rig: Rig,
    channel: Channel,
    sender: mpsc::UnboundedSender<Message>,
    database: DatabaseConnection,
}

fn page(id: usize) -> Page {
    Page::of([Parcel::new("channel", format!(r#"{{"id":{id}}}"#))])
}

fn spec() -> PipelineSpec {
    PipelineSpec::new(PEOPLE, "channel").id_path("$.id").deliver_with("scripted")
}

impl Streaming {
    async fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        let channel = Channel { receiver: Arc::new(receiver.into()), opened: Arc::default(), given: Arc::default() };
        let store = connector_sqlite::open_in_memory().await.unwrap();
        let (database, built) = (store.connection().clone(), channel.clone());
        let mut limits = Limits::default();
        limits.payload_bytes = 1000;
        let rig =
            Rig::on(store, |it| it.limits(limits).transport("channel", move |_: NoSettings, _| Ok(built.clone())))
                .await;
        rig.apply(spec()).await.unwrap();
        Self { rig, channel, sender, database }
    }

    fn send(&self, message: Message) {
        self.sender.send(message).unwrap();
    }

    async fn has_given(&self, count: usize) {
        eventually(async || self.channel.given.load(Ordering::Relaxed) == count).await;
    }

    async fn has_stored(&self, count: u64) {
        eventually(async || self.rig.status(PEOPLE).await.unwrap().received == count).await;
    }

    async fn refuse_payloads(&self, refuse: bool) {
        let refusal = "CREATE TRIGGER refuse BEFORE INSERT ON connector_payloads BEGIN SELECT RAISE(ABORT, 'no'); END";
        self.database.execute_unprepared(if refuse { refusal } else { "DROP TRIGGER refuse" }).await.unwrap();
    }
}

#[tokio::test]
async fn what_is_ready_shares_a_commit_and_is_delivered_in_order() {
    let it = Streaming::new().await;
    (0..100).for_each(|id| it.send(Ok(page(id))));
    let workers = it.rig.spawn_workers();
    eventually(async || it.rig.taken().len() == 100).await;
    assert!(it.rig.taken().into_iter().eq((0..100).map(|id| format!(r#"{{"id":{id}}}"#))));
    let status = it.rig.status(PEOPLE).await.unwrap();
    assert!(
        status.fetches && status.last_fetch.is_some_and(|run| run.outcome == RunOutcome::Running && run.pages < 10)
    );
    workers.shutdown().await;
    assert_eq!(it.rig.runs(None, None, 9).await.unwrap()[0].what.records, 100);
}

#[tokio::test]
async fn nothing_is_acknowledged_or_lost_while_the_database_takes_nothing() {
    let it = Streaming::new().await;
    let (tell, mut told) = mpsc::unbounded_channel();
    it.refuse_payloads(true).await;
    let workers = it.rig.spawn_workers();
    it.send(Ok(page(1)));
    it.send(Ok(page(2).when_stored(async move { tell.send(()).map_err(Failure::unavailable) })));
    eventually(async || it.rig.ready().await.is_err()).await;
    assert!(told.try_recv().is_err());
    it.refuse_payloads(false).await;
    told.recv().await.unwrap();
    assert_eq!(it.rig.ledger(PEOPLE).await.received, 2);
    workers.shutdown().await;
}

#[tokio::test]
async fn a_shutdown_waits_for_what_cannot_come_again_or_says_that_it_is_not_stored() {
    let it = Streaming::new().await;
    it.refuse_payloads(true).await;
    let workers = it.rig.spawn_workers();
    it.send(Ok(page(1)));
    it.has_given(1).await;
    assert!(workers.shutdown_within(Duration::ZERO).await.unwrap_err().to_string().contains("lost if the process"));
    it.refuse_payloads(false).await;
    it.has_stored(1).await;

    it.refuse_payloads(true).await;
    let workers = it.rig.spawn_workers();
    it.send(Ok(page(2)));
    it.has_given(2).await;
    let mut shutdown = std::pin::pin!(workers.shutdown());
    assert!(tokio::time::timeout(Duration::from_secs(2), &mut shutdown).await.is_err());
    it.refuse_payloads(false).await;
    shutdown.await;
    assert_eq!(it.rig.ledger(PEOPLE).await.received, 2);
}

#[tokio::test]
async fn no_run_overtakes_what_an_earlier_one_has_yet_to_store() {
    let it = Streaming::new().await;
    it.refuse_payloads(true).await;
    it.send(Ok(page(1)));
    it.rig.fetch(PEOPLE).await.unwrap_err();
    it.send(Ok(page(2)));
    assert_eq!(it.rig.fetch(PEOPLE).await.unwrap_err().kind(), ErrorKind::Conflict);
    it.database.execute_unprepared("UPDATE connector_leases SET expires_at = 0").await.unwrap();
    assert_eq!(it.rig.fetch(PEOPLE).await.unwrap_err().kind(), ErrorKind::Conflict);
    it.refuse_payloads(false).await;
    eventually(async || it.rig.fetch(PEOPLE).await.is_ok()).await;
    it.rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(it.rig.taken(), [r#"{"id":1}"#, r#"{"id":2}"#]);
}

#[tokio::test]
async fn with_no_id_equal_messages_are_duplicates_only_where_nothing_else_tells_a_repeat() {
    let it = Streaming::new().await;
    it.rig.apply(PipelineSpec::new(PEOPLE, "channel").deliver_with("scripted")).await.unwrap();
    let queued = |page: Page| page.when_stored(async { Ok(()) });
    let keyed = |key| queued(Page::of([page(2).parcels.remove(0).idempotency_key(key)]));
    for page in [page(1), page(1), keyed("a"), keyed("b"), keyed("a"), queued(page(3)), queued(page(3))] {
        it.send(Ok(page));
    }
    it.rig.fetch(PEOPLE).await.unwrap();
    it.rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(it.rig.taken(), [1, 1, 2, 2, 3].map(|id| format!(r#"{{"id":{id}}}"#)));
}

#[tokio::test]
async fn what_it_has_given_is_stored_however_its_run_ends() {
    let it = Streaming::new().await;
    let mut sent = 0;
    for round in 0..12 {
        let workers = it.rig.spawn_workers();
        for _ in 0..2 {
            (sent..sent + 20).for_each(|id| it.send(Ok(page(id))));
            sent += 20;
            match round % 3 {
                0 => tokio::time::sleep(Duration::from_millis(round)).await,
                1 => drop(it.rig.set_position(PEOPLE, &sent.to_string()).await.unwrap()),
                _ => drop(it.rig.apply(spec().platform(sent.to_string())).await.unwrap()),
            }
        }
        workers.shutdown().await;
        assert_eq!(it.rig.ledger(PEOPLE).await.received, it.channel.given.load(Ordering::Relaxed) as u64);
    }
    it.rig.fetch(PEOPLE).await.unwrap();
    let status = it.rig.ledger(PEOPLE).await;
    assert_eq!((status.received, status.duplicates), (sent as u64, 0));
}

#[tokio::test]
async fn a_fetch_that_is_dropped_with_a_page_in_hand_loses_nothing() {
    let it = Streaming::new().await;
    let fetch = it.rig.fetch(PEOPLE);
    let holding_up_its_commit = async {
        eventually(async || !it.channel.opened.lock().unwrap().is_empty()).await;
        let writer = it.database.get_sqlite_connection_pool().acquire().await.unwrap();
        it.send(Ok(page(1)));
        it.has_given(1).await;
        writer
    };
    let writer = tokio::select! {
        _ = fetch => return assert_eq!(it.rig.ledger(PEOPLE).await.received, 0, "it went quiet before the page was sent"),
        writer = holding_up_its_commit => writer,
    };
    drop(writer);
    it.has_stored(1).await;
}

#[tokio::test]
async fn a_stream_that_fails_is_a_fault_until_it_is_open_again_at_its_position() {
    let it = Streaming::new().await;
    let mut placed = page(1);
    placed.position = Some("after 1".into());
    it.send(Ok(placed));
    it.send(Err(Failure::unavailable("the socket broke")));
    let workers = it.rig.spawn_workers();
    let fault = async || it.rig.status(PEOPLE).await.unwrap().fault.map(|fault| fault.reason);
    eventually(async || fault().await.as_deref() == Some("the socket broke")).await;
    it.rig.clock.advance(Duration::from_secs(1));
    eventually(async || fault().await.is_none()).await;

    it.rig.reset(PEOPLE, false).await.unwrap();
    eventually(async || *it.channel.opened.lock().unwrap() == [None, Some("after 1".into()), None]).await;
    workers.shutdown().await;
}

#[tokio::test]
async fn a_message_that_is_too_large_or_unreadable_is_a_reject_and_holds_up_no_other() {
    let it = Streaming::new().await;
    it.send(Ok(Page::of([Parcel::new("channel", "x".repeat(1001)), Parcel::new("channel", "{")])));
    it.send(Ok(page(1)));
    assert_eq!(it.rig.fetch(PEOPLE).await.unwrap().outcome, RunOutcome::Complete);
    let all = it.rig.all(PEOPLE).await;
    assert_eq!(Vec::from_iter(all.iter().map(|record| record.state)), [State::Dead, State::Dead, State::Waiting]);
    assert!(all[0].error.as_ref().unwrap().contains("over the limit"));
}

#[tokio::test]
async fn what_needs_pages_is_refused() {
    let it = Streaming::new().await;
    let mut paged = spec();
    paged.transport.max_pages = Some(1);
    assert!(it.rig.apply(paged).await.unwrap_err().to_string().contains("is a stream"));
    assert!(
        it.rig.request_fetch(PEOPLE, Some(Window::default())).await.unwrap_err().to_string().contains("is a stream")
    );
}

struct Paged;

#[async_trait]
impl Transport for Paged {
    async fn fetch(&self, _: &PageRequest) -> Result<Page, Failure> {
        Ok(page(1))
    }
}

#[test]
fn a_transport_has_a_source_if_it_implements_a_way_to_read_one() {
    struct Pushed;
    impl Transport for Pushed {}

    assert_eq!([Pushed.fetches(), Paged.fetches()], [false, true]);
}

#[tokio::test]
async fn a_wrapper_may_pass_on_both_ways_of_reading() {
    struct Wrapper(Paged);
    #[async_trait]
    impl Transport for Wrapper {
        async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
            self.0.fetch(request).await
        }

        async fn stream(&self, request: &PageRequest) -> Result<PageStream<'_>, Failure> {
            self.0.stream(request).await
        }
    }
    let rig = Rig::built(|it| it.transport("channel", |_: NoSettings, _| Ok(Wrapper(Paged)))).await;
    let mut paged = spec();
    paged.transport.max_pages = Some(1);
    rig.apply(paged).await.unwrap();
    rig.request_fetch(PEOPLE, Some(Window::default())).await.unwrap();
    let run = rig.fetch(PEOPLE).await.unwrap();
    assert_eq!((run.outcome, run.records), (RunOutcome::Complete, 1));
}
