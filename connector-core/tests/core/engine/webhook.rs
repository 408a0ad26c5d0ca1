use std::io::Write;

use connector_core::engine::Address;
use connector_core::http::Request;
use connector_core::model::PluginSpec;
use connector_core::{Bytes, ErrorKind, PipelineSpec, Receipt, Result};

use crate::support::{PEOPLE, Rig, people};

async fn partner() -> Rig {
    let verify = PluginSpec::new("shared_token").with("secret", "token");
    Rig::with(PipelineSpec::webhook(PEOPLE, verify).id_path("$.id").deliver_with("scripted")).await
}

fn by_slug() -> Address {
    Address::Slug(PEOPLE.into())
}

async fn post(rig: &Rig, address: Address, token: &str, body: impl Into<Bytes>) -> Result<Receipt> {
    let (head, ()) = Request::post("/").header("x-webhook-token", token).body(()).unwrap().into_parts();
    rig.receive(&address, &head, body.into()).await
}

#[tokio::test]
async fn a_pipeline_is_reached_by_its_id_and_by_its_slug() {
    let rig = partner().await;
    let id = rig.pipeline(PEOPLE).await.unwrap().spec.id.unwrap();
    assert_eq!(post(&rig, Address::Id(id), "token", r#"{"id":"A"}"#).await.unwrap().records, 1);
    assert_eq!(post(&rig, by_slug(), "token", r#"{"id":"A"}"#).await.unwrap().duplicates, 1);
    assert_eq!(post(&rig, Address::Id(PEOPLE.into()), "token", "{}").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_pipeline_that_is_disabled_or_has_no_webhook_looks_like_none() {
    let closed = partner().await;
    let pushed = Rig::with(people()).await;
    closed.disable(PEOPLE).await.unwrap();
    for (rig, reason) in [(closed, "disabled"), (pushed, "no webhook")] {
        assert_eq!(post(&rig, by_slug(), "token", "{}").await.unwrap_err().kind(), ErrorKind::NotFound);
        assert!(rig.refused_requests(Some(PEOPLE), None, 9).await.unwrap()[0].what.reason.contains(reason));
    }
}

#[tokio::test]
async fn a_flood_of_refusals_stores_no_payload_and_few_entries() {
    let rig = partner().await;
    for _ in 0..25 {
        assert_eq!(post(&rig, by_slug(), "guess", "{}").await.unwrap_err().kind(), ErrorKind::Unverified);
    }
    rig.clock.advance(std::time::Duration::from_secs(1));
    post(&rig, by_slug(), "guess", "{}").await.unwrap_err();
    let listed = rig.refused_requests(Some(PEOPLE), None, 100).await.unwrap();
    assert_eq!((listed.len(), listed[0].what.unlisted), (11, 15));
    assert!(rig.payloads(PEOPLE, None, 9).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_compressed_body_is_kept_as_it_came_and_a_damaged_one_is_a_reject() {
    let rig = partner().await;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(br#"[{"id":"A"},{"id":"B"}]"#).unwrap();
    let body = Bytes::from(gzip.finish().unwrap());
    let whole = post(&rig, by_slug(), "token", body.clone()).await.unwrap();
    assert_eq!((whole.records, rig.payload_with_body(whole.payload_id).await.unwrap().body), (2, Some(body.clone())));
    let cut = post(&rig, by_slug(), "token", body.slice(..14)).await.unwrap();
    assert!(cut.unreadable.unwrap().contains("gzip"));
    assert_eq!(rig.states(PEOPLE).await, "waiting waiting dead");
}
