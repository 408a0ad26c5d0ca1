//! Withdrawals and followers, on the pages and in the API.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use connector_core::model::MappingSpec;
use connector_core::{PipelineSpec, State};
use serde_json::{Value, json};

use super::site::{ADMIN_TOKEN, Site, assert_has, between, serve};

fn homes() -> PipelineSpec {
    PipelineSpec::push("homes").id_path("$.id").deliver_with("scripted")
}

/// `h1` has been delivered, as `rec-1-1`.
async fn site(homes: PipelineSpec) -> Site {
    let site = Site::new().await;
    site.apply(homes).await.unwrap();
    site.push("homes", &json!([{ "id": "h1", "consent": "yes" }])).await.unwrap();
    site.drain().await.unwrap();
    site
}

#[tokio::test]
async fn a_held_withdrawal_shows_on_the_overview_until_it_is_discarded() {
    let site = site(homes()).await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let (status, unknown) = session.post("/pipelines/homes/withdraw", &[("withdrawn_id", "h2")]).await;
    assert!(status == 400 && unknown.contains("no record with that id"), "{unknown}");
    assert_has(&session.post("/pipelines/homes/withdraw", &[("withdrawn_id", " h1 ")]).await.1, "Withdraw this id?");
    assert_eq!(site.status("homes").await.unwrap().received, 1);
    assert_has(
        &session.post("/pipelines/homes/withdraw", &[("withdrawn_id", "h1"), ("sure", "true")]).await.1,
        "Record rec-1-2",
    );
    site.drain().await.unwrap();
    let overview = session.get("/overview").await.1;
    assert!(overview.contains("1 held withdrawal") && !overview.contains("Healthy"), "{overview}");
    let record = session.get("/records/rec-1-2").await.1;
    assert!(record.contains("the receiver has not been told") && !record.contains("Release…"), "{record}");

    let page = session.get("/pipelines/homes/discard?state=held&category=configuration").await.1;
    let seen = between(&page, r#"name="as_of" value=""#, "\"");
    let fields = [("state", "held"), ("category", "configuration"), ("as_of", seen), ("reason", "struck out")];
    assert_has(&session.post("/pipelines/homes/discard", &fields).await.1, "Discarded 1 record.");
    assert_has(&session.get("/overview").await.1, "Healthy");
}

#[tokio::test]
async fn a_withdrawal_that_may_be_a_slip_goes_once_it_is_replayed() {
    let gone = MappingSpec::template(json!({ "gone": "$.id" }));
    let site = site(homes().when("@.consent == 'yes'").withdrawal(gone)).await;
    site.push("homes", &json!([{ "id": "h1", "agrees": "yes" }])).await.unwrap();
    site.drain().await.unwrap();
    let session = site.sign_in(ADMIN_TOKEN).await;
    assert_has(&session.get("/records/rec-1-2").await.1, "finds nothing");
    let page = session.get("/pipelines/homes/replay?state=held&category=configuration").await.1;
    assert_has(&page, "none of them is a slip");
    let seen = between(&page, r#"name="as_of" value=""#, "\"");
    session.post("/pipelines/homes/replay", &[("state", "held"), ("category", "configuration"), ("as_of", seen)]).await;
    site.drain().await.unwrap();
    assert_eq!(site.receiver.taken()[1].parse::<Value>().unwrap(), json!({ "gone": "h1" }));
}

#[tokio::test]
async fn a_member_says_which_parent_it_waits_for() {
    let site = Site::new().await;
    let mut homes = homes().schema(json!({ "required": ["head"] }));
    homes.delivery.max_attempts = 1;
    site.apply(homes).await.unwrap();
    let members = PipelineSpec::follow("members", "homes").each("$.members", "home").id_path("$.id");
    site.apply(members.deliver_with("scripted")).await.unwrap();
    site.push("homes", &json!([{ "id": "h1", "members": [{ "id": "a" }] }])).await.unwrap();
    site.drain().await.unwrap();
    let session = site.sign_in(ADMIN_TOKEN).await;
    let status = session.get("/pipelines/members").await.1;
    assert!(status.contains("1 record held for a parent") && !status.contains("/upload"), "{status}");
    assert!(!session.get("/activity?pipeline=members&state=held").await.1.contains("Release all"));
    assert_has(&session.get("/records/rec-2-1").await.1, r#"/records/rec-1-1">rec-1-1</a>"#);
    let trace = site.api(ADMIN_TOKEN, "GET /api/records/rec-2-1", Value::Null).await.1;
    assert_eq!((&trace["parent"], &trace["state"]), (&json!("rec-1-1"), &json!("held")));
}

#[tokio::test]
async fn missing_ids_are_confirmed_by_the_number_that_the_page_showed() {
    let count = Arc::new(AtomicUsize::new(30));
    let served = count.clone();
    let list = move || {
        let ids = (0..served.load(Ordering::SeqCst)).map(|id| json!({ "id": id }));
        std::future::ready(Value::from_iter(ids).to_string())
    };
    let url = serve(axum::Router::new().route("/", axum::routing::get(list))).await;
    let site = Site::new().await;
    site.set_up(json!({
        "slug": "p", "id_path": "$.id", "withdraw_missing": true,
        "transport": { "kind": "rest", "url": url }, "delivery": { "kind": "scripted" },
    }))
    .await;
    for left in [30, 10] {
        count.store(left, Ordering::SeqCst);
        site.fetch("p").await.unwrap();
    }
    let session = site.sign_in(ADMIN_TOKEN).await;
    assert_has(&session.get("/overview").await.1, "The source no longer has 20 ids");
    let question = session.get("/pipelines/p/withdraw-missing").await.1;
    let seen = question.split(r#"name="seen" value=""#).nth(1).unwrap().split('"').next().unwrap();
    assert_has(&question, ">10\n11\n12\n");
    assert_eq!(site.api(ADMIN_TOKEN, "POST /api/pipelines/p/withdraw-missing", json!({ "missing": 12 })).await.0, 409);
    let answer = async |seen| session.post("/pipelines/p/withdraw-missing", &[("seen", seen)]).await.1;
    assert_has(&answer("that of twenty others").await, "ids are missing by now");
    assert_has(&answer(seen).await, "Withdrew 20 ids.");
    site.drain().await.unwrap();
    assert_eq!((site.receiver.taken().len(), site.status("p").await.unwrap().count(State::Discarded)), (10, 20));
}
