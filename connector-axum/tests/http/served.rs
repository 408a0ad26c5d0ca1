//! The routes that need no token, served on loopback under a prefix.

use std::net::SocketAddr;

use connector_axum::{WebhookLimits, health, webhooks_with};
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::model::{Limits, PluginSpec};
use connector_core::secret::MasterKey;
use connector_core::{Connector, Delivery, Json, PipelineSpec};
use connector_sqlite::sea_orm::{ConnectOptions, Database, DatabaseConnection};
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::net::TcpListener;

pub(crate) const LARGEST_BODY: usize = 64 << 10;

pub(crate) struct Served {
    pub(crate) connector: Connector,
    pub(crate) address: SocketAddr,
    pub(crate) database: DatabaseConnection,
    client: reqwest::Client,
    _folder: tempfile::TempDir,
}

impl Served {
    /// With the pipeline `p`, which takes the token `open`.
    pub(crate) async fn start(bounds: WebhookLimits) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}?mode=rwc", folder.path().join("connector.db").display());
        let database = Database::connect(ConnectOptions::new(url)).await.unwrap();
        let mut limits = Limits::default();
        limits.payload_bytes = LARGEST_BODY;
        let connector = Connector::builder(connector_sqlite::from_connection(database.clone()).await.unwrap())
            .deliver_fn("sink", |_: Delivery<Json>| async { Ok(()) })
            .master_key(MasterKey::generate().unwrap())
            .signing_key(SigningKey::generate(Algorithm::Es256))
            .limits(limits);
        let connector = connector.build().await.unwrap();
        let verify = PluginSpec::new("shared_token").with("secret", "open");
        connector.apply(PipelineSpec::webhook("p", verify).id_path("$.id").deliver_with("sink")).await.unwrap();

        let app = axum::Router::new().nest("/{site}", webhooks_with(&connector, bounds).merge(health(&connector)));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async { axum::serve(listener, app).await.unwrap() });
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        Self { connector, address, database, client, _folder: folder }
    }

    pub(crate) fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("http://{}/site{path}", self.address))
    }

    pub(crate) fn post(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("http://{}/site{path}", self.address))
    }
}

/// The status and the JSON. Every 503 must say when to come back.
pub(crate) async fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    assert_eq!(response.headers().contains_key("retry-after"), status == 503);
    (status, serde_json::from_slice(&response.bytes().await.unwrap()).unwrap())
}
