//! What a release leaves in its database, and what any later one must be able to do with that.

use std::fs;
use std::path::Path;
use std::time::Duration;

use connector_core::engine::{
    AccessRole, Address, ApplyOptions, Decision, Difference, Identity, Paging, ReplayOptions, Upload,
};
use connector_core::manifest::Manifest;
use connector_core::model::{Direction, MappingSpec, PluginSpec, Record, RecordFilter};
use connector_core::plugin::NoSettings;
use connector_core::testing::TestClock;
use connector_core::transport::{Page, PageRequest, Parcel};
use connector_core::{
    Connector, Delivery, Failure, PipelineSpec, Receipt, Result, State, Transport, async_trait, http,
};
use connector_sql::{SqlSource, SqlStore, push_in};
use sea_orm::ConnectionTrait;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

pub(super) const SLUG: &str = "households";
const SECRET: &str = "a secret that guards nothing";

/// A source with one new record for each run.
struct Counter;

#[async_trait]
impl Transport for Counter {
    fn fetches(&self) -> bool {
        true
    }

    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let number = request.position.as_ref().map_or(1, |last| last.parse::<u32>().unwrap() + 1);
        let mut page = Page::of([Parcel::new("counter", json!({ "id": number }).to_string())]);
        page.position = Some(number.to_string());
        Ok(page)
    }
}

pub(super) struct Story {
    pub(super) connector: Connector,
    store: SqlStore,
    clock: TestClock,
    calls: UnboundedReceiver<Value>,
}

impl Story {
    /// With `moody`, the receiver refuses a household of size 0, and never answers for one of size 99.
    pub(super) async fn open(store: SqlStore, keys: &Path, moody: bool) -> Self {
        let (clock, (called, calls)) = (TestClock::default(), unbounded_channel());
        let receiver = move |delivery: Delivery<Value>| {
            called.send(delivery.value().clone()).unwrap();
            async move {
                match delivery.value()["members"].as_u64().filter(|_| moody) {
                    Some(0) => Err(Failure::reject("nobody lives there")),
                    Some(99) => std::future::pending().await,
                    _ => Ok(()),
                }
            }
        };
        let builder =
            Connector::builder(store.clone()).clock(clock.clone()).keys_in(keys).deliver_fn("receiver", receiver);
        let builder = builder.transport("counter", |_: NoSettings, _| Ok(Counter)).transport("sql", SqlSource::new);
        Self { connector: builder.build().await.unwrap(), store, clock, calls }
    }

    async fn post(&self, secret: &str, household: Value) -> Result<Receipt> {
        let (head, ()) = http::Request::post("/").header("x-token", secret).body(()).unwrap().into_parts();
        self.connector.receive(&Address::Slug(SLUG.into()), &head, household.to_string().into()).await
    }

    async fn add(&self, id: &str, size: u32) -> Receipt {
        self.post(SECRET, json!({ "id": id, "size": size })).await.unwrap()
    }

