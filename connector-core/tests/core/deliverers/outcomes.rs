//! What each kind of answer does to a call's records, through both HTTP deliverers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::StatusCode;
use connector_core::State;
use connector_core::model::Category;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpSocket;

use super::receiver::{Receiver, listen};
use super::{BOTH, DELIVERED, REFUSED, Sender, THREE, UNKNOWN, WAITING, http, openg2p, success, with};

#[tokio::test]
async fn a_call_that_did_not_arrive_spends_no_attempt() {
    // Bound and not listening, so that no other test can take the port.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let plain = Receiver::always(200, success()).await;
    let mut urls = vec![format!("http://{}", closed.local_addr().unwrap()), plain.url.replace("http:", "https:")];
    for status in [408, 429, 503] {
        urls.push(Receiver::always(status, "").await.url);
    }
    for delivery in urls.iter().flat_map(|url| BOTH.map(|kind| kind(url))) {
        let sender = Sender::new(&delivery).await;
        let report = sender.send(THREE).await;
        assert_eq!(sender.outcomes().await, [WAITING; 3], "{delivery}");
        assert_eq!(report.fault.unwrap().category, Category::Transient, "{delivery}");
    }
}

#[tokio::test]
async fn retry_after_is_honoured() {
    for kind in BOTH {
        let receiver = Receiver::answering(|_| (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "120")])).await;
        let sender = Sender::new(&kind(&receiver.url)).await;
        sender.send(THREE).await;
        assert_eq!(sender.deliver_after(Duration::from_secs(119)).await.calls, 0);
        assert_eq!(sender.deliver_after(Duration::from_secs(60)).await.calls, 1);
    }
}

#[tokio::test]
async fn a_gateways_refusal_shows_a_fault_and_records_follow_no_redirect() {
    let elsewhere = Receiver::always(200, success()).await;
    for status in [301, 302, 307, 308, 401, 403, 404, 405] {
        let answer = (StatusCode::from_u16(status).unwrap(), [("location", elsewhere.url.clone())]);
        let receiver = Receiver::answering(move |_| answer.clone()).await;
        for kind in BOTH {
            let sender = Sender::new(&kind(&receiver.url)).await;
            let fault = sender.send(THREE).await.fault.unwrap();
            assert_eq!(sender.outcomes().await, [WAITING; 3], "{status}");
            assert!(fault.category == Category::Configuration && fault.reason.contains(&status.to_string()));
        }
    }
    assert!(elsewhere.heard().is_empty());
}

#[tokio::test]
async fn twenty_runs_of_403_drop_nothing_and_the_backlog_drains_after_the_fix() {
    let fixed = Arc::new(AtomicBool::new(false));
    let is_fixed = fixed.clone();
    let status = move || if is_fixed.load(Ordering::SeqCst) { StatusCode::OK } else { StatusCode::FORBIDDEN };
    let receiver = Receiver::answering(move |_| (status(), success().to_string())).await;
    let sender = Sender::new(&with(openg2p(&receiver.url), json!({ "max_attempts": 3 }))).await;
    sender.send(THREE).await;
    for _ in 1..20 {
        assert!((1..=2).contains(&sender.deliver_later().await.calls));
    }
    assert_eq!(sender.outcomes().await, [WAITING; 3]);
    fixed.store(true, Ordering::SeqCst);
    assert_eq!(sender.deliver_later().await.fault, None);
    assert_eq!(sender.outcomes().await, [DELIVERED; 3]);
}

