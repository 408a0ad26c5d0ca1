use axum::response::Response;
use connector_core::model::RecordFilter;
use connector_core::store::RecordQuery;
use connector_core::{State, Store};
use serde_json::{Value, json};

use super::pipeline;
use crate::fetch::rig::*;
use crate::fetch::samples::sample;

fn capture(name: &str) -> Value {
    let path = format!("{}/tests/core/fetch/odk/captures/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn replay(name: &str) -> Response {
    let capture = capture(name);
    let response = reply(capture["status"].as_u64().unwrap() as u16, &capture["body"]);
    with_header(response, "date", capture["headers"]["date"].as_str().unwrap())
}

/// Answers with the one of these pages that was asked for with the same token.
async fn server(rig: &Rig, pages: &'static [&str]) -> Peer {
    rig.source(|asked, _| {
        let token = json!(param(asked, "$skiptoken"));
        let is_for_deletions = param(asked, "$filter").is_some_and(|it| it.starts_with("__system/deletedAt"));
        match (asked.uri.path(), asked.header("authorization"), number(asked, "$top")) {
            ("/v1/sessions", ..) => replay("auth-login-ok"),
            (_, Some("Bearer DUMMY_TOKEN"), Some(0)) => replay("count-only"),
            (_, Some("Bearer DUMMY_TOKEN"), _) if is_for_deletions => ok(json!({ "value": [] })),
            (_, Some("Bearer DUMMY_TOKEN"), _) => replay(
                pages.iter().find(|page| capture(page)["request"]["query_decoded"]["$skiptoken"] == token).unwrap(),
            ),
            _ => replay("auth-expired-token"),
        }
    })
    .await
}

const FORM: &[&str] = &["page-1", "page-2", "page-3"];

#[tokio::test]
async fn the_captured_household_form_reaches_two_registers() {
    let rig = Rig::new().await;
    let central = server(&rig, FORM).await;
    let header = json!({ "response_status": "SUCCESS" });
    let accepted =
        json!({ "response_header": header, "response_body": { "response_payload": { "correlation_id": "c1" } } });
    let registry = rig.source(move |_, _| ok(&accepted)).await;
    for spec in sample("odk", &central.url, &registry.url) {
        rig.connector.apply(spec).await.unwrap();
    }
    let run = rig.connector.fetch("households").await.unwrap();
    assert_eq!((run.pages, run.position_after.as_deref()), (3, Some("2026-12-25T17:15:54Z")), "{run:?}");
    rig.connector.drain().await.unwrap();

    let calls = registry.asked("/partner/ingest_data");
    let sent = |register: &str| -> Vec<Value> {
        let messages = calls.iter().map(|call| serde_json::from_str::<Value>(&call.body).unwrap());
        let records = messages.map(|it| it["message"]["payload"].clone());
        records.filter(|record| record["register_mnemonic"] == register).collect()
    };
    let rows: Vec<Value> =
        FORM.iter().flat_map(|page| capture(page)["body"]["value"].as_array().unwrap().clone()).collect();
    let members = rows.iter().filter(|row| row["__system"]["reviewState"] != "rejected").flat_map(|row| {
        row["members"].as_array().into_iter().flatten().map(|member| {
            let id = &member["national_id"];
            let name = &member["name"];
            let age = &member["age"];
            json!({ "national_id": id, "name": name, "age": age, "household_id": row["hh_id"], "status": "active",
                "register_mnemonic": "Individual" })
        })
    });
    assert_eq!(sent("Individual"), members.collect::<Vec<_>>());
    let status = rig.connector.status("households").await.unwrap();
    let households = sent("Household");
    assert_eq!((sent("Individual").len(), households.len(), status.count(State::Delivered)), (21, 23, 23));
    let first = json!({ "household_id": "000025", "head": "ሰላም ተስፋሎ", "village": "Kivuli 1", "assets": ["bicycle"] });
    assert_eq!(households[0], with(first, json!({ "status": "active", "register_mnemonic": "Household" })));
}

#[tokio::test]
async fn the_second_run_asks_for_all_that_was_made_changed_or_deleted_since_the_clock_less_the_overlap() {
    let rig = Rig::new().await;
    let central = server(&rig, FORM).await;
    rig.save(pipeline(&central, json!({ "page_size": 10 }))).await;
    assert_eq!([rig.complete().await.records, rig.complete().await.records], [24, 0]);
    let asked = central.asked("/v1/projects/1/forms/household.svc/Submissions").pop().unwrap();
    let terms = ["submissionDate", "updatedAt", "deletedAt"]
        .map(|field| format!("__system/{field} ge 2026-12-25T17:10:54.000Z"));
    assert_eq!(
        (param(&asked, "$filter").unwrap(), param(&asked, "$expand").unwrap()),
        (terms.join(" or "), "*".into())
    );
    assert_eq!(central.asked("/v1/sessions").len(), 1);
    assert!(rig.connector.check(SLUG).await.unwrap().source.detail.ends_with("submissions: 24"));
}

#[tokio::test]
async fn the_captured_entity_list_is_read() {
    let rig = Rig::new().await;
    let central = server(&rig, &["entities-page-1", "entities-page-2"]).await;
    rig.save(pipeline(&central, json!({ "form": null, "entity_list": "people", "page_size": 3 }))).await;
    assert_eq!([rig.complete().await.records, rig.complete().await.records], [5, 0]);
    let mut asked = central.asked("/v1/projects/1/datasets/people.svc/Entities");
    for time in ["deletedAt", "createdAt"] {
        assert!(param(&asked.pop().unwrap(), "$filter").unwrap().starts_with(&format!("__system/{time} ge")));
    }
    assert!(rig.delivered_field("national_id").await.starts_with("00000006 00000005 00000004"));
}

#[tokio::test]
async fn an_encrypted_submission_is_a_reject_that_says_so() {
    let rig = Rig::new().await;
    let central = server(&rig, &["encrypted-form"]).await;
    rig.save(pipeline(&central, json!({}))).await;
    assert_eq!([rig.complete().await.rejects, rig.complete().await.rejects], [1, 0]);
    let mut filter = RecordFilter::all().state(State::Dead);
    filter.pipelines = vec![connector_core::model::PipelineKey(1)];
    let dead = rig.store.records(&RecordQuery::new(filter, 10)).await.unwrap();
    assert!(dead[0].error.as_ref().unwrap().contains("encrypted"));
    assert_eq!(rig.delivered().await.len(), 0);
}

#[tokio::test]
async fn a_deleted_submission_that_we_never_had_is_on_the_books_and_makes_no_call() {
    let rig = Rig::new().await;
    let central = server(&rig, &["filter-deleted"]).await;
    rig.save(pipeline(&central, json!({}))).await;
    assert_eq!((rig.complete().await.withdrawn_count, rig.delivered().await.len()), (0, 0));
    assert_eq!(rig.status().await.count(State::Discarded), 1);
}

#[tokio::test]
async fn a_wrong_password_and_a_wrong_form_each_name_their_fix() {
    for (login, hint) in
        [("auth-login-bad-password", "check `username` and `password`"), ("auth-login-ok", "no such form")]
    {
        let rig = Rig::new().await;
        let answer = move |asked: &Asked| if asked.uri.path() == "/v1/sessions" { login } else { "err-unknown-form" };
        let central = rig.source(move |asked, _| replay(answer(asked))).await;
        rig.save(pipeline(&central, json!({}))).await;
        assert!(rig.failure().await.contains(hint));
    }
}
