use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use connector_core::engine::AccessRole;
use connector_core::plugin::NoSettings;
use connector_core::verifier::{Pushed, Refusal, Verified, Verifier};
use connector_core::{Failure, PipelineSpec, State, async_trait};
use serde_json::json;
use tokio::sync::Barrier;

use super::site::{ADMIN_TOKEN, CANARY, Session, Site, WEBHOOK_SECRET, assert_has, between};

fn link(html: &str) -> String {
    html.replace("&amp;", "&").replace("&#38;", "&")
}

/// Follows every link from the overview, and returns all that the pages said.
async fn crawl(session: &Session<'_>) -> String {
    let mut seen = BTreeSet::new();
    let mut left = vec!["/overview".to_owned()];
    let mut all = String::new();
    while let Some(path) = left.pop() {
        if seen.insert(path.clone()) {
            let (status, page) = session.get(&path).await;
            assert!([200, 303].contains(&status), "{path}: {status} {page}");
            left.extend(page.split(r#"href="/connector"#).skip(1).map(|rest| link(rest.split('"').next().unwrap())));
            all += &page;
        }
    }
    all
}

#[tokio::test]
async fn every_link_works_and_leads_a_viewer_to_no_content_and_nobody_to_a_secret() {
    let site = Site::stocked().await;
    let seen = crawl(&site.sign_in(&site.token(AccessRole::Viewer, None).await).await).await;
    assert!(seen.contains("Record rec-1-2") && !seen.contains(CANARY));
    let seen = crawl(&site.sign_in(ADMIN_TOKEN).await).await;
    assert!(seen.contains("CANARY-Bo is no name") && !seen.contains(WEBHOOK_SECRET));
    assert!(!seen.contains(" style=") && !seen.contains("<script>"), "the policy would block these");
}

#[tokio::test]
async fn a_viewer_and_another_tenant_get_nowhere_by_typing_an_address() {
    let site = Site::stocked().await;
    let viewer = site.sign_in(&site.token(AccessRole::Viewer, None).await).await;
    let stranger = site.sign_in(&site.token(AccessRole::Admin, Some("south")).await).await;
    let before = site.acts().await;
    assert!(!crawl(&stranger).await.contains("/pipelines/people"));
    for path in ["/payloads/pay-1-1/body", "/pipelines/people/report", "/pipelines/people/discard"] {
        assert_eq!((viewer.get(path).await.0, stranger.get(path).await.0), (403, 404), "{path}");
    }
    let acts = ["pause", "disable", "tune", "settings", "replay", "discard", "reset", "erase", "retire", "check"];
    let acts = acts.map(|act| format!("/pipelines/people/{act}"));
    for path in acts.iter().map(String::as_str).chain(["/records/rec-1-2/replay", "/records/rec-1-2/correct"]) {
        let fields = [("confirm", "people"), ("external_id", "people"), ("reason", "r")];
        assert_eq!((viewer.post(path, &fields).await.0, stranger.post(path, &fields).await.0), (403, 404), "{path}");
    }
    assert_eq!(site.acts().await, before);
}

#[tokio::test]
async fn the_overview_tells_of_dead_letters_a_fault_a_backlog_and_a_quiet_source() {
    let site = Site::stocked().await;
    site.receiver.answer_once(Err(Failure::blocked("the gateway answered 403")));
    site.push("people", &json!({ "id": 3, "name": "Cy", "seen": 1 })).await.unwrap();
    site.deliver_due("people").await.unwrap();
    site.clock.advance(Duration::from_secs(3 * 3600));
    let answer = site.sign_in(ADMIN_TOKEN).await.request("GET /overview").send().await.unwrap();
    assert!(answer.headers()["content-security-policy"].to_str().unwrap().starts_with("default-src 'none'"));
    let page = answer.text().await.unwrap();
    for told in [
        "1 dead letter.",
        "The gateway answered 403",
        "The source has gone quiet",
        "the oldest for 3 hours",
        "3 received, 1 delivered, 1 failed",
    ] {
        assert_has(&page, told);
    }
}

/// Holds a request from the barrier's first meeting to its second.
struct Holding(Arc<Barrier>);

#[async_trait]
impl Verifier for Holding {
    async fn verify(&self, _: &Pushed<'_>) -> Result<Verified, Refusal> {
        self.0.wait().await;
        self.0.wait().await;
        Ok(Verified::default())
    }
}

#[tokio::test]
async fn a_record_that_is_acknowledged_while_its_pipeline_is_retired_is_told_of_and_delivered_after_a_revival() {
    let barrier = Arc::new(Barrier::new(2));
    let shared = barrier.clone();
    let holding = move |_: NoSettings, _: &_| Ok(Holding(shared.clone()));
    let site = Site::with(|builder, _| builder.verifier("holding", holding), |admin| admin).await;
    let spec = PipelineSpec::webhook("people", "holding").deliver_with("scripted");
    site.apply(spec.clone()).await.unwrap();
    let (answer, ()) = tokio::join!(site.request("POST /webhook/by-slug/people").body(r#"{"id":1}"#).send(), async {
        barrier.wait().await;
        site.retire("people").await.unwrap();
        barrier.wait().await;
    });
    assert_eq!(answer.unwrap().status(), 200);
    assert_has(&site.sign_in(ADMIN_TOKEN).await.get("/overview").await.1, "arrived while it was being retired");

    site.apply(spec).await.unwrap();
    assert_eq!(site.deliver_due("people").await.unwrap().delivered, 1);
    assert!(site.status("people").await.unwrap().fault.is_none());
}

#[tokio::test]
async fn one_search_box_takes_all_four_ids() {
    let site = Site::stocked().await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    for id in ["rec-1-1", "+CANARY-id-Al+", "pay-1-1", "corr-1"] {
        let answer = session.request(&format!("GET /search?q={id}")).send().await.unwrap();
        let next = answer.headers().get("location").map(|it| it.to_str().unwrap().replace("/connector", ""));
        let page = if let Some(next) = next { session.get(&next).await.1 } else { answer.text().await.unwrap() };
        assert_has(&page, "rec-1-1");
    }
    assert_has(&session.get("/search?q=nobody").await.1, "No record has this id");
}

#[tokio::test]
async fn activity_across_pipelines_is_in_order_of_time_on_every_page() {
    let site = Site::new().await;
    let mut expected = Vec::new();
    for slug in ["a", "b", "c"] {
        site.apply(PipelineSpec::push(slug).deliver_with("scripted")).await.unwrap();
    }
    for slug in ["b", "a", "c", "a", "b", "b", "a"] {
        site.clock.advance(Duration::from_secs(1));
        expected.extend(site.push(slug, &vec![json!({}); 17]).await.unwrap().record_ids().map(|id| id.to_string()));
    }
    let session = site.sign_in(ADMIN_TOKEN).await;
    let mut path = Some("/activity".to_owned());
    let mut listed = Vec::new();
    while let Some(next) = path {
        let page = session.get(&next).await.1;
        listed.extend(page.split("/connector/records/").skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()));
        path = page.contains(r#"rel="next""#).then(|| link(between(&page, r#"rel="next" href="/connector"#, "\"")));
    }
    listed.reverse();
    assert_eq!(listed, expected);
}

/// The hidden fields of the form that confirms a bulk act.
fn picked(page: &str) -> Vec<(&str, &str)> {
    let hidden = between(page, "<main", "</main>").split(r#"<input type="hidden" name=""#).skip(2);
    hidden.map(|rest| (rest.split('"').next().unwrap(), between(rest, r#"value=""#, "\""))).collect()
}

#[tokio::test]
async fn a_bulk_act_reaches_all_of_one_cause_that_were_counted_and_no_others() {
    let site = Site::new().await;
    let mut spec = PipelineSpec::push("p").schema(json!({ "required": ["a", "b"] })).deliver_with("scripted");
    spec.delivery.max_attempts = 1;
    site.apply(spec).await.unwrap();
    let die = async |record, count| {
        site.push("p", &vec![record; count]).await.unwrap();
        site.deliver_due("p").await.unwrap();
    };
    die(json!({ "a": 1 }), 120).await;
    die(json!({ "b": 1 }), 2).await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let query = link(between(&session.get("/dead-letters").await.1, "/pipelines/p/discard", "\""));
    let page = session.get(&format!("/pipelines/p/discard{query}")).await.1;
    assert_has(&page, "Discard 120 records?");
    site.clock.advance(Duration::from_secs(1));
    die(json!({ "a": 1 }), 5).await;
    let fields = [picked(&page), vec![("reason", "sent twice")]].concat();
    assert_has(&session.post("/pipelines/p/discard", &fields).await.1, "Discarded 120 records.");
    assert_eq!(site.status("p").await.unwrap().count(State::Dead), 7);
}

#[tokio::test]
async fn an_uploaded_file_is_held_and_then_released_without_what_the_decision_redacts() {
    let site = Site::new().await;
    site.set_up(json!({ "slug": "p", "direction": "export", "transport": { "kind": "push" }, "delivery": { "kind": "scripted" } })).await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let body = format!(
        "--x\r\nContent-Disposition: form-data; name=\"csrf\"\r\n\r\n{}\r\n\
         --x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"list.csv\"\r\n\
         Content-Type: application/vnd.ms-excel\r\n\r\nid,phone\r\n007,555\r\n\r\n--x--\r\n",
        session.csrf
    );
    let upload = session.request("POST /pipelines/p/upload").header("content-type", "multipart/form-data; boundary=x");
    assert_has(&session.follow(upload.body(body)).await.1, "Stored: 1 new record");
    let decision = [("decision", "memo-7"), ("author", "data office"), ("redactions", "$.phone\r\n")];
    assert_has(&session.post("/pipelines/p/release", &decision).await.1, "Released 1 record.");
    site.deliver_due("p").await.unwrap();
    assert_eq!(site.receiver.taken()[0].as_str(), r#"{"id":"007"}"#);
}

#[tokio::test]
async fn a_correction_that_is_refused_comes_back_as_it_was_typed() {
    let site = Site::stocked().await;
    let (status, page) =
        site.sign_in(ADMIN_TOKEN).await.post("/records/rec-1-2/correct", &[("content", "{half done")]).await;
    assert_eq!(status, 400);
    assert_has(&page, "{half done</textarea>");
    assert_has(&page, "is not JSON");
}
