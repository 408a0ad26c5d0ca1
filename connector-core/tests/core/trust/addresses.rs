//! Where tenants and credentials may go. Every address is a mock on loopback, or is refused before any call.

use connector_core::engine::{AccessRole, Identity};
use connector_core::secret::MasterKey;
use connector_core::{Connector, PipelineSpec};
use serde_json::{Value, json};

use super::peer::{Peer, redirect, reply};
use super::rig::{BODY, assert_says, builder, memory, post, send_one, sending, spec, webhook};

async fn deployment(networks: &[&str]) -> Connector {
    let builder = builder(&memory().await).master_key(MasterKey::generate().unwrap());
    builder.tenant_networks(networks).build().await.unwrap()
}

fn reading(url: &str) -> PipelineSpec {
    spec(json!({ "tenant": "south", "transport": { "kind": "rest", "url": url } }))
}

async fn fetch_error(connector: &Connector) -> String {
    connector.fetch("p").await.unwrap().error.unwrap_or_default()
}

#[tokio::test]
async fn a_tenants_source_receiver_proxy_and_key_set_are_not_called_on_loopback() {
    let south = deployment(&["10.20.0.0/16"]).await.for_tenant("south");
    let peer = Peer::accepting().await;
    for url in [peer.at("/in"), peer.at("/in").replace("127.0.0.1", "localhost")] {
        let through_proxy = json!({ "kind": "rest", "url": "http://source.invalid/in", "proxy": url });
        for source in [reading(&url), spec(json!({ "transport": through_proxy }))] {
            south.apply(source).await.unwrap();
            assert_says(fetch_error(&south).await, "CONNECTOR_TENANT_NETWORKS");
        }
        south.apply(sending(&url, Value::Null)).await.unwrap();
        assert_says(send_one(&south).await.fault.unwrap().reason, "CONNECTOR_TENANT_NETWORKS");
        south.apply(webhook(json!({ "kind": "jws", "jwks_url": url }))).await.unwrap();
        post(&south, "/p", &[("x-signature", "eyJhbGciOiJFUzI1NiJ9..c2ln")], BODY.as_bytes()).await.unwrap_err();
    }
    assert!(peer.asked("/in").is_empty());
    assert_eq!(south.status("p").await.unwrap().backlog(), 2);
}

#[tokio::test]
async fn an_allowed_address_leads_a_tenant_to_no_other() {
    let south = deployment(&["127.0.0.1/32"]).await.for_tenant("south");
    let barred = tokio::net::TcpListener::bind("127.0.0.2:0").await.unwrap().into_std().unwrap();
    let inner = format!("http://{}/", barred.local_addr().unwrap());
    let to = inner.clone();
    let login = json!({ "kind": "session", "url": inner, "username": "u", "password": "p" });
    let peer = Peer::start(move |_, _| redirect(302, &to)).await;
    let redirected = json!({ "kind": "rest", "url": peer.at("/rows") });
    for settings in [
        json!({ "transport": redirected }),
        json!({ "transport": redirected, "authentication": login }),
        json!({ "transport": { "kind": "rest", "url": inner, "proxy": peer.url } }),
    ] {
        south.apply(spec(settings)).await.unwrap();
        assert_says(fetch_error(&south).await, "a tenant chose its address");
    }
    assert!(peer.asked("/rows").len() == 1 && peer.asked("/").is_empty() && barred.accept().is_err());
}

#[tokio::test]
async fn an_address_is_trusted_from_when_the_administrator_saves_it_until_a_tenant_edits_it() {
    let administrator = deployment(&[]).await;
    let peer = Peer::start(|_, _| reply(200, "[]")).await;
    let south = administrator.for_tenant("south");
    let mut source = reading(&peer.at("/rows"));
    let operator = administrator.on_behalf_of(&Identity::new("staff", AccessRole::Operator));
    let is_called = async |editor: &Connector, source: &PipelineSpec| {
        editor.apply(source.clone()).await.unwrap();
        administrator.pause("p").await.unwrap();
        administrator.resume("p").await.unwrap();
        fetch_error(&south).await.is_empty()
    };
    assert!(!is_called(&south, &source).await && !is_called(&operator, &source).await);
    assert!(is_called(&administrator, &source).await);
    source.name = Some("Renamed".into());
    assert!(is_called(&south, &source).await);
    source.transport.plugin.settings.0.insert("query".into(), json!({ "tenant": "north" }));
    assert!(!is_called(&south, &source).await);
    let mut other = reading(&peer.at("/other"));
    assert!(is_called(&operator, &other).await);
    other.authentication = serde_json::from_value(json!({ "kind": "static_token", "token": "t" })).unwrap();
    assert!(is_called(&south, &other).await);
    other.authentication = other.authentication.map(|login| login.with("header", "Host"));
    assert!(!is_called(&south, &other).await);
    assert!(administrator.apply(other).await.unwrap().trusts_addresses);
}

/// The mock is a proxy, so that the public address is never dialled.
#[tokio::test]
async fn credentials_go_over_plain_http_to_a_public_address_only_if_the_pipeline_allows_it() {
    let connector = deployment(&[]).await;
    let proxy = Peer::start(|_, _| reply(200, r#"{"token":"t"}"#)).await;
    let source = |url: &str| json!({ "kind": "rest", "url": url, "proxy": proxy.url, "records_path": "$" });
    let public = "http://192.0.2.1/rows";
    let private = "http://10.0.0.1/rows";
    let token = json!({ "kind": "static_token", "token": "secret" });
    let login = json!({ "kind": "session", "url": "http://192.0.2.1/login", "username": "u", "password": "p" });
    let mut with_key = source(public);
    with_key["query"] = json!({ "api_key": { "secret": "k" } });
    for (mut settings, is_refused) in [
        (json!({ "transport": source(public), "authentication": token }), true),
        (json!({ "transport": source(private), "authentication": login }), true),
        (json!({ "transport": with_key }), true),
        (json!({ "transport": source(private), "authentication": token }), false),
        (json!({ "transport": source(public) }), false),
    ] {
        let before = proxy.asked("/rows").len();
        connector.apply(spec(settings.clone())).await.unwrap();
        assert_eq!(fetch_error(&connector).await.contains("`allow_plain_http: true`"), is_refused, "{settings}");
        assert_eq!(proxy.asked("/rows").len() == before, is_refused);
        settings["allow_plain_http"] = true.into();
        connector.apply(spec(settings)).await.unwrap();
        assert_eq!(fetch_error(&connector).await, "");
    }
    assert_eq!(proxy.asked("/login").len(), 1);
}

#[tokio::test]
async fn a_tenant_network_that_is_no_range_is_refused() {
    assert_says(builder(&memory().await).tenant_networks(["10.0.0.0/33"]).build().await.unwrap_err(), "10.0.0.0/33");
}
