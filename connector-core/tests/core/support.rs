//! A connector on real SQLite, with a test clock and a scripted receiver.

use std::ops::Deref;
use std::time::Duration;

use connector_core::engine::{DeliveryReport, Paging, Status};
use connector_core::model::{Record, RecordFilter};
use connector_core::plugin::NoSettings;
use connector_core::secret::MasterKey;
use connector_core::testing::{ScriptedDeliverer, TestClock};
use connector_core::{Builder, Connector, PipelineSpec, Store};
use serde_json::{Value, json};

/// The slug of [`people`].
pub(crate) const PEOPLE: &str = "people";

/// A push pipeline whose ids are at `$.id`, delivered to the rig's receiver.
pub(crate) fn people() -> PipelineSpec {
    PipelineSpec::push(PEOPLE).id_path("$.id").deliver_with("scripted")
}

/// A list of records with these ids.
pub(crate) fn with_ids(ids: &[&str]) -> Value {
    ids.iter().map(|id| json!({ "id": id })).collect()
}

pub(crate) struct Rig {
    pub(crate) connector: Connector,
    pub(crate) clock: TestClock,
    /// The deliverer of kind `scripted`.
    pub(crate) receiver: ScriptedDeliverer,
}

impl Deref for Rig {
    type Target = Connector;

    fn deref(&self) -> &Connector {
        &self.connector
    }
}

impl Rig {
    pub(crate) async fn new() -> Self {
        Self::built(|builder| builder).await
    }

    pub(crate) async fn with(spec: PipelineSpec) -> Self {
        let rig = Self::new().await;
        rig.apply(spec).await.unwrap();
        rig
    }

    pub(crate) async fn built(set_up: impl FnOnce(Builder) -> Builder) -> Self {
        let store = connector_sqlite::open_in_memory().await.unwrap();
        Self::on(store, |builder| set_up(builder.master_key(MasterKey::generate().unwrap()))).await
    }

    /// With no key but those that `set_up` gives.
    pub(crate) async fn on(store: impl Store, set_up: impl FnOnce(Builder) -> Builder) -> Self {
        let clock = TestClock::default();
        let receiver = ScriptedDeliverer::default();
        let scripted = receiver.clone();
        let builder = Connector::builder(store).clock(clock.clone());
        let builder = builder.deliverer("scripted", move |_: NoSettings, _| Ok(scripted.clone()));
        Self { connector: set_up(builder).build().await.unwrap(), clock, receiver }
    }

    /// The pipeline's status, after checking that every item is accounted for and the counters match the rows.
    pub(crate) async fn ledger(&self, slug: &str) -> Status {
        let status = self.status(slug).await.unwrap();
        assert_eq!(status.received, status.duplicates + status.states.values().sum::<u64>(), "{status:?}");
        let tallies = self.tally(slug, &RecordFilter::all()).await.unwrap();
        for (state, count) in &status.states {
            assert_eq!(
                tallies.iter().filter(|it| it.state == *state).map(|it| it.count).sum::<u64>(),
                *count,
                "{state}"
            );
        }
        status
    }

    /// Its first thousand records, in the order received.
    pub(crate) async fn all(&self, slug: &str) -> Vec<Record> {
        self.records(slug, &RecordFilter::all(), Paging::oldest(1000)).await.unwrap()
    }

    /// Their states, with a space between.
    pub(crate) async fn states(&self, slug: &str) -> String {
        self.ledger(slug).await;
        self.all(slug).await.iter().map(|record| record.state.as_str()).collect::<Vec<_>>().join(" ")
    }

    /// Delivers, then lets every retry delay and back-off pass, this many times.
    pub(crate) async fn deliver_rounds(&self, slug: &str, rounds: usize) -> DeliveryReport {
        let mut report = DeliveryReport::default();
        for _ in 0..rounds {
            report += self.deliver_due(slug).await.unwrap();
            self.clock.advance(Duration::from_secs(3600));
        }
        report
    }

    /// What the receiver has taken, as text.
    pub(crate) fn taken(&self) -> Vec<String> {
        self.receiver.taken().into_iter().map(String::from).collect()
    }

    /// The external ids in each call so far, with a space between.
    pub(crate) fn calls_made(&self) -> Vec<String> {
        let ids = |call: connector_core::deliverer::Call| {
            call.records.into_iter().map(|it| it.external_id.unwrap_or_default()).collect::<Vec<_>>().join(" ")
        };
        self.receiver.calls().into_iter().map(ids).collect()
    }
}
