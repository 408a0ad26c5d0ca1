//! Secrets among the values of `query` and `headers`.

use connector_core::PipelineSpec;
use connector_core::engine::ApplyOutcome;
use serde_json::{Value, json};

use super::peer::{Peer, redirect, reply};
use super::rig::{Rig, assert_says, send_one, spec};

fn reading(url: String, query: Value) -> PipelineSpec {
    spec(
        json!({ "transport": { "kind": "rest", "url": url, "query": query, "headers": { "X-Key": { "secret": "h" } } } }),
    )
}

#[tokio::test]
async fn a_secret_value_is_sent_never_shown_and_kept_by_an_edit_and_a_rotation() {
    let peer = Peer::start(|_, _| reply(200, "[]")).await;
    let connector =
        Rig::with(reading(peer.at("/rows"), json!({ "api_key": { "secret": "q&" }, "a": 1 }))).await.connector;
    let shown = connector.pipeline("p").await.unwrap();
    assert_eq!(shown.spec.transport.plugin.settings.0["query"], json!({ "api_key": { "secret": "" }, "a": 1 }));
    assert_eq!(shown.secrets, ["transport.headers.X-Key", "transport.query.api_key"]);
    assert_eq!(connector.apply(shown.spec.clone()).await.unwrap().outcome, ApplyOutcome::Unchanged);
    let rotation = connector.rotate_master_key(Some(connector_core::secret::MasterKey::generate().unwrap())).await;
    assert_eq!(rotation.unwrap().secrets, 2);
    connector.fetch("p").await.unwrap();
    let asked = peer.asked("/rows").remove(0);
    assert_eq!((asked.uri.query(), asked.header("x-key")), (Some("a=1&api_key=q%26"), Some("h")));

    let mut moved = shown.spec;
    moved.transport.plugin.settings.0["url"] = "https://elsewhere.example".into();
    assert_says(connector.apply(moved).await.unwrap_err(), "`transport.query.api_key`: the address changed");
}

#[tokio::test]
async fn a_secret_value_follows_no_redirect_to_another_origin() {
    let stranger = Peer::start(|_, _| reply(200, "[]")).await;
    let to = stranger.at("/rows?api_key=q");
    let peer = Peer::start(move |_, _| redirect(302, &to)).await;
    Rig::with(reading(peer.at("/rows"), json!({ "api_key": { "secret": "q" } })))
        .await
        .connector
        .fetch("p")
        .await
        .unwrap();
    let asked = stranger.asked("/rows").remove(0);
    assert_eq!((asked.uri.query(), asked.header("x-key")), (None, None));
}

#[tokio::test]
async fn a_receiver_gets_secret_values_too() {
    let peer = Peer::accepting().await;
    let query = json!({ "sig": { "secret": "s" }, "v": 2 });
    let headers = json!({ "Authorization": { "secret": "Key k" } });
    let delivery = json!({ "kind": "http", "url": peer.at("/in"), "query": query, "headers": headers });
    assert_eq!(send_one(&Rig::with(spec(json!({ "delivery": delivery }))).await.connector).await.delivered, 1);
    assert_eq!((peer.asked("/in")[0].uri.query(), peer.credentials("/in")), (Some("v=2&sig=s"), vec!["Key k".into()]));
}

#[tokio::test]
async fn a_credential_in_plain_text_is_refused_and_told_where_it_belongs() {
    let connector = Rig::empty().await.connector;
    let url = "https://a.example/x";
    let keyed = format!("{url}?Access_Token=CANARY");
    for (editor, transport, fix) in [
        (&connector, json!({ "kind": "rest", "url": url, "headers": { "X-Api-Key": "CANARY" } }), "{ secret: TEXT }"),
        (&connector, json!({ "kind": "rest", "url": url, "query": { "key": 123456789 } }), "{ secret: TEXT }"),
        (
            &connector,
            json!({ "kind": "rest", "url": url, "method": "POST", "body": { "a": { "password": "CANARY" } } }),
            "body.a.password",
        ),
        (&connector, json!({ "kind": "rest", "url": keyed }), "move it to `query`"),
        (&connector, json!({ "kind": "odk_central", "url": keyed, "project": 1, "form": "f" }), "`authentication`"),
        (&connector, json!({ "kind": "rest", "url": url, "query": { "key": { "secret": "" } } }), "has no value"),
        (
            &connector.for_tenant("south"),
            json!({ "kind": "rest", "url": url, "query": { "a": { "env": "PATH" } } }),
            "administrator",
        ),
    ] {
        let refusal = editor.apply(spec(json!({ "transport": transport }))).await.unwrap_err().to_string();
        assert!(refusal.contains(fix) && !refusal.contains("CANARY"), "{refusal}");
    }
}

#[tokio::test]
async fn a_body_and_a_logins_parameters_can_hold_secrets_that_stay_at_home() {
    let stranger = Peer::start(|_, _| reply(200, r#"{"rows":[]}"#)).await;
    let next = stranger.at("/rows");
    let peer = Peer::start(move |_, _| reply(200, json!({ "access_token": "t", "rows": [{}], "next": next }))).await;
    let login = json!({
        "kind": "oauth2_client_credentials", "token_url": peer.at("/login"), "client_id": "c", "client_secret": "s",
        "parameters": { "api_key": { "secret": "p" } }, "query": { "sig": { "secret": "q" }, "token": { "plain": 7 } },
    });
    let transport = json!({
        "kind": "rest", "url": peer.at("/rows"), "method": "POST", "records_path": "rows",
        "body": { "filter": { "env": "live" }, "auth": [{ "token": { "secret": "CANARY" } }], "token": { "plain": 7 } }, "paging": { "kind": "next_url", "path": "$.next" },
    });
    let connector = Rig::with(spec(json!({ "transport": transport, "authentication": login }))).await.connector;
    connector.fetch("p").await.unwrap();
    assert_eq!(peer.asked("/login")[0].field("api_key").unwrap(), "p");
    assert_eq!(peer.asked("/rows")[0].body, r#"{"auth":[{"token":"CANARY"}],"filter":{"env":"live"},"token":7}"#);
    assert_eq!(peer.asked("/login")[0].uri.query(), Some("sig=q&token=7"));
    assert!(stranger.asked("/rows").is_empty());
    assert!(!json!(connector.pipeline("p").await.unwrap()).to_string().contains("CANARY"));
}
