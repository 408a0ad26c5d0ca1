//! The built-in deliverers, driven by the engine against real sockets and files.

mod canonical;
mod file;
mod function;
mod json_http;
mod openg2p;
mod outcomes;
mod probe;
mod receiver;
mod rehearsal;
mod replies;

use std::time::Duration;

use connector_core::crypto::PublicKey;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::engine::{DeliveryReport, Upload};
use connector_core::model::{Category, Record};
use connector_core::{PipelineSpec, Problem, Result, State};
use serde_json::{Value, json};

use crate::support::{PEOPLE, Rig};

const THREE: &str = r#"[{"id":"R1"},{"id":"R2"},{"id":"R3"}]"#;

/// A record's state, the attempts that it has spent, and the category of its failure.
type Outcome = (State, u32, Option<Category>);

const DELIVERED: Outcome = (State::Delivered, 0, None);
const WAITING: Outcome = (State::Waiting, 0, None);
/// The same call is repeated at once, so two attempts are spent.
const UNKNOWN: Outcome = (State::Failed, 2, Some(Category::Transient));
const REFUSED: Outcome = (State::Failed, 1, Some(Category::Permanent));

const BOTH: [fn(&str) -> Value; 2] = [http, openg2p];

fn http(url: &str) -> Value {
    json!({ "kind": "http", "url": url })
}

fn openg2p(url: &str) -> Value {
    json!({ "kind": "openg2p", "url": url, "data_model": "HOUSEHOLD_V1", "layout": "list" })
}

/// The registry's native reply, which the `http` deliverer takes for success too.
fn success() -> Value {
    let body = json!({ "response_payload": { "correlation_id": "c-1" } });
    json!({ "response_header": { "response_status": "SUCCESS", "response_error_code": "" }, "response_body": body })
}

/// One object with the keys of both.
fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn spec(delivery: &Value, settings: Value) -> PipelineSpec {
    let names = json!({ "slug": PEOPLE, "sender": "coop-1", "register": "Household" });
    let pipeline = with(names, json!({ "transport": { "kind": "push" }, "delivery": delivery }));
    serde_json::from_value(with(pipeline, settings)).unwrap()
}

async fn problem(delivery: &Value, settings: Value) -> Problem {
    Sender::idle().await.apply(delivery, settings).await.unwrap_err().problems()[0].clone()
}

/// A connector with a signing key and one pipeline.
struct Sender {
    rig: Rig,
    key: PublicKey,
}

impl Sender {
    async fn idle() -> Self {
        let key = SigningKey::generate(Algorithm::Es256);
        Self { key: key.public_key().clone(), rig: Rig::built(|builder| builder.signing_key(key)).await }
    }

    async fn new(delivery: &Value) -> Self {
        Self::with_settings(delivery, json!({})).await
    }

    async fn with_settings(delivery: &Value, settings: Value) -> Self {
        let sender = Self::idle().await;
        sender.apply(delivery, settings).await.unwrap();
        sender
    }

    async fn apply(&self, delivery: &Value, settings: Value) -> Result<()> {
        self.rig.apply(spec(delivery, settings)).await.map(drop)
    }

    async fn send(&self, records: &str) -> DeliveryReport {
        self.rig.push_bytes(PEOPLE, Upload::new(records.to_owned())).await.unwrap();
        self.deliver_after(Duration::ZERO).await
    }

    async fn deliver_after(&self, wait: Duration) -> DeliveryReport {
        self.rig.clock.advance(wait);
        self.rig.deliver_due(PEOPLE).await.unwrap()
    }

    /// Delivers once every delay has passed.
    async fn deliver_later(&self) -> DeliveryReport {
        self.deliver_after(Duration::from_secs(3600)).await
    }

    async fn records(&self) -> Vec<Record> {
        self.rig.all(PEOPLE).await
    }

    async fn outcomes(&self) -> Vec<Outcome> {
        self.rig.ledger(PEOPLE).await;
        self.records().await.iter().map(|record| (record.state, record.attempts, record.category)).collect()
    }
}
