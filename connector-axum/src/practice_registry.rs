//! A stand-in for an OpenG2P registry, for demos and tests.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::{DefaultBodyLimit, RawQuery, State};
use axum::routing::{get, post};
use bytes::Bytes;
use connector_core::crypto::PublicKey;
use connector_core::deliverer::canonical_json;
use connector_core::model::{Digest, Timestamp};
use connector_core::{Json, Result};
use serde::Deserialize;
use serde_json::{Value, json};

const LARGEST_CALL: usize = 256 << 20;

type Rule = dyn Fn(&Json) -> Option<String> + Send + Sync;

/// Answers as the Partner API does, and keeps what it accepts in memory.
///
/// It knows one sender and one key, and verifies each signature over the canonical JSON. It takes the `openg2p`
/// deliverer's default envelope, in either layout. Clones share what was accepted.
///
/// ```
/// use connector_axum::practice_registry::PracticeRegistry;
/// use connector_core::crypto::{Algorithm, SigningKey};
/// use connector_core::signer::Signer;
///
/// let key = SigningKey::generate(Algorithm::Es256);
/// let registry = PracticeRegistry::new(&key.public_key_pem(), "coop-1")?
///     .refuse_when(|record| record.as_str().contains(r#""size":0"#).then(|| "nobody lives there".to_owned()));
/// let app: axum::Router = registry.router();
/// assert!(registry.accepted().is_empty());
/// # Ok::<(), connector_core::Error>(())
/// ```
#[derive(Clone)]
pub struct PracticeRegistry {
    key: Arc<PublicKey>,
    sender: String,
    rule: Arc<Rule>,
    received: Arc<Mutex<Received>>,
}

#[derive(Default)]
struct Received {
    calls: u64,
    records: Vec<Json>,
}

#[derive(Deserialize)]
struct Envelope {
    header: Header,
    message: Json,
}

#[derive(Deserialize)]
struct Header {
    message_id: String,
    sender_id: String,
    signature: String,
}

#[derive(Deserialize)]
struct Message {
    payload: Json,
}

#[derive(Deserialize)]
struct Probe {
    connector_probe: String,
}

/// The registry's code and message for a call that it refuses whole.
type Refusal = (&'static str, &'static str);

impl PracticeRegistry {
    /// A registry at which `sender` is registered with this public key.
    pub fn new(public_key_pem: &str, sender: impl Into<String>) -> Result<Self> {
        let key = Arc::new(PublicKey::from_pem(public_key_pem)?);
        Ok(Self { key, sender: sender.into(), rule: Arc::new(|_| None), received: Arc::default() })
    }

    /// Refuses each record for which the rule gives a reason, and takes the rest of its call.
    ///
    /// The reply names such records under `record_errors`. A real registry looks at content only after it has replied.
    #[must_use]
    pub fn refuse_when(mut self, rule: impl Fn(&Json) -> Option<String> + Send + Sync + 'static) -> Self {
        self.rule = Arc::new(rule);
        self
    }

    /// Serves `POST /partner/ingest_data` and `GET /ping`.
    pub fn router<S>(&self) -> axum::Router<S> {
        axum::Router::new()
            .route("/partner/ingest_data", post(ingest))
            .route("/ping", get(async || "pong"))
            .layer(DefaultBodyLimit::max(LARGEST_CALL))
            .with_state(self.clone())
    }

    /// Every record that it has taken, in order, as it was sent.
    pub fn accepted(&self) -> Vec<Json> {
        self.received().records.clone()
    }

    fn received(&self) -> MutexGuard<'_, Received> {
        self.received.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The correlation id, and the errors of the records that were refused.
    fn ingest(&self, query: &str, body: &[u8]) -> Result<(String, Vec<Value>), Refusal> {
        if !url::form_urlencoded::parse(query.as_bytes()).any(|(name, value)| name == "data_model" && !value.is_empty())
        {
            return Err(("REGP-ERR-002", "DATA_MODEL_NOT_FOUND"));
        }
        let Envelope { header, message } = serde_json::from_slice(body)
            .map_err(|_| ("REQ-VAL-000", "no message id, sender, signature or message where the model looks"))?;
        if header.sender_id != self.sender {
            return Err(("REGP-ERR-001", "PARTNER_NOT_REGISTERED"));
        }
        let signed = canonical_json(&message).map_err(|_| ("SYS-ERR-001", "UNEXPECTED_ERROR"))?;
        if !self.key.verifies_detached_jws(&header.signature, signed.as_bytes()) {
            return Err(("REQ-VAL-001", "REQUEST_VALIDATION_ERROR"));
        }
        let Message { payload } = message.parse().map_err(|_| ("REQ-VAL-000", "INVALID_REQUEST"))?;
        // It answers a probe as a data model of the sender's own layout would.
        match payload.parse::<Probe>().map(|probe| probe.connector_probe).as_deref() {
            Ok("list") => return Err(("REQ-VAL-000", "INVALID_REQUEST")),
            Ok(_) => return Err(("REQ-VAL-000", "No incoming_model_semantic_patterns row for this register_id")),
            Err(_) => {}
        }
        let records = payload.parse::<Vec<Json>>().unwrap_or_else(|_| vec![payload]);
        let mut taken = Vec::new();
        let mut errors = Vec::new();
        for (index, record) in records.into_iter().enumerate() {
            match (self.rule)(&record) {
                Some(reason) => errors.push(json!({ "index": index, "message": reason })),
                None => taken.push(record),
            }
        }
        let mut received = self.received();
        received.records.extend(taken);
        received.calls += 1;
        let mut correlation_id = Digest::of(format!("{} {}", received.calls, header.message_id)).to_string();
        correlation_id.truncate(32);
        Ok((correlation_id, errors))
    }
}

impl std::fmt::Debug for PracticeRegistry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PracticeRegistry").field("sender", &self.sender).finish_non_exhaustive()
    }
}

/// Like the real one, it refuses inside HTTP 200.
async fn ingest(State(registry): State<PracticeRegistry>, RawQuery(query): RawQuery, body: Bytes) -> axum::Json<Value> {
    let (status, (code, message), payload, errors) = match registry.ingest(&query.unwrap_or_default(), &body) {
        Ok((id, errors)) => ("SUCCESS", ("", ""), json!({ "correlation_id": id }), errors),
        Err(refusal) => ("ERROR", refusal, Value::Null, Vec::new()),
    };
    axum::Json(json!({
        "response_header": {
            "request_id": "",
            "response_status": status,
            "response_error_code": code,
            "response_error_message": message,
            "response_timestamp": Timestamp::from(std::time::SystemTime::now()),
        },
        "response_body": { "pagination_response": null, "response_payload": payload },
        "record_errors": errors,
    }))
}