    async fn add_once(&self) -> Receipt {
        let upload = Upload::new(r#"{"id":"delivered","size":1}"#).idempotency_key("first");
        self.connector.push_bytes(SLUG, upload).await.unwrap()
    }

    async fn deliver(&self, slug: &str) {
        self.clock.advance(Duration::from_secs(3600));
        self.connector.deliver_due(slug).await.unwrap();
    }

    async fn records(&self, slug: &str) -> Vec<Record> {
        self.connector.records(slug, &RecordFilter::all(), Paging::default()).await.unwrap()
    }

    async fn states(&self, slug: &str) -> String {
        self.records(slug).await.iter().map(|record| record.state.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn taken(&mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.calls.try_recv().ok()).collect()
    }

    async fn apply_every_key(&self, manifest: &str) -> Vec<Difference> {
        let manifest = Manifest::parse(manifest).unwrap();
        let applied = self.connector.apply_all(manifest.pipelines(), ApplyOptions::default()).await.unwrap();
        applied.into_iter().flat_map(|applied| applied.changes).collect()
    }

    pub(super) async fn write(mut self, folder: &Path, every_key: &str) {
        let connector = &self.connector.clone();
        let template = json!({ "household": "$.id", "members": "$.size" });
        connector.register_mapping("household", PluginSpec::new("template").with("template", template)).await.unwrap();
        self.apply_every_key(every_key).await;
        let token = connector.create_token(Identity::new("clerk", AccessRole::Operator)).await.unwrap();
        fs::write(folder.join("token"), token.expose()).unwrap();

        connector.apply(PipelineSpec::new("survey", "counter").id_path("$.id").deliver_with("receiver")).await.unwrap();
        connector.fetch("survey").await.unwrap();

        let mut export = PipelineSpec::push("export").id_path("$.id").deliver_with("receiver");
        export.direction = Direction::Export;
        connector.apply(export).await.unwrap();
        connector.push("export", &json!([{ "id": "released", "phone": "555" }, { "id": "held" }])).await.unwrap();
        let decision = Decision::new("agreement-1", "data office").redact("$.phone");
        connector.release("export", &RecordFilter::all().external_id("released"), &decision).await.unwrap();

        let verify = PluginSpec::new("shared_token").with("secret", SECRET).with("header", "X-Token");
        let mut spec = PipelineSpec::webhook(SLUG, verify).id_path("$.id").deliver_with("receiver");
        (spec.mapping, spec.delivery.max_attempts) = (Some(MappingSpec::profile("household", 1)), 2);
        connector.apply(spec).await.unwrap();
        self.post("wrong", json!({})).await.unwrap_err();
        self.add_once().await;
        for (id, size) in [("erased", 1), ("edited", 0), ("dead", 0), ("discarded", 0)] {
            self.add(id, size).await;
            self.deliver(SLUG).await;
        }
        self.post(SECRET, json!({ "no": "id" })).await.unwrap();
        connector.discard(SLUG, &RecordFilter::all().external_id("discarded"), "moved away").await.unwrap();
        connector.erase(SLUG, "erased").await.unwrap();
        self.add("edited", 2).await;
        // The second run is the dead letter's last chance, now that something has got through.
        self.deliver(SLUG).await;
        self.deliver(SLUG).await;
        self.add("failed", 0).await;
        self.deliver(SLUG).await;

        self.add("sending", 99).await;
        self.taken();
        tokio::select! { _ = connector.deliver_due(SLUG) => panic!("it was answered"), _ = self.calls.recv() => {} }
        self.add("waiting", 3).await;
        let staged = connector.stage(SLUG, &json!({ "id": "outbox", "size": 4 })).unwrap();
        push_in(self.store.connection(), &staged).await.unwrap();
        // The lease must be over by any reader's clock.
        self.store.connection().execute_unprepared("UPDATE connector_leases SET expires_at = 0").await.unwrap();
    }

    pub(super) async fn go_on(mut self, folder: &Path, every_key: &str) {
        let connector = &self.connector.clone();
        self.clock.advance(Duration::from_secs(86_400));
        let before = self.records(SLUG).await;
        let states = "delivered delivered superseded dead discarded dead delivered failed sending waiting";
        assert_eq!((self.states(SLUG).await, self.states("export").await), (states.into(), "waiting held".into()));
        assert!(connector.statuses().await.unwrap().iter().all(|status| status.fault.is_none()));
        // The default that 0.1 stored gives way to today's.
        for Difference { key, after, .. } in self.apply_every_key(every_key).await {
            assert_eq!((key.as_str(), after.as_ref().map(|it| it.as_str())), ("delivery.interval", Some(r#""0s""#)));
        }

        let trace = connector.trace(before[3].id).await.unwrap();
        assert_eq!(trace.provenance.mapping_profile.as_deref(), Some("household"));
        assert_eq!(trace.record.error.as_deref(), Some("nobody lives there"));
        assert!(trace.steps.len() >= 3 && !trace.calls.is_empty());
        let audit = connector.audit_log(Some(SLUG), None, 100).await.unwrap();
        assert!(audit.iter().any(|entry| entry.what.action == "discard"));
        assert_eq!(connector.refused_requests(Some(SLUG), None, 9).await.unwrap().len(), 1);
        let token = fs::read_to_string(folder.join("token")).unwrap();
        assert_eq!(connector.token_auth().identify(&token).await.unwrap().unwrap().name, "clerk");
        assert!(connector.public_key(None).await.unwrap().is_some());

        assert_eq!(self.add_once().await.first_record, before[0].id);
        assert_eq!((self.add("waiting", 3).await.duplicates, self.add("erased", 7).await.duplicates), (1, 1));
        assert_eq!(self.add("new", 5).await.first_record.number(), 11);
        connector.replay(SLUG, &RecordFilter::all().state(State::Dead), ReplayOptions::default()).await.unwrap();
        self.deliver(SLUG).await;
        let expected = [("sending", 99), ("dead", 0), ("failed", 0), ("waiting", 3), ("new", 5), ("outbox", 4)];
        assert_eq!(self.taken(), expected.map(|(id, size)| json!({ "household": id, "members": size })));
        assert_eq!(self.records(SLUG).await[8].call, before[8].call, "a call in doubt keeps its id");
        let status = connector.status(SLUG).await.unwrap();
        assert_eq!((status.received, status.duplicates, status.count(State::Delivered)), (14, 2, 9));

        self.deliver("export").await;
        assert_eq!(self.taken(), [json!({ "id": "released" })]);
        connector.fetch("survey").await.unwrap();
        self.deliver("survey").await;
        assert_eq!(self.taken(), [json!({ "id": 1 }), json!({ "id": 2 })]);
        assert_eq!(connector.runs(Some("survey"), None, 9).await.unwrap().len(), 2);
    }
}
