//! Every route of the OpenAPI document, tried by those who must not get through.

use connector_core::engine::AccessRole;
use serde_json::{Value, json};

use super::site::{ADMIN_TOKEN, CANARY, Site, WEBHOOK_SECRET, read};

struct Route {
    /// With real ids in it.
    request: String,
    body: Value,
    role: AccessRole,
    /// It names something of the tenant `north`.
    names_theirs: bool,
}

async fn document(site: &Site) -> Value {
    serde_json::from_str(&read(site.request("GET /api/openapi.json")).await.1).unwrap()
}

/// Each with a request that is in order, so that a refusal can only be for who sent it.
async fn routes(site: &Site) -> Vec<Route> {
    let spec = json!({ "slug": "people", "tenant": "north", "transport": { "kind": "push" }, "delivery": { "kind": "scripted" } });
    let mut routes = Vec::new();
    for (path, methods) in document(site).await["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let (query, body) = match operation["operationId"].as_str().unwrap() {
                "search_records" => ("?q=rec-1-2", Value::Null),
                "compare_versions" => ("?from=1&to=1", Value::Null),
                "create_pipeline" => ("", spec.clone()),
                "edit_pipeline" => ("?revision=1", spec.clone()),
                "tune_pipeline" => ("?revision=1", json!({ "batch_size": 7 })),
                "apply_manifest" => ("", json!({ "pipelines": [spec] })),
                "preview_sample" => ("", json!({ "pipeline": spec, "body": "{}" })),
                "set_position" => ("", json!({ "position": "1" })),
                "discard_records" => ("", json!({ "reason": "a test" })),
                "correct_record" => ("", json!({ "id": format!("{CANARY}-id-Bo") })),
                "release_records" => ("", json!({ "id": "d", "author": "a" })),
                "erase_person" | "withdraw_id" => ("", json!({ "external_id": format!("{CANARY}-id-Al") })),
                "withdraw_missing" => ("", json!({ "missing": 1 })),
                "revert_mapping" => ("", json!({ "version": 1 })),
                "register_version" => ("", json!({ "kind": "jmespath", "expression": "@" })),
                "create_token" => ("", json!({ "name": "new", "role": "admin", "tenant": "north" })),
                _ => ("", json!({})),
            };
            let ids = [
                ("slug", "people"),
                ("profile", "people"),
                ("record", "rec-1-2"),
                ("payload", "pay-1-1"),
                ("run", "1"),
                ("label", "some-viewer@north"),
            ];
            let filled = ids.iter().fold(path.clone(), |path, (name, id)| path.replace(&format!("{{{name}}}"), id));
            assert!(!filled.contains('{'), "{path} needs an id here");
            let request = format!("{} {filled}{query}", method.to_uppercase());
            let role = operation["x-role"].as_str().unwrap();
            // A profile's name is looked up among the caller's own.
            let names_theirs = path.contains('{') && !path.contains("{profile}");
            routes.push(Route { request, body, role: role.parse().unwrap(), names_theirs });
        }
    }
    assert!(routes.len() > 45);
    routes
}

/// All that the tenant `north` has, and all that was done to it.
async fn books(site: &Site) -> Value {
    let north = site.for_tenant("north");
    json!([
        north.pipelines().await.unwrap(),
        north.statuses().await.unwrap(),
        north.tokens().await.unwrap(),
        north.mapping_profiles().await.unwrap(),
        north.audit_log(None, None, 1000).await.unwrap()
    ])
}

#[tokio::test]
async fn no_route_answers_without_a_token_that_is_in_force() {
    let site = Site::stocked().await;
    let revoked = site.token(AccessRole::Admin, None).await;
    let real = site.token(AccessRole::Viewer, None).await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    site.revoke_token("some-admin").await.unwrap();
    let before = books(&site).await;
    for Route { request, body, .. } in routes(&site).await {
        let with = |token: &str| site.request(&request).bearer_auth(token);
        for attempt in
            [site.request(&request), with(""), with(&revoked), with(&real[..real.len() - 1]), session.request(&request)]
        {
            let answer = attempt.body(body.to_string()).send().await.unwrap();
            assert_eq!(answer.status(), 401, "{request}");
            assert_eq!(answer.headers()["content-type"], "application/problem+json");
            assert_eq!(answer.headers()["www-authenticate"], "Bearer");
        }
    }
    assert_eq!(books(&site).await, before);
}

