//! A database that takes no writes, and a payload that is large.

use connector_core::engine::Upload;
use connector_sqlite::sea_orm::ConnectionTrait;
use serde_json::{Value, json};

use super::site::{ADMIN_TOKEN, Site, assert_has, read, serve};

fn people() -> Value {
    json!({ "slug": "people", "transport": { "kind": "push" }, "delivery": { "kind": "scripted" } })
}

#[tokio::test]
async fn writes_that_keep_failing_show_everywhere_until_they_work_again() {
    let store = connector_sqlite::open_in_memory().await.unwrap();
    let database = store.connection().clone();
    let site = Site::on(store, |builder, _| builder, |admin| admin).await;
    site.set_up(people()).await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let health = serve(connector_axum::health(&site)).await + "/health/ready";
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let readiness = async || read(client.get(&health)).await.0;

    database.execute_unprepared("PRAGMA max_page_count = 1").await.unwrap();
    let large = json!({ "photo": "x".repeat(100_000) });
    site.push("people", &large).await.unwrap_err();
    assert!(site.status("people").await.unwrap().store_fault.is_none(), "one failure may be a blip");
    site.push("people", &large).await.unwrap_err();
    assert_eq!(readiness().await, 503);
    assert_has(&site.api(ADMIN_TOKEN, "GET /api/status", Value::Null).await.1.to_string(), "nothing can be stored");
    assert_has(&session.get("/overview").await.1, "The database takes no writes");

    database.execute_unprepared("PRAGMA max_page_count = 1000000").await.unwrap();
    for _ in 0..600 {
        if readiness().await == 200 {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    assert!(site.status("people").await.unwrap().store_fault.is_none());
    assert!(!session.get("/overview").await.1.contains("no writes"));
}

#[tokio::test]
async fn a_large_upload_comes_back_whole_and_one_past_the_limit_gets_413() {
    let site = Site::new().await;
    site.set_up(people()).await;
    let body = json!(vec![json!({ "photo": "x".repeat(100_000) }); 5]).to_string();
    let id = site.push_bytes("people", Upload::new(body.clone())).await.unwrap().payload_id;
    let download = read(site.request(&format!("GET /api/payloads/{id}/body")).bearer_auth(ADMIN_TOKEN)).await;
    assert!(download == (200, body));

    let upload = site.request("POST /api/pipelines/people/payloads").bearer_auth(ADMIN_TOKEN);
    assert_eq!(read(upload.body(vec![b' '; 33 << 20])).await.0, 413);
}
