use std::time::Duration;

use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::peer::{Asked, Peer, reply};
use super::rig::{Rig, assert_says, send_one, sending};

const CLIENT_SECRET: &str = "p+q/r%s";

/// Gives out `t1`, `t2` and so on, each for an hour.
fn grant(nth: usize) -> Response {
    reply(200, json!({ "access_token": format!("t{nth}"), "expires_in": 3600 }))
}

async fn issuer(answer: impl Fn(&Asked, usize) -> Response + Send + Sync + 'static) -> Peer {
    Peer::start(move |asked, nth| if asked.uri.path() == "/in" { reply(200, "{}") } else { answer(asked, nth) }).await
}

fn client(peer: &Peer) -> Value {
    json!({
        "kind": "oauth2_client_credentials", "token_url": peer.at("/token"),
        "client_id": "us", "client_secret": CLIENT_SECRET, "scope": "read write",
    })
}

async fn client_of(peer: &Peer) -> Rig {
    Rig::with(sending(&peer.at("/in"), client(peer))).await
}

#[tokio::test]
async fn a_fixed_credential_goes_where_its_settings_say() {
    let cases = [
        (json!({ "kind": "none" }), "authorization", None),
        (json!({ "kind": "static_token", "token": "abc\n" }), "authorization", Some("Bearer abc")),
        (json!({ "kind": "static_token", "token": "abc", "prefix": "Token" }), "authorization", Some("Token abc")),
        (json!({ "kind": "static_token", "token": "abc", "header": "X-Api-Key" }), "x-api-key", Some("abc")),
        (json!({ "kind": "basic", "username": "a", "password": "é:c" }), "authorization", Some("Basic YTrDqTpj")),
    ];
    for (authentication, header, value) in cases {
        let peer = Peer::accepting().await;
        assert_eq!(send_one(&Rig::with(sending(&peer.at("/in"), authentication)).await.connector).await.delivered, 1);
        assert_eq!(peer.asked("/in")[0].header(header), value);
    }
    let peer = Peer::accepting().await;
    let in_query = json!({ "kind": "static_token", "token": "a&b", "query": "key" });
    send_one(&Rig::with(sending(&peer.at("/in?x=1"), in_query)).await.connector).await;
    assert_eq!(peer.asked("/in")[0].uri.query(), Some("x=1&key=a%26b"));
}

#[tokio::test]
async fn a_token_is_cached_and_renewed_shortly_before_its_end() {
    let peer = issuer(|_, nth| grant(nth)).await;
    let rig = client_of(&peer).await;
    for seconds in [0, 3560, 20, 10] {
        rig.clock.advance(Duration::from_secs(seconds));
        send_one(&rig.connector).await;
    }
    assert_eq!(peer.credentials("/in"), ["Bearer t1", "Bearer t1", "Bearer t2", "Bearer t2"]);
    assert_eq!(peer.asked("/token")[0].field("scope").unwrap(), "read write");
}

#[tokio::test]
async fn calls_at_the_same_time_share_one_login() {
    let peer = issuer(|_, nth| grant(nth)).await;
    let mut spec = sending(&peer.at("/in"), client(&peer));
    (spec.delivery.concurrency, spec.delivery.batch_size) = (8, 1);
    let rig = Rig::with(spec).await;
    rig.connector.push("p", &vec![json!({}); 7]).await.unwrap();
    assert_eq!(send_one(&rig.connector).await.delivered, 8);
    assert_eq!(peer.asked("/token").len(), 1);
}

#[tokio::test]
async fn a_refused_token_is_renewed_once() {
    for (refusals, delivered) in [(1, 1), (99, 0)] {
        let peer = Peer::start(move |asked, nth| match asked.uri.path() {
            "/token" => grant(nth),
            _ => reply(if nth <= refusals { 401 } else { 200 }, "{}"),
        })
        .await;
        assert_eq!(send_one(&client_of(&peer).await.connector).await.delivered, delivered);
        assert_eq!(peer.credentials("/in"), ["Bearer t1", "Bearer t2"]);
    }
}

