//! A connector with keys, and short ways to talk to its pipeline `p`.

use std::sync::Arc;

use connector_core::engine::{Address, Builder, DeliveryReport};
use connector_core::secret::MasterKey;
use connector_core::testing::TestClock;
use connector_core::{Bytes, Connector, Delivery, ErrorKind, Json, PipelineSpec, Receipt, Result, Store};
use serde_json::{Value, json};

pub(super) const BODY: &str = r#"{"hh":"H-1"}"#;

pub(super) type Headers<'a> = &'a [(&'a str, &'a str)];

pub(super) struct Rig {
    pub(super) connector: Connector,
    pub(super) clock: TestClock,
}

pub(super) async fn memory() -> Arc<dyn Store> {
    Arc::new(connector_sqlite::open_in_memory().await.unwrap())
}

pub(super) fn builder(store: &Arc<dyn Store>) -> Builder {
    Connector::builder(store.clone()).deliver_fn("sink", |_: Delivery<Json>| async { Ok(()) })
}

/// The push pipeline `p`, with these keys in place of its own.
pub(super) fn spec(keys: Value) -> PipelineSpec {
    let mut spec = json!({ "slug": "p", "transport": { "kind": "push" }, "delivery": { "kind": "sink" } });
    spec.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    serde_json::from_value(spec).unwrap()
}

pub(super) fn webhook(verify: Value) -> PipelineSpec {
    spec(json!({ "transport": { "kind": "webhook", "verify": verify } }))
}

pub(super) fn sending(url: &str, authentication: Value) -> PipelineSpec {
    spec(json!({ "delivery": { "kind": "http", "url": url, "authentication": authentication, "interval": "0s" } }))
}

pub(super) async fn post(connector: &Connector, uri: &str, headers: Headers<'_>, body: &[u8]) -> Result<Receipt> {
    let request = headers.iter().fold(http::Request::post(uri), |request, (name, value)| request.header(*name, *value));
    let (head, ()) = request.body(()).unwrap().into_parts();
    let slug = head.uri.path().rsplit('/').next().unwrap().to_owned();
    connector.receive(&Address::Slug(slug), &head, Bytes::copy_from_slice(body)).await
}

/// Pushes one record to `p`, and sends what is due.
pub(super) async fn send_one(connector: &Connector) -> DeliveryReport {
    connector.push("p", &json!({ "hh": "H-1" })).await.unwrap();
    connector.deliver_due("p").await.unwrap()
}

impl Rig {
    pub(super) async fn empty() -> Self {
        let clock = TestClock::default();
        let builder = builder(&memory().await).clock(clock.clone()).master_key(MasterKey::generate().unwrap());
        Self { connector: builder.build().await.unwrap(), clock }
    }

    pub(super) async fn with(spec: PipelineSpec) -> Self {
        let rig = Self::empty().await;
        rig.connector.apply(spec).await.unwrap();
        rig
    }

    pub(super) async fn post(&self, headers: Headers<'_>, body: impl AsRef<[u8]>) -> Result<Receipt> {
        post(&self.connector, "/webhook/by-slug/p", headers, body.as_ref()).await
    }

    pub(super) async fn accepts(&self, headers: Headers<'_>, body: impl AsRef<[u8]>) -> Receipt {
        let receipt = self.post(headers, body).await.unwrap_or_else(|error| panic!("{headers:?}: {error}"));
        assert_eq!((receipt.records, receipt.rejects), (1, 0));
        receipt
    }

    /// Checks that the request is refused with nothing stored, and returns the reason.
    pub(super) async fn refuses(&self, headers: Headers<'_>, body: impl AsRef<[u8]>) -> String {
        let before = self.received().await;
        let error = self.post(headers, body).await.expect_err("it was accepted");
        assert_eq!(error.kind(), ErrorKind::Unverified, "{error}");
        assert_eq!(self.received().await, before);
        error.to_string()
    }

    pub(super) async fn received(&self) -> u64 {
        self.connector.status("p").await.unwrap().received
    }
}

#[track_caller]
pub(super) fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}