#[tokio::test]
async fn a_viewer_changes_nothing_and_sees_no_content_on_any_route() {
    let site = Site::stocked().await;
    let viewer = site.token(AccessRole::Viewer, Some("north")).await;
    let before = books(&site).await;
    for Route { request, body, role, .. } in routes(&site).await {
        let (status, answer) = site.api(&viewer, &request, body).await;
        let expected = match role {
            AccessRole::Viewer if request.contains("/runs/") => 404,
            AccessRole::Viewer => 200,
            _ => 403,
        };
        assert_eq!(status, expected, "{request}: {answer}");
        assert!(request.starts_with("GET") || status == 403, "{request}");
        assert!(![CANARY, WEBHOOK_SECRET].iter().any(|it| answer.to_string().contains(it)), "{request}: {answer}");
    }
    assert_eq!(books(&site).await, before);
}

#[tokio::test]
async fn an_uploader_gets_through_on_one_route_for_one_pipeline() {
    let site = Site::stocked().await;
    site.apply(connector_core::PipelineSpec::push("other").deliver_with("scripted")).await.unwrap();
    let mut passed = Vec::new();
    for slug in ["other", "people"] {
        let token = site.create_token(connector_core::engine::Identity::uploader(slug, slug)).await.unwrap();
        for Route { request, body, .. } in routes(&site).await {
            let (status, answer) = site.api(token.expose(), &request, body).await;
            assert!(!answer.to_string().contains(CANARY), "{request}: {answer}");
            passed.extend((status != 403).then_some((slug, request, status)));
        }
    }
    assert_eq!(passed, [("people", "POST /api/pipelines/people/payloads".to_owned(), 200)]);
}

#[tokio::test]
async fn another_tenants_admin_finds_and_changes_nothing_on_any_route() {
    let site = Site::stocked().await;
    site.token(AccessRole::Viewer, Some("north")).await;
    let stranger = site.token(AccessRole::Admin, Some("south")).await;
    let before = books(&site).await;
    for Route { request, body, names_theirs, .. } in routes(&site).await {
        let (status, answer) = site.api(&stranger, &request, body).await;
        assert!(status == 404 || !names_theirs && status < 500, "{request}: {status} {answer}");
        let theirs = [CANARY, "north", "$.name", "corr-1", "rec-1-1", r#""people""#];
        assert!(status >= 400 || !theirs.iter().any(|it| answer.to_string().contains(it)), "{request}: {answer}");
    }
    assert_eq!(books(&site).await, before);
}

#[tokio::test]
async fn each_route_lets_its_own_role_through_and_no_lower_one() {
    let site = Site::stocked().await;
    let mut content_seen = 0;
    for Route { request, body, role, .. } in routes(&site).await {
        let site = Site::stocked().await;
        site.token(AccessRole::Viewer, Some("north")).await;
        let operator = site.token(AccessRole::Operator, None).await;
        if role == AccessRole::Admin {
            assert_eq!(site.api(&operator, &request, body.clone()).await.0, 403, "{request}");
        }
        let token = if role == AccessRole::Admin { ADMIN_TOKEN } else { &operator };
        let (status, answer) = site.api(token, &request, body).await;
        let needs_a_source = ["/fetch", "/position", "/reset", "/runs/1"].iter().any(|end| request.ends_with(end));
        let needs_more = needs_a_source || request.ends_with("/alerts/test");
        assert!(status < 300 || status == 409 || needs_more && [400, 404].contains(&status), "{request}: {answer}");
        assert!(!answer.to_string().contains(WEBHOOK_SECRET), "{request}");
        content_seen += usize::from(answer.to_string().contains(CANARY));
    }
    assert!(content_seen >= 6, "the canary would not have shown a leak");
}

#[tokio::test]
async fn the_document_is_whole_and_knows_its_prefix() {
    let site = Site::new().await;
    let document = document(&site).await;
    assert_eq!(document["servers"][0]["url"], "/connector");
    let text = document.to_string();
    let after = |key: &'static str| text.split(key).skip(1).map(|rest| rest.split('"').next().unwrap());
    for reference in after(r##""$ref":"#"##) {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
    let ids: Vec<_> = after(r#""operationId":""#).collect();
    assert_eq!(ids.len(), std::collections::BTreeSet::from_iter(&ids).len());
    assert!(document["components"]["schemas"]["Record"]["properties"]["correlation_id"].is_object());
}
