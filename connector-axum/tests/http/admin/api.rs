use connector_core::engine::AccessRole;
use serde_json::{Value, json};

use super::site::{ADMIN_TOKEN, Site, assert_has, read};

fn plain(slug: &str) -> Value {
    json!({ "slug": slug, "id_path": "$.id", "transport": { "kind": "push" }, "delivery": { "kind": "scripted" } })
}

#[tokio::test]
async fn an_edit_from_an_old_revision_is_refused() {
    let site = Site::new().await;
    assert_eq!(site.api(ADMIN_TOKEN, "POST /api/pipelines", plain("p")).await.0, 201);
    assert_eq!(site.api(ADMIN_TOKEN, "POST /api/pipelines", plain("p")).await.0, 409);
    let mut spec = site.api(ADMIN_TOKEN, "GET /api/pipelines/p", Value::Null).await.1["spec"].take();
    spec["name"] = "First".into();
    assert_eq!(site.api(ADMIN_TOKEN, "PUT /api/pipelines/p", spec.clone()).await.0, 400);
    assert_eq!(site.api(ADMIN_TOKEN, "PUT /api/pipelines/p?revision=1", spec.clone()).await.1["revision"], 2);
    spec["name"] = "Second".into();
    assert_eq!(site.api(ADMIN_TOKEN, "PUT /api/pipelines/p?revision=1", spec).await.0, 409);
    assert_eq!(
        site.api(ADMIN_TOKEN, "PATCH /api/pipelines/p/tuning?revision=1", json!({ "batch_size": 2 })).await.0,
        409
    );
    assert_eq!(site.pipeline("p").await.unwrap().spec.name.unwrap(), "First");
}

#[tokio::test]
async fn wrong_settings_and_unknown_routes_are_problem_documents() {
    let site = Site::new().await;
    let mut spec = plain("p");
    spec["delivery"]["batch_size"] = 0.into();
    let (status, problem) = site.api(ADMIN_TOKEN, "POST /api/pipelines", spec).await;
    assert_eq!((status, &problem["problems"][0]["key"]), (422, &json!("delivery.batch_size")));
    for (route, status) in [("GET /api/nothing", 404), ("DELETE /api/status", 405), ("GET /api/records/42", 400)] {
        assert_eq!(site.api(ADMIN_TOKEN, route, Value::Null).await.1["status"], status, "{route}");
    }
}

#[tokio::test]
async fn pages_by_key_skip_and_repeat_nothing_while_records_arrive() {
    let site = Site::new().await;
    site.set_up(plain("p")).await;
    site.push("p", &Vec::from_iter((1..=5).map(|id| json!({ "id": id })))).await.unwrap();
    let mut seen = Vec::new();
    let mut after = String::new();
    loop {
        let page = site.api(ADMIN_TOKEN, &format!("GET /api/pipelines/p/records?limit=2{after}"), Value::Null).await.1;
        seen.extend(page["items"].as_array().unwrap().iter().map(|it| it["external_id"].as_str().unwrap().to_owned()));
        site.push("p", &json!({ "id": 100 + seen.len() })).await.unwrap();
        let Some(next) = page["next"].as_str() else { break };
        after = format!("&after={next}");
    }
    assert_eq!(seen, ["5", "4", "3", "2", "1"]);
}

#[tokio::test]
async fn a_misspelt_or_empty_filter_discards_nothing() {
    let site = Site::stocked().await;
    for query in ["stat=held", "external_id=", "state=gone", "limit=1"] {
        let route = format!("POST /api/pipelines/people/discard?{query}");
        assert_eq!(site.api(ADMIN_TOKEN, &route, json!({ "reason": "r" })).await.0, 400, "{query}");
    }
    let discarded =
        site.api(ADMIN_TOKEN, "POST /api/pipelines/people/discard?state=dead", json!({ "reason": "r" })).await;
    assert_eq!(discarded.1, json!({ "records": 1 }));
}

#[tokio::test]
async fn content_keeps_every_digit_and_each_view_and_act_is_audited_by_name() {
    let site = Site::new().await;
    site.set_up(plain("p")).await;
    let token = site.token(AccessRole::Operator, None).await;
    let body = r#"{"id":1234567890123456789012345,"fee":2.50}"#;
    let upload =
        site.request("POST /api/pipelines/p/payloads?file_name=a%22%0D%0Ab.json").bearer_auth(&token).body(body);
    assert_has(&read(upload).await.1, r#""records":1"#);
    assert_eq!(site.api(&token, "GET /api/records/rec-1-1/content", Value::Null).await.1["mapped"], body);

    let download = site.request("GET /api/payloads/pay-1-1/body").bearer_auth(&token).send().await.unwrap();
    assert_eq!(download.headers()["content-disposition"], r#"attachment; filename="pay-1-1.txt""#);
    assert_eq!(download.headers()["content-type"], "application/octet-stream");
    assert_eq!(download.text().await.unwrap(), body);

    site.api(&token, "POST /api/pipelines/p/discard", json!({ "reason": "r" })).await;
    site.api(&token, "POST /api/pipelines/p/replay?state=discarded", Value::Null).await;
    assert_eq!(
        site.acts().await[2..],
        ["upload", "view", "view", "discard", "replay"].map(|act| format!("some-operator {act}"))
    );
}

#[tokio::test]
async fn only_an_admin_can_name_the_servers_variables_in_a_pipeline() {
    let site = Site::new().await;
    let mut spec = plain("p");
    spec["transport"] =
        json!({ "kind": "webhook", "verify": { "kind": "shared_token", "secret": { "env": "CARGO_PKG_NAME" } } });
    let operator = site.token(AccessRole::Operator, None).await;
    let (status, problem) = site.api(&operator, "POST /api/pipelines", spec.clone()).await;
    assert_eq!((status, &problem["problems"][0]["key"]), (422, &json!("transport.verify.secret")));
    assert_eq!(site.api(ADMIN_TOKEN, "POST /api/pipelines", spec).await.0, 201);
}

#[tokio::test]
async fn a_tenants_admin_makes_tokens_for_that_tenant_alone() {
    let site = Site::new().await;
    let admin = site.token(AccessRole::Admin, Some("south")).await;
    let new = json!({ "name": "clerk", "role": "admin" });
    let made = site.api(&admin, "POST /api/tokens", new.clone()).await.1;
    assert_eq!(site.api(made["token"].as_str().unwrap(), "GET /api/me", Value::Null).await.1["tenant"], "south");
    assert_eq!(site.api(&admin, "POST /api/tokens", new).await.0, 422);
    assert_eq!(site.api(&admin, "DELETE /api/tokens/clerk@south", Value::Null).await.0, 204);
    assert_eq!(site.acts().await[1..], ["some-admin@south create token", "some-admin@south revoke token"]);
}