#[tokio::test]
async fn after_an_unknown_outcome_the_same_call_goes_once_more_and_then_each_record_alone() {
    for (status, body) in
        [(409, ""), (500, ""), (504, ""), (200, "<!DOCTYPE html><title>Log in</title>"), (200, r#"{"cut":"#)]
    {
        for kind in BOTH {
            let receiver = Receiver::always(status, body).await;
            let sender = Sender::new(&kind(&receiver.url)).await;
            sender.send(THREE).await;
            assert_eq!(sender.outcomes().await, [UNKNOWN; 3], "{status} {body}");
            sender.deliver_later().await;
            let calls = receiver.heard();
            assert_eq!(Vec::from_iter(calls[..3].iter().map(|call| call.body.matches(r#""R"#).count())), [3, 3, 1]);
            assert_eq!(calls[0].header("idempotency-key"), calls[1].header("idempotency-key"));
            assert_ne!(calls[0].header("idempotency-key"), calls[2].header("idempotency-key"));
        }
    }
}

#[tokio::test]
async fn a_connection_that_breaks_or_stays_silent_after_the_request_is_an_unknown_outcome() {
    for (hangs_up, kind) in [(true, http as fn(&str) -> Value), (true, openg2p), (false, openg2p)] {
        let (listener, url) = listen().await;
        let sender = Sender::new(&with(
            kind(&url),
            json!({ "layout": "single", "timeout": if hangs_up { "30s" } else { "3s" } }),
        ))
        .await;
        let receive = async || {
            let (mut connection, _) = listener.accept().await.unwrap();
            connection.read_u8().await.unwrap();
            (!hangs_up).then_some(connection)
        };
        tokio::join!(sender.send(r#"{"id":"R1"}"#), receive(), receive());
        assert_eq!(sender.outcomes().await, [UNKNOWN]);
    }
}

#[tokio::test]
async fn a_refusal_that_names_no_record_is_halved_until_the_culprit_is_alone() {
    for status in [400, 413, 422].map(|status| StatusCode::from_u16(status).unwrap()) {
        for kind in BOTH {
            let receiver = Receiver::answering(move |call| match call.body.contains(r#""R3""#) {
                true => (status, "no such village".to_owned()),
                false => (StatusCode::OK, success().to_string()),
            })
            .await;
            let sender = Sender::new(&with(kind(&receiver.url), json!({ "max_attempts": 1 }))).await;
            sender.send(r#"[{"id":"R1"},{"id":"R2"},{"id":"R3"},{"id":"R4"},{"id":"R5"}]"#).await;
            let dead = (State::Dead, 1, Some(Category::Permanent));
            assert_eq!(sender.outcomes().await, [DELIVERED, DELIVERED, dead, DELIVERED, DELIVERED]);
            assert!(sender.records().await[2].error.as_ref().unwrap().ends_with(": no such village"));
        }
    }
}

#[tokio::test]
async fn when_every_record_is_refused_alone_the_fault_is_the_pipelines_and_quotes_no_record() {
    for kind in BOTH {
        let receiver = Receiver::answering(|call| (StatusCode::BAD_REQUEST, call.body.clone())).await;
        let sender = Sender::new(&kind(&receiver.url)).await;
        let fault = sender.send(THREE).await.fault.unwrap();
        assert_eq!(sender.outcomes().await, [(State::Failed, 1, Some(Category::Configuration)); 3]);
        assert!(!fault.reason.contains("R1"));
    }
}

#[tokio::test]
async fn a_named_record_fails_alone_and_the_rest_are_delivered_only_if_the_reply_says_so() {
    for (status, calls) in [(StatusCode::OK, 1), (StatusCode::UNPROCESSABLE_ENTITY, 2), (StatusCode::CONFLICT, 2)] {
        for kind in BOTH {
            let named = with(success(), json!({ "record_errors": [{ "index": 1, "message": "nobody lives there" }] }));
            let receiver = Receiver::answering(move |call| match call.body.contains(r#""R2""#) {
                true => (status, named.to_string()),
                false => (StatusCode::OK, success().to_string()),
            })
            .await;
            let sender = Sender::new(&kind(&receiver.url)).await;
            sender.send(THREE).await;
            assert_eq!(sender.outcomes().await, [DELIVERED, REFUSED, DELIVERED]);
            assert_eq!(sender.records().await[1].error.as_deref(), Some("the receiver refused it: nobody lives there"));
            assert_eq!(receiver.heard().len(), calls);
        }
    }
}

#[tokio::test]
async fn a_record_that_fails_its_mapping_or_schema_is_held_back_and_the_batch_goes_without_it() {
    let receiver = Receiver::always(200, "").await;
    let mapping = json!({ "kind": "template", "template": { "size": { "$path": "$.size", "as": "integer" } } });
    let schema = json!({ "properties": { "size": { "minimum": 1 } } });
    let sender = Sender::with_settings(&http(&receiver.url), json!({ "mapping": mapping, "schema": schema })).await;
    sender.send(r#"[{"size":"x"},{"size":"0"},{"size":"04"}]"#).await;
    let failed = |category| (State::Failed, 1, Some(category));
    assert_eq!(sender.outcomes().await, [failed(Category::Configuration), failed(Category::Validation), DELIVERED]);
    assert_eq!(Vec::from_iter(receiver.heard().iter().map(|call| &call.body)), [r#"[{"size":4}]"#]);
}
