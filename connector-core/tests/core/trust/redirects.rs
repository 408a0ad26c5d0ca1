use serde_json::{Value, json};

use super::peer::{Peer, redirect, reply};
use super::rig::{Rig, assert_says, send_one, sending, spec};

const TOKEN: &str = "CANARY-token";

fn placements() -> [Value; 3] {
    [
        json!({ "kind": "static_token", "token": TOKEN }),
        json!({ "kind": "static_token", "token": TOKEN, "header": "X-Api-Key" }),
        json!({ "kind": "static_token", "token": TOKEN, "query": "key" }),
    ]
}

async fn fetch_from(source: &Peer, authentication: Value) -> Rig {
    let transport = json!({ "kind": "rest", "url": source.at("/rows") });
    let rig = Rig::with(spec(json!({ "transport": transport, "authentication": authentication }))).await;
    rig.connector.fetch("p").await.unwrap();
    rig
}

fn carries_token(peer: &Peer, path: &str) -> Vec<bool> {
    peer.asked(path).iter().map(|asked| format!("{asked:?}").contains(TOKEN)).collect()
}

#[tokio::test]
async fn a_redirect_within_the_source_keeps_the_credentials() {
    for authentication in placements() {
        let source = Peer::start(|asked, _| match asked.uri.path() {
            "/rows" => redirect(301, "/rows/"),
            _ => reply(200, "[{}]"),
        })
        .await;
        assert_eq!(fetch_from(&source, authentication).await.received().await, 1);
        assert_eq!(carries_token(&source, "/rows/"), [true]);
    }
}

#[tokio::test]
async fn a_redirect_to_another_origin_is_followed_without_the_credentials() {
    for authentication in placements() {
        let elsewhere = Peer::start(|_, _| reply(200, "[{}]")).await;
        let export = elsewhere.at("/export");
        let source =
            Peer::start(move |asked, _| redirect(302, &format!("{export}?{}", asked.uri.query().unwrap_or_default())))
                .await;
        assert_eq!(fetch_from(&source, authentication).await.received().await, 1);
        assert_eq!((carries_token(&source, "/rows"), carries_token(&elsewhere, "/export")), (vec![true], vec![false]));
    }
}

#[tokio::test]
async fn endless_redirects_stop() {
    let source = Peer::start(|_, _| redirect(302, "/rows")).await;
    assert_eq!(fetch_from(&source, Value::Null).await.received().await, 0);
    assert_eq!(source.asked("/rows").len(), 6);
}

#[tokio::test]
async fn neither_records_nor_a_login_follow_a_redirect() {
    let elsewhere = Peer::accepting().await;
    let target = elsewhere.at("/moved");
    let peer = Peer::start(move |_, _| redirect(307, &target)).await;
    let login = json!({ "kind": "session", "username": "a", "password": TOKEN });
    for authentication in [Value::Null, login] {
        let report = send_one(&Rig::with(sending(&peer.at("/in"), authentication)).await.connector).await;
        assert_eq!((report.delivered, report.failed), (0, 0));
        assert_says(format!("{:?}", report.fault), "307");
    }
    assert!(elsewhere.asked("/moved").is_empty());
}
