//! The shared rig, with what the tests of sources keep asking of it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use axum::response::Response;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::engine::{FetchRun, RunOutcome, Status};
use connector_core::model::{RecordFilter, Timestamp};
use connector_core::secret::MasterKey;
use connector_core::store::RecordQuery;
use connector_core::testing::{ScriptedDeliverer, TestClock};
use connector_core::{Builder, Clock, Connector, PipelineSpec, State, Store};
use connector_sqlite::SqlStore;
use serde_json::{Value, json};

use crate::support;
pub(super) use crate::trust::peer::{Asked, Peer, reply};

pub(super) const SLUG: &str = "people";

pub(super) struct Rig {
    pub(super) connector: Connector,
    pub(super) store: Arc<SqlStore>,
    pub(super) clock: TestClock,
    receiver: ScriptedDeliverer,
    /// How many of the records that the receiver has taken the test has seen.
    returned: AtomicUsize,
}

impl Rig {
    /// Its clock stands at 2027-01-15T08:00:00Z.
    pub(super) async fn new() -> Self {
        Self::build(|builder| builder).await
    }

    pub(super) async fn build(adjust: impl FnOnce(Builder) -> Builder) -> Self {
        let store = Arc::new(connector_sqlite::open_in_memory().await.unwrap());
        let keys = |builder: Builder| {
            builder.master_key(MasterKey::generate().unwrap()).signing_key(SigningKey::generate(Algorithm::Es256))
        };
        let support::Rig { connector, clock, receiver } =
            support::Rig::on(store.clone(), |builder| adjust(keys(builder))).await;
        Self { connector, store, clock, receiver, returned: AtomicUsize::new(0) }
    }

    /// A source whose clock is the rig's.
    pub(super) async fn source(&self, rule: impl Fn(&Asked, usize) -> Response + Send + Sync + 'static) -> Peer {
        let clock = self.clock.clone();
        Peer::start(move |asked, nth| dated(clock.now(), || rule(asked, nth))).await
    }

    /// Saves the pipeline, given all but its slug and its delivery.
    pub(super) async fn save(&self, settings: Value) {
        self.connector.apply(spec(settings)).await.unwrap();
    }

    /// Saves a pipeline that reads `/people` of this source, with `id` for an id.
    pub(super) async fn read(&self, source: &Peer, transport: Value) {
        self.save(rest(source, transport)).await;
    }

    pub(super) async fn fetch(&self) -> FetchRun {
        self.connector.fetch(SLUG).await.unwrap()
    }

    /// A run that must read its whole window.
    pub(super) async fn complete(&self) -> FetchRun {
        let run = self.fetch().await;
        assert_eq!(run.outcome, RunOutcome::Complete, "{run:?}");
        run
    }

    /// The error of a run that must fail, and leave the position where it was.
    pub(super) async fn failure(&self) -> String {
        let before = self.status().await.position;
        let run = self.fetch().await;
        assert_eq!((run.outcome, self.status().await.position), (RunOutcome::Failed, before), "{run:?}");
        run.error.unwrap()
    }

    pub(super) async fn status(&self) -> Status {
        self.connector.status(SLUG).await.unwrap()
    }

    /// The runs that have ended, oldest first.
    pub(super) async fn runs(&self) -> Vec<FetchRun> {
        self.connector.runs(Some(SLUG), None, 1000).await.unwrap().into_iter().rev().map(|run| run.what).collect()
    }

    /// Delivers, and returns the text of what has not been returned before.
    pub(super) async fn delivered_text(&self) -> Vec<String> {
        for pipeline in self.connector.pipelines().await.unwrap() {
            self.connector.deliver_due(&pipeline.spec.slug).await.unwrap();
        }
        let taken = self.receiver.taken();
        let seen = self.returned.swap(taken.len(), Ordering::SeqCst);
        taken.into_iter().skip(seen).map(String::from).collect()
    }

    pub(super) async fn delivered(&self) -> Vec<Value> {
        self.delivered_text().await.iter().map(|text| serde_json::from_str(text).unwrap()).collect()
    }

    /// One field of each, with spaces between.
    pub(super) async fn delivered_field(&self, field: &str) -> String {
        let text = |record: &Value| record[field].as_str().map_or_else(|| record[field].to_string(), str::to_owned);
        self.delivered().await.iter().map(text).collect::<Vec<_>>().join(" ")
    }

    pub(super) async fn delivered_ids(&self) -> String {
        self.delivered_field("id").await
    }

    /// The ids, each once, in the order of the alphabet.
    pub(super) async fn delivered_set(&self) -> String {
        let ids = self.delivered_ids().await;
        String::from_iter(BTreeSet::from_iter(ids.split(' ')))
    }

    /// The error of each.
    pub(super) async fn dead_letters(&self) -> Vec<String> {
        let dead = self.store.records(&RecordQuery::new(RecordFilter::all().state(State::Dead), 100)).await;
        dead.unwrap().into_iter().filter_map(|record| record.error).collect()
    }

    /// The keys for which saving these settings is refused.
    pub(super) async fn refused(&self, settings: Value) -> String {
        let error = self.connector.apply(spec(settings)).await.unwrap_err();
        Vec::from_iter(error.problems().iter().map(|problem| problem.key.as_str())).join(" ")
    }

    pub(super) fn pass(&self, seconds: u64) {
        self.clock.advance(Duration::from_secs(seconds));
    }
}

pub(super) fn spec(settings: Value) -> PipelineSpec {
    let base = json!({ "slug": SLUG, "delivery": { "kind": "scripted", "interval": "0s", "batch_size": 1000 } });
    serde_json::from_value(with(base, settings)).unwrap()
}

pub(super) fn rest(source: &Peer, transport: Value) -> Value {
    json!({ "id_path": "id", "transport": with(json!({ "kind": "rest", "url": source.at("/people") }), transport) })
}

/// The first object, with the members of the second.
pub(super) fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

/// A time cursor on `at`, sent as `since`.
pub(super) fn by_time(more: Value) -> Value {
    with(json!({ "kind": "time", "path": "at", "param": "since", "overlap": "60s" }), more)
}

pub(super) fn ok(body: impl ToString) -> Response {
    reply(200, body)
}

pub(super) fn with_header(mut response: Response, name: &'static str, value: &str) -> Response {
    response.headers_mut().insert(name, value.as_bytes().try_into().unwrap());
    response
}

fn dated(now: Timestamp, answer: impl FnOnce() -> Response) -> Response {
    let date = httpdate::fmt_http_date(SystemTime::UNIX_EPOCH + now.since(Timestamp::default()));
    let mut response = answer();
    response.headers_mut().entry("date").or_insert(date.parse().unwrap());
    response
}

pub(super) fn param(asked: &Asked, name: &str) -> Option<String> {
    let query = asked.uri.query().unwrap_or_default();
    url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into())
}

pub(super) fn number(asked: &Asked, name: &str) -> Option<usize> {
    param(asked, name).map(|text| text.parse().unwrap())
}

/// One parameter of each request for `/people`; `-` where it was absent.
pub(super) fn sent(source: &Peer, name: &str) -> Vec<String> {
    source.asked("/people").iter().map(|asked| param(asked, name).unwrap_or("-".into())).collect()
}

/// Waits for what a worker does in its own time.
pub(super) async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), waiting).await.expect("it never happened");
}
