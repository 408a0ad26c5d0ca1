//! The pipeline form.

use connector_core::engine::AccessRole;
use serde_json::{Value, json};

use super::browser::Browser;
use super::site::{ADMIN_TOKEN, Site, assert_has, between, hidden};

const NEW: [(&str, &str); 5] = [
    ("slug", "p"),
    ("enabled", "true"),
    ("transport", "webhook"),
    ("transport:webhook.verify", "shared_token"),
    ("delivery", "scripted"),
];
const SECRET: &str = "transport:webhook.verify:shared_token.secret";

/// Between them, these use every sort of field.
fn pipelines() -> Vec<Value> {
    let registry = json!({
        "kind": "openg2p", "url": "http://127.0.0.1:9", "data_model": "M", "layout": "single", "skip_unchanged": true,
        "query": { "register_id": 7, "code": "007", "text": "7" }, "signature": { "at": "signature", "over": ["header", "message"] },
        "record_errors": {}, "success": { "path": "ok", "equals": true }, "authentication": { "kind": "basic", "username": "u", "password": "p" },
    });
    vec![
        json!({
            "slug": "rest", "sender": "s", "register": "r", "id_path": ["$.a", "$.b"], "ignore_paths": ["$.x"], "paused": true,
            "row_annotations": { "fee": "2.50", "nested": { "a": [1] }, "spaced": " x " }, "each": { "path": "$.m", "parent_as": "h" },
            "transport": {
                "kind": "rest", "url": "http://127.0.0.1:9", "method": "POST", "body": { "q": [1, "two"] }, "interval": "90s",
                "headers": { "Accept": "a=b" }, "passing_statuses": [409], "verify": { "kind": "hmac_sha256", "secret": "s" },
                "cursor": { "kind": "sequence", "path": "$.n", "param": "n", "overlap": 5, "start": "10", "ascending": false },
                "paging": { "kind": "offset", "param": "skip", "size_param": "take", "size": 10 },
            },
            "authentication": { "kind": "static_token", "token": { "env": "CARGO_PKG_NAME" }, "prefix": "" },
            "mapping": { "kind": "template", "template": { "n": { "$path": "$.n", "as": "integer" }, "fee": { "$number": "2.50" } } },
            "schema": { "required": ["n"] }, "delivery": registry,
            "when": "@.n > 1", "withdrawn_when": "@.gone == 'yes'", "withdraw_missing": true,
            "withdrawal": { "mapping": { "kind": "template", "template": { "n": "$.n", "status": "inactive" } } },
        }),
        json!({
            "slug": "follower", "transport": { "kind": "follow", "pipeline": "rest" }, "each": { "path": "$.pets" },
            "withdrawal": { "mapping": { "profile": "rest", "version": 1 } }, "delivery": { "kind": "scripted" },
        }),
        json!({
            "slug": "odk", "tenant": "north", "retention": "90d", "enabled": false, "direction": "export",
            "transport": { "kind": "odk_central", "url": "http://127.0.0.1:9", "project": 1, "form": "12", "review_states": ["rejected", "approved"] },
            "authentication": { "kind": "session", "username": "u", "password": "p" },
            "mapping": { "kind": "jmespath", "expression": "{\n  a: b\n}\n" }, "delivery": { "kind": "scripted" },
        }),
        json!({
            "slug": "files", "transport": { "kind": "push" }, "format": { "separator": ";", "columns": ["a", "b"], "decimal": ",", "missing": ["NA", "-", -99], "multiline": false },
            "mapping": { "profile": "rest", "version": 1 }, "delivery": { "kind": "scripted", "authentication": { "kind": "none" } },
        }),
    ]
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn saving_the_form_untouched_changes_nothing() {
    let site = Site::new().await;
    let browser = Browser::signed_in(&site, ADMIN_TOKEN).await;
    for pipeline in pipelines() {
        site.set_up(pipeline.clone()).await;
        browser.open(&format!("{}/pipelines/{}/settings", site.url, pipeline["slug"].as_str().unwrap())).await;
        browser.press("Save changes").await;
        assert_has(&browser.sees("Waiting to be sent").await, "Saved, with no changes");
    }
}

#[tokio::test]
async fn typed_values_become_the_settings_that_they_look_like() {
    let site = Site::new().await;
    let typed = [
        (SECRET, "s"),
        ("id_path", "$.a\r\n $.b \r\n"),
        ("row_annotations", "code = 007\r\nfee = 2.50\r\nround = 3\r\nformula = a=b"),
        ("delivery.batch_size", " 20 "),
        ("transport:rest.url", "of a kind that is not chosen"),
        ("transport.interval", "5m"),
    ];
    assert_has(
        &site.sign_in(ADMIN_TOKEN).await.post("/new-pipeline", &[&NEW[..], &typed].concat()).await.1,
        "is created",
    );
    let spec = json!(site.pipeline("p").await.unwrap().spec);
    assert_eq!(spec["row_annotations"], json!({ "code": "007", "fee": "2.50", "round": 3, "formula": "a=b" }));
    assert_eq!((&spec["id_path"], &spec["delivery"]["batch_size"]), (&json!(["$.a", "$.b"]), &json!(20)));
    assert_eq!(spec["transport"], json!({ "kind": "webhook", "verify": { "kind": "shared_token" } }));
}

#[tokio::test]
async fn each_mistake_stands_beside_its_field_and_no_secret_comes_back() {
    let site = Site::new().await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    for (name, typed, advice) in [
        ("quiet_after", "5", "with a unit"),
        ("delivery.batch_size", "0", "1 to 10000"),
        ("delivery.max_attempts", "-1", "mistake"),
        ("schema", "{oops", "not JSON"),
        ("id_path", "$.[", "mistake"),
    ] {
        let (status, page) =
            session.post("/new-pipeline", &[&NEW[..], &[(SECRET, "typed-secret"), (name, typed)]].concat()).await;
        assert_eq!(status, 422, "{name}");
        assert_has(between(&page, &format!(r#"id="{name}~notes""#), "</div>"), advice);
        assert!(page.contains(typed) && !page.contains("typed-secret"), "{name}");
    }
    let page = session.post("/new-pipeline", &NEW).await.1;
    assert_has(between(&page, &format!(r#"id="{SECRET}~notes""#), "</div>"), "required");
    assert!(site.pipelines().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_empty_secret_is_kept_and_a_stale_form_is_refused() {
    let site = Site::new().await;
    let session = site.sign_in(&site.token(AccessRole::Operator, None).await).await;
    session.post("/new-pipeline", &[&NEW[..], &[(SECRET, "open ")]].concat()).await;
    assert_has(&session.get("/pipelines/p/settings").await.1, r#"<span class="badge good">Set</span>"#);
    let seen = hidden(&session.get("/pipelines/p/settings").await.1, "seen");
    let rename = async |name| {
        session
            .post(
                "/pipelines/p/settings",
                &[&NEW[..], &[("name", name), ("paused", "true"), ("revision", "1"), ("seen", &seen)]].concat(),
            )
            .await
    };
    assert_has(&rename("First").await.1, "Saved. Changed: Name.");
    assert_has(&rename("Second").await.1, "Keep yours");
    let posted = site.request("POST /webhook/by-slug/p").bearer_auth("open").body("{}").send().await.unwrap();
    assert_eq!(posted.status(), 200);
}

#[tokio::test]
async fn a_draft_is_tried_on_stored_records_and_not_saved() {
    let site = Site::stocked().await;
    let draft = [("mapping", "jmespath"), ("mapping:jmespath.expression", "{given: name}"), ("do", "stored")];
    let session = site.sign_in(ADMIN_TOKEN).await;
    let form = session.get("/pipelines/people/settings").await.1;
    let start = [("revision", &*hidden(&form, "revision")), ("seen", &*hidden(&form, "seen"))];
    let page = session.post("/pipelines/people/settings", &[&NEW[..], &draft, &start].concat()).await.1;
    assert_has(&page, "Tried on the newest 2 stored records");
    assert_has(&page, r#"<td class="text id">given</td>"#);
    assert_eq!(site.pipeline("people").await.unwrap().revision, 1);
}

#[tokio::test]
async fn a_constant_keeps_its_digits_through_the_form_and_the_api_and_drift_is_shown() {
    let site = Site::new().await;
    let template = r#"{"fee":2.50,"id":"$.id","tel":"$.tel"}"#;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let typed = [(SECRET, "s"), ("mapping", "template"), ("mapping:template.template", template)];
    session.post("/new-pipeline", &[&NEW[..], &typed].concat()).await;
    assert_has(&session.get("/pipelines/p/settings").await.1, ": 2.50,");
    let mapping = format!(r#"{{"kind":"template","template":{template}}}"#);
    let spec =
        format!(r#"{{"slug":"q","transport":{{"kind":"push"}},"delivery":{{"kind":"scripted"}},"mapping":{mapping}}}"#);
    site.request("POST /api/pipelines").bearer_auth(ADMIN_TOKEN).body(spec).send().await.unwrap();
    for slug in ["p", "q"] {
        let receipt = site.push(slug, &json!([{ "id": "a" }, { "id": "b", "disability": "none" }])).await.unwrap();
        assert_eq!(
            site.content(receipt.first_record).await.unwrap().mapped.unwrap().as_str(),
            r#"{"fee":2.50,"id":"a"}"#
        );
    }
    let page = session.get("/pipelines/p").await.1;
    ["$.tel", "$.disability"].iter().for_each(|path| assert_has(&page, path));
    let viewer = site.token(AccessRole::Viewer, None).await;
    let seen = site.api(&viewer, "GET /api/status", Value::Null).await.1;
    assert_eq!(seen[0]["drift"], json!({ "unmatched": ["$.tel"], "unmapped": [] }));
}
