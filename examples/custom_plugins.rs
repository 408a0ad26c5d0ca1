//! A mapper and an authenticator of your own, which a manifest can then name like the built-in kinds.
//!
//! `cargo run --example custom_plugins`

use std::collections::BTreeMap;

use axum::http::HeaderMap;
use axum::routing::post;
use connector_core::http::HeaderValue;
use connector_core::http::request::Parts;
use connector_core::manifest::Manifest;
use connector_core::schemars::{self, JsonSchema};
use connector_core::secret::{MasterKey, Secret};
use connector_core::{Authenticator, Connector, Error, Failure, Json, Mapper, async_trait};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

/// The settings of the kind `only`, and here also the mapper itself.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Only {
    /// The fields that may leave. The Admin UI shows this comment as help.
    fields: Vec<String>,
}

impl Only {
    fn checked(self) -> Result<Self, Error> {
        if self.fields.is_empty() { Err(Error::setting("fields", "name at least one field")) } else { Ok(self) }
    }
}

impl Mapper for Only {
    fn map(&self, record: &Json) -> Result<Json, String> {
        // Values that stay `Json` keep their digits.
        let mut fields: BTreeMap<String, Json> = record.parse().map_err(|_| "the record is not an object")?;
        fields.retain(|name, _| self.fields.contains(name));
        Json::from_serialize(&fields).map_err(|error| error.to_string())
    }
}

/// The kind `agency_key`, for a receiver with a login scheme of its own.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AgencyKey {
    /// The agency's number.
    agency: u32,
    /// Its key. A `Secret` is stored encrypted and never shown, and can be given as `{ env: NAME }`.
    key: Secret,
}

#[async_trait]
impl Authenticator for AgencyKey {
    async fn authorize(&self, request: &mut Parts) -> Result<(), Failure> {
        let value = HeaderValue::try_from(format!("Agency {}:{}", self.agency, self.key.expose()));
        request.headers.insert("authorization", value.map_err(Failure::blocked)?);
        Ok(())
    }
}

const MANIFEST: &str = "
pipelines:
  - slug: people
    transport: { kind: push }
    mapping: { kind: only, fields: [id, village] }
    delivery:
      kind: http
      url: RECEIVER
      authentication: { kind: agency_key, agency: 12, key: practice-key }
";

/// Returns the `Authorization` header and the body that the receiver got.
async fn run() -> Result<(HeaderValue, String), Box<dyn std::error::Error>> {
    let (heard, mut calls) = mpsc::unbounded_channel();
    let receive = async move |headers: HeaderMap, body: String| drop(heard.send((headers, body)));
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let manifest = Manifest::parse(&MANIFEST.replace("RECEIVER", &format!("http://{}", listener.local_addr()?)))?;
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", post(receive))).into_future());

    let connector = Connector::builder(connector_sqlite::open_in_memory().await?)
        // A real host keeps this key, since it opens the stored secrets.
        .master_key(MasterKey::generate()?)
        .mapper("only", |settings: Only, _| settings.checked())
        .authenticator("agency_key", |settings: AgencyKey, _| Ok(settings))
        .build()
        .await?;
    connector.apply_all(manifest.pipelines(), Default::default()).await.map_err(|error| manifest.locate(error))?;
    connector.push("people", &json!({ "id": "P-1", "village": "Adet", "diagnosis": "private" })).await?;
    connector.deliver_due("people").await?;

    let (mut headers, body) = calls.try_recv()?;
    Ok((headers.remove("authorization").ok_or("the call had no login")?, body))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (login, body) = run().await?;
    println!("the receiver got {body} from {login:?}");
    Ok(())
}

#[tokio::test]
async fn the_receiver_gets_the_allowed_fields_under_the_agencys_key() {
    let (login, body) = run().await.unwrap();
    assert_eq!(login, "Agency 12:practice-key");
    assert_eq!(body, r#"[{"id":"P-1","village":"Adet"}]"#);
}
