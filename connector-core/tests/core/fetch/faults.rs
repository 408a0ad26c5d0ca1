//! Sources that are down, slow, cut off or wrong, and the ways to reach one.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::body::Body;
use axum::response::Response;
use connector_core::model::{Category, PipelineKey};
use connector_core::store::PayloadQuery;
use connector_core::{Bytes, Store};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpSocket;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, rustls};

use super::listing::{Listing, yesterday};
use super::rig::*;

const HALF_A_PAGE: &str = r#"{"rows":[{"id":"X","at":"2027-01-14T09:00:00Z"},{"id":"#;

fn broken_off() -> Response {
    let pieces = [Ok(Bytes::from(HALF_A_PAGE)), Err(std::io::Error::other("gone"))];
    Response::new(Body::from_stream(stream::iter(pieces)))
}

/// A port of ours on which nothing listens.
fn closed_port() -> (TcpSocket, String) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address.to_string())
}

#[tokio::test]
async fn a_bad_answer_leaves_the_position_and_a_readable_record_and_loses_nothing() {
    use Category::{Configuration, Transient};
    type Answer = fn() -> Response;
    let faults: [(Answer, Category, &str); 11] = [
        (|| reply(503, ""), Transient, "503"),
        (|| reply(500, "Traceback"), Transient, "500"),
        (|| reply(403, ""), Configuration, "check `authentication`"),
        (|| reply(404, ""), Configuration, "check the address"),
        (|| reply(400, ""), Configuration, "check the cursor"),
        (|| ok("<!DOCTYPE html><title>Sign in</title>"), Transient, "an HTML page"),
        (|| ok(HALF_A_PAGE), Transient, "cut off"),
        (broken_off, Transient, "broke before its reply was complete"),
        (|| ok(json!({ "error": "quota" })), Configuration, "`records_path` `rows` finds nothing"),
        (|| ok(json!({ "rows": [{ "id": "X" }] })), Configuration, "no record in the page has the cursor `at`"),
        (|| ok(json!({ "rows": [{ "id": "X", "at": "14/01/2027" }] })), Configuration, "`read_format`"),
    ];
    for (fault, category, cause) in faults {
        let rig = Rig::new().await;
        let people = Listing::hourly(1);
        let listed = people.clone();
        let source = rig
            .source(move |asked, nth| if nth == 2 { fault() } else { ok(json!({ "rows": listed.page(asked) })) })
            .await;
        rig.read(&source, json!({ "records_path": "rows", "cursor": by_time(json!({})) })).await;
        rig.complete().await;
        people.put("B", "02:00:00");

        let error = rig.failure().await;
        assert!(error.contains(cause), "{error}");
        let logged = rig.runs().await.pop().unwrap();
        let shown = rig.status().await.fault.unwrap();
        assert_eq!((logged.category, logged.error, logged.records), (Some(category), Some(error.clone()), 0));
        assert_eq!(logged.window.unwrap().from, Some(yesterday("01:00:00")));
        assert_eq!((shown.category, shown.reason), (category, error));

        assert_eq!(rig.complete().await.position_after, Some(yesterday("02:00:00")));
        assert_eq!((rig.delivered_ids().await.as_str(), rig.status().await.fault), ("A B", None));
    }
}

