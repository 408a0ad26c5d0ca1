//! Embeds the webhooks, the admin API and the Admin UI in an existing axum service, under `/connector`.
//!
//! `cargo run --example axum_service`
//!
//! It serves until Ctrl-C, and prints what to try.

use axum::Router;
use axum::routing::get;
use connector_core::engine::{AccessRole, Identity};
use connector_core::model::PluginSpec;
use connector_core::secret::MasterKey;
use connector_core::{Connector, Delivery, Json, PipelineSpec, Result, Store};
use tokio::net::TcpListener;

async fn households(store: impl Store) -> Result<Connector> {
    let connector = Connector::builder(store)
        // A real host keeps this key, since it opens the stored secrets.
        .master_key(MasterKey::generate()?)
        .deliver_fn("print", async |household: Delivery<Json>| {
            println!("delivered {}", household.value().as_str());
            Ok(())
        })
        .build()
        .await?;
    let verify = PluginSpec::new("shared_token").with("secret", "partner-token");
    connector.apply(PipelineSpec::webhook("households", verify).id_path("$.id").deliver_with("print")).await?;
    Ok(connector)
}

fn app(connector: &Connector) -> Router {
    let routes = connector_axum::webhooks(connector).merge(connector_axum::admin(connector));
    Router::new().route("/", get("the host's own page")).nest("/connector", routes)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let connector = households(connector_sqlite::open(folder.path().join("connector.db")).await?).await?;
    let token = connector.create_token(Identity::new("you", AccessRole::Admin)).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/connector", listener.local_addr()?);
    println!("Sign in at {url} with {}, and send a household:", token.expose());
    println!(r#"curl -H 'X-Webhook-Token: partner-token' --json '{{"id":"H-1"}}' {url}/webhook/by-slug/households"#);

    let workers = connector.spawn_workers();
    let interrupted = async { drop(tokio::signal::ctrl_c().await) };
    axum::serve(listener, app(&connector)).with_graceful_shutdown(interrupted).await?;
    workers.shutdown().await;
    Ok(())
}

#[tokio::test]
async fn the_host_and_the_connector_answer_on_one_port() -> Result<(), Box<dyn std::error::Error>> {
    let connector = households(connector_sqlite::open_in_memory().await?).await?;
    let token = connector.create_token(Identity::new("you", AccessRole::Viewer)).await?;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    tokio::spawn(axum::serve(listener, app(&connector)).into_future());
    assert_eq!(client.get(&url).send().await?.text().await?, "the host's own page");

    let household = || client.post(format!("{url}/connector/webhook/by-slug/households")).body(r#"{"id":"H-1"}"#);
    assert_eq!(household().send().await?.status(), 401);
    assert_eq!(household().header("X-Webhook-Token", "partner-token").send().await?.status(), 200);
    assert_eq!(connector.deliver_due("households").await?.delivered, 1);

    let pipelines = || client.get(format!("{url}/connector/api/pipelines"));
    assert_eq!(pipelines().send().await?.status(), 401);
    assert!(pipelines().bearer_auth(token.expose()).send().await?.text().await?.contains("households"));
    Ok(())
}