#[tokio::test]
async fn client_credentials_go_by_exactly_one_method_and_arrive_intact_on_renewal_too() {
    for wants_basic in [false, true] {
        let peer = issuer(move |asked, nth| {
            let in_header = asked.header("authorization").map(|value| {
                let pair = STANDARD.decode(value.strip_prefix("Basic ").unwrap()).unwrap();
                url::form_urlencoded::parse(pair.strip_prefix(b"us:").unwrap()).next().unwrap().0.into_owned()
            });
            match (in_header, asked.field("client_secret"), wants_basic) {
                (Some(secret), None, true) | (None, Some(secret), false) if secret == CLIENT_SECRET => grant(nth),
                _ => reply(401, r#"{"error":"invalid_client"}"#),
            }
        })
        .await;
        let rig = client_of(&peer).await;
        assert_eq!(send_one(&rig.connector).await.delivered, 1);
        rig.clock.advance(Duration::from_secs(3600));
        assert_eq!(send_one(&rig.connector).await.delivered, 1);
        assert_eq!(peer.asked("/token").len(), 2 + usize::from(wants_basic));
    }
}

#[tokio::test]
async fn token_replies_are_read_as_servers_really_write_them() {
    let replies = [
        (r#"{"access_token":"t","expires_in":"60","token_type":"access_token"}"#, 2),
        ("access_token=t&expires_in=60", 2),
        (r#"{"access_token":"t","expires_in":null}"#, 1),
        (r#"{"access_token":"t","expires_in":1e300}"#, 1),
        (r#"{"access_token":"t"}"#, 1),
    ];
    for (body, logins) in replies {
        let peer = issuer(move |_, _| reply(200, body)).await;
        let rig = client_of(&peer).await;
        send_one(&rig.connector).await;
        rig.clock.advance(Duration::from_secs(61));
        send_one(&rig.connector).await;
        assert_eq!(peer.credentials("/in"), ["Bearer t"; 2]);
        assert_eq!(peer.asked("/token").len(), logins, "{body}");
    }
}

#[tokio::test]
async fn a_failed_login_names_the_fix_and_costs_the_records_nothing() {
    let replies = [
        (200, r#"{"error":"invalid_scope"}"#, "check `scope`"),
        (401, "{}", "`client_secret`"),
        (200, "<html>", "check `token_url`"),
        (404, "", "check that address"),
        (500, "", "500"),
    ];
    for (status, body, hint) in replies {
        let peer = issuer(move |_, _| reply(status, body)).await;
        let report = send_one(&client_of(&peer).await.connector).await;
        assert_eq!((report.delivered, report.failed, peer.asked("/in").len()), (0, 0, 0));
        assert_says(format!("{:?}", report.fault), hint);
    }
}

#[tokio::test]
async fn the_password_grant_sends_the_user_and_the_client() {
    let peer = issuer(|_, nth| grant(nth)).await;
    let user = json!({
        "kind": "oauth2_password", "token_url": peer.at("/token"), "username": "amina", "password": "a&b=c", "client_id": "us",
    });
    send_one(&Rig::with(sending(&peer.at("/in"), user)).await.connector).await;
    assert_eq!(peer.asked("/token")[0].body, "grant_type=password&username=amina&password=a%26b%3Dc&client_id=us");
    assert_eq!(peer.credentials("/in"), ["Bearer t1"]);
}

#[tokio::test]
async fn a_session_lasts_as_long_as_the_server_says_whatever_our_clock_shows() {
    let peer = issuer(|_, nth| {
        let from = "2020-01-01T00:00:00Z";
        let to = "2020-01-02T00:00:00Z";
        reply(200, json!({ "token": format!("s{nth}"), "createdAt": from, "expiresAt": to }))
    })
    .await;
    let session =
        json!({ "kind": "session", "url": peer.at("/login"), "username": "a@b.example", "password": "\"pw\"" });
    let rig = Rig::with(sending(&peer.at("/in"), session)).await;
    for hours in [0, 23, 1] {
        rig.clock.advance(Duration::from_secs(hours * 3600));
        send_one(&rig.connector).await;
    }
    assert_eq!(peer.credentials("/in"), ["Bearer s1", "Bearer s1", "Bearer s2"]);
    let sent: Value = serde_json::from_str(&peer.asked("/login")[0].body).unwrap();
    assert_eq!(sent, json!({ "email": "a@b.example", "password": "\"pw\"" }));
}