#[tokio::test]
async fn a_page_that_nothing_reads_on_the_way_still_fails_the_run_if_it_is_cut_off() {
    let rig = Rig::new().await;
    let source = rig.source(|_, _| ok(r#"[{"id":"A"},{"id":"#)).await;
    rig.read(&source, json!({})).await;
    assert!(rig.failure().await.contains("the source's page cannot be read"));
    assert_eq!(rig.status().await.received, 0);
}

#[tokio::test]
async fn a_source_that_is_down_is_named() {
    let rig = Rig::new().await;
    let (_port, address) = closed_port();
    rig.save(json!({ "transport": { "kind": "rest", "url": format!("http://{address}/people") } })).await;
    assert!(rig.failure().await.contains(&format!("cannot reach http://{address}")));
}

#[tokio::test]
async fn a_source_that_never_finishes_its_page_is_given_up() {
    let rig = Rig::new().await;
    let endless = || stream::iter([Ok::<_, std::io::Error>(HALF_A_PAGE)]).chain(stream::pending());
    let source = rig.source(move |_, _| Response::new(Body::from_stream(endless()))).await;
    rig.read(&source, json!({ "timeout": "1s" })).await;
    rig.failure().await;
    assert_eq!(rig.runs().await[0].category, Some(Category::Transient));
}

#[tokio::test]
async fn which_statuses_are_passing_is_a_setting() {
    let rig = Rig::new().await;
    let source = rig.source(|_, _| reply(409, "")).await;
    for (passing, category) in [(json!([]), Category::Configuration), (json!([409]), Category::Transient)] {
        rig.read(&source, json!({ "passing_statuses": passing })).await;
        assert_eq!(rig.fetch().await.category, Some(category));
    }
}

#[tokio::test]
async fn a_source_that_always_asks_for_a_wait_ends_the_run() {
    let rig = Rig::new().await;
    let source = rig.source(|_, _| with_header(reply(429, ""), "retry-after", "1")).await;
    rig.read(&source, json!({})).await;
    assert!(rig.failure().await.contains("429"));
    assert_eq!(source.asked("/people").len(), 6);
}

#[tokio::test]
async fn a_credential_that_the_source_echoes_is_kept_nowhere() {
    const TOKEN: &str = "CANARY-0123456789-abcdef";
    for placement in [json!({}), json!({ "query": "key" })] {
        let rig = Rig::new().await;
        let source = rig
            .source(|asked, nth| {
                let echo = format!("{} {:?}", asked.uri, asked.header("authorization"));
                let link = format!("?page=2&{}", asked.uri.query().unwrap_or_default());
                let page = json!({ "rows": [{ "id": nth }], "next": link, "request": echo });
                reply([200, 400, 401, 500][nth.min(4) - 1], page)
            })
            .await;
        let login = with(json!({ "kind": "static_token", "token": TOKEN }), placement);
        let pipeline =
            rest(&source, json!({ "records_path": "rows", "paging": { "kind": "next_url", "path": "next" } }));
        rig.save(with(pipeline, json!({ "authentication": login }))).await;
        rig.failure().await;
        rig.failure().await;
        let mut query = PayloadQuery::new(PipelineKey(1), 10);
        query.with_body = true;
        let payload = rig.store.payloads(&query).await.unwrap().remove(0);
        let bookmark =
            rig.store.documents(&connector_core::store::DocumentQuery::all("bookmark")).await.unwrap().remove(0);
        let check = rig.connector.check(SLUG).await.unwrap();
        let kept = format!(
            "{:?} {:?} {:?} {check:?} {}",
            rig.runs().await,
            payload.origin,
            payload.body.unwrap(),
            bookmark.body
        );
        assert!(kept.contains("REDACTED") && !kept.contains("CANARY"), "{kept}");
    }
}

#[tokio::test]
async fn check_tries_both_ends_and_stores_nothing() {
    let rig = Rig::new().await;
    let open = Arc::new(AtomicBool::new(false));
    let is_open = open.clone();
    let source =
        rig.source(move |_, _| if is_open.load(Ordering::SeqCst) { ok(r#"[{"id":1}]"#) } else { reply(401, "") }).await;
    let (_port, address) = closed_port();
    let delivery = json!({ "delivery": { "kind": "http", "url": format!("http://{address}/in") } });
    rig.save(with(rest(&source, json!({})), delivery)).await;
    let refused = rig.connector.check(SLUG).await.unwrap();
    assert!(!refused.source.ok && refused.source.detail.contains("401"), "{refused:?}");
    assert!(!refused.registry.ok && refused.registry.detail.contains(&address), "{refused:?}");

    open.store(true, Ordering::SeqCst);
    rig.read(&source, json!({})).await;
    let passed = rig.connector.check(SLUG).await.unwrap();
    assert!(passed.source.ok && passed.registry.ok, "{passed:?}");
    assert_eq!((rig.status().await.received, rig.runs().await.len()), (0, 0));
}

#[tokio::test]
async fn a_source_can_be_reached_through_a_proxy() {
    let rig = Rig::new().await;
    let (_port, address) = closed_port();
    let proxy = rig.source(|asked, _| ok(json!([{ "id": asked.uri.to_string() }]))).await;
    let url = format!("http://{address}/people");
    rig.read(&proxy, json!({ "url": url, "proxy": proxy.url })).await;
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, url);
}

#[tokio::test]
async fn a_private_authority_is_trusted_only_when_it_is_set() {
    let certificate = CertificateDer::from_pem_slice(include_bytes!("tls/server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_slice(include_bytes!("tls/server-key.pem")).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let settings = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let settings = settings.with_no_client_auth().with_single_cert(vec![certificate], key);
    let tls = TlsAcceptor::from(Arc::new(settings.unwrap()));
    let (port, address) = closed_port();
    let listener = port.listen(8).unwrap();
    tokio::spawn(async move {
        while let Ok((connection, _)) = listener.accept().await {
            let Ok(mut connection) = tls.accept(connection).await else { continue };
            assert_ne!(connection.read(&mut [0; 4096]).await.unwrap(), 0);
            connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\n[{\"id\":1}]").await.unwrap();
            connection.shutdown().await.unwrap();
        }
    });
    let rig = Rig::new().await;
    let transport = json!({ "kind": "rest", "url": format!("https://{address}/") });
    rig.save(json!({ "transport": transport })).await;
    assert!(rig.failure().await.contains("`ca_certificate`"));
    rig.save(json!({ "transport": with(transport, json!({ "ca_certificate": include_str!("tls/authority.pem") })) }))
        .await;
    assert_eq!(rig.complete().await.records, 1);
}
