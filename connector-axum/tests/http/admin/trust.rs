//! In a real browser: nothing is overwritten unseen, lost, sent untried, or done twice.

use connector_core::engine::{AccessRole, ApplyOptions, Identity};
use connector_core::model::MappingSpec;
use connector_core::{PipelineSpec, State};
use serde_json::{Value, json};

use super::browser::Browser;
use super::site::{ADMIN_TOKEN, Site, assert_has, serve};

const TEMPLATE: &str = "mapping:template.template";

fn mapped(field: &str) -> PipelineSpec {
    PipelineSpec::push("p")
        .id_path("$.id")
        .mapping(MappingSpec::template(json!({ field: "$.id" })))
        .deliver_with("scripted")
}

async fn opened(spec: PipelineSpec, path: &str) -> (Site, Browser) {
    let site = Site::new().await;
    site.apply(spec).await.unwrap();
    let browser = Browser::signed_in(&site, ADMIN_TOKEN).await;
    browser.open(&format!("{}{path}", site.url)).await;
    (site, browser)
}

async fn saved(site: &Site) -> Value {
    json!(site.pipeline("p").await.unwrap().spec)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn a_conflict_shows_both_versions_and_outlasts_going_back() {
    let (site, browser) = opened(mapped("first"), "/pipelines/p/settings").await;
    let colleague = site.acting_as("colleague");
    browser.fill("Name", "Mine").await;
    browser.fill("Template", r#"{"mine": "$.id"}"#).await;
    colleague.apply_all(&[mapped("theirs").platform("kobo")], ApplyOptions::default().revision(1)).await.unwrap();
    for _ in 0..2 {
        browser.press("Status").await;
        browser.sees("Save pace").await;
        browser.back().await;
        browser.press("Save changes").await;
        let shown = browser.sees("Keep yours").await;
        [r#""theirs""#, r#""mine""#, r#""first""#].iter().for_each(|told| assert_has(&shown, told));
        assert_eq!(saved(&site).await["mapping"]["template"], json!({ "theirs": "$.id" }));
    }
    browser.press("Keep theirs").await;
    browser.press("Save changes").await;
    browser.sees("Saved. Changed: Name.").await;
    let spec = saved(&site).await;
    assert_eq!(
        json!([spec["name"], spec["platform"], spec["mapping"]["template"]]),
        json!(["Mine", "kobo", { "theirs": "$.id" }])
    );

    browser.fill("Batch size", "200").await;
    let mut theirs = connector_core::engine::Tuning::default();
    theirs.max_attempts = Some(9);
    colleague.tune("p", &theirs, None).await.unwrap();
    browser.press("Save pace").await;
    assert_has(&browser.sees("Theirs, which is kept").await, "colleague");
    browser.press("Overview").await;
    browser.sees("Delivered in 24 hours").await;
    browser.back().await;
    browser.sees("what you typed before").await;
    browser.press("Save pace").await;
    browser.sees("The new pace is saved").await;
    browser.press("Status").await;
    browser.fill("Attempts", "").await;
    browser.fill("Calls at once", "3").await;
    browser.press("Save pace").await;
    browser.sees("The new pace is saved").await;
    browser.press("Audit").await;
    assert_has(&browser.sees("delivery.max_attempts: 9 → 5").await, "delivery.batch_size: 50 → 200");
    assert_eq!(browser.complaints().await, [json!(null); 0]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn what_was_typed_outlasts_a_mistake_and_a_sign_in() {
    let (site, browser) = opened(mapped("id"), "/pipelines/p").await;
    browser.fill("Batch size", "200").await;
    browser.fill("Calls at once", "999").await;
    browser.press("Save pace").await;
    browser.sees("Calls at once: Use 1 to 256").await;
    assert_eq!(
        (browser.value("batch_size").await, browser.beside("concurrency").await),
        (json!("200"), "Use 1 to 256".into())
    );

    browser.press("Tokens").await;
    browser.fill("Name", "Field clerk").await;
    browser.choose("Role", "Operator").await;
    browser.fill("Tenant", "North").await;
    browser.press("Make token").await;
    browser.press("Make a new tenant").await;
    browser.press("Make token").await;
    browser.sees("Name: Use 1 to 100 letters").await;
    assert_eq!([browser.value("role").await, browser.value("tenant").await], ["operator", "North"]);

    browser.open(&format!("{}/pipelines/p/settings", site.url)).await;
    browser.press("Webhook").await;
    browser.press("Shared token").await;
    browser.fill("Secret", "typed-once ").await;
    browser.fill("Template", r#"{"kept": "$.id"}"#).await;
    browser.sign_out_elsewhere().await;
    browser.press("Save changes").await;
    browser.sees("Nothing was saved").await;
    browser.fill("Your token", ADMIN_TOKEN).await;
    browser.press("Sign in").await;
    browser.sees("from an earlier sign-in").await;
    assert_eq!(
        (browser.value(TEMPLATE).await, site.pipeline("p").await.unwrap().revision),
        (json!(r#"{"kept": "$.id"}"#), 1)
    );
    browser.press("Save changes").await;
    browser.sees("Saved. Changed").await;
    let posted = site.request("POST /webhook/by-slug/p").bearer_auth("typed-once").body(r#"{"id":1}"#);
    assert_eq!(posted.send().await.unwrap().status(), 200);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn a_new_pipeline_names_its_mistakes_by_label_and_sends_nothing_before_it_is_tried() {
    let ages = Value::from_iter((1..=25).map(|id| json!({ "id": id, "age": if id > 20 { "x" } else { "7" } })));
    let source = serve(axum::Router::new().route("/", axum::routing::get(axum::Json(ages)))).await;
    let (site, browser) = opened(mapped("id"), "/new-pipeline").await;
    browser.fill("Short name", "p").await;
    browser.press("REST API").await;
    browser.fill("Address", &source).await;
    browser.press("Registered profile").await;
    browser.press("Scripted").await;
    browser.press("Create pipeline").await;
    browser.sees("Profile: This is required").await;
    browser.press("Template").await;
    browser.fill("Template", r#"{"age": {"$path": "$.age", "as": "integer"}}"#).await;
    browser.press("Create pipeline").await;
    browser.sees("Short name: Another pipeline has this short name").await;
    browser.fill("Short name", "ages").await;
    browser.press("Create pipeline").await;
    browser.press("Try it").await;
    browser.press("Try on the source").await;
    let shown = browser.sees("5 of 25 records fail, and 20 would be sent").await;
    assert!(shown.find("Row 21").unwrap() < shown.find(r#""age": 7"#).unwrap(), "{shown}");
    let status = site.status("ages").await.unwrap();
    assert_eq!((status.paused, status.received, site.receiver.calls().len()), (true, 0, 0));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn a_trial_uses_the_forms_constants_and_a_mapping_goes_back_with_its_schema() {
    let needs = |field: &str| mapped(field).schema(json!({ "required": [field] }));
    let (site, browser) = opened(needs("name"), "/overview").await;
    site.apply(needs("full_name")).await.unwrap();
    site.push("p", &json!({ "id": "a" })).await.unwrap();
    browser.open(&format!("{}/pipelines/p/settings", site.url)).await;
    browser.run("document.querySelector('#records-section > div > details').open = true").await.unwrap();
    browser.fill("Constant fields", "district = North").await;
    browser.fill("Template", r#"{"full_name": "$.district"}"#).await;
    browser.press("Try on stored records").await;
    browser.sees(r#""full_name": "North""#).await;

    browser.press("Mapping").await;
    browser.press("Use this version…").await;
    assert_has(&browser.sees("Go back to version 1?").await, "schema.required");
    browser.press_twice("Use version 1").await;
    browser.sees("It now uses version 1").await;
    assert_eq!(site.deliver_due("p").await.unwrap().delivered, 1);

    site.retire("p").await.unwrap();
    browser.press("Settings").await;
    assert!(!browser.sees("This pipeline is retired").await.contains("Save changes"));
    browser.press("Revive…").await;
    browser.press("Revive pipeline").await;
    browser.sees("The pipeline is revived").await;
    assert_eq!(site.acts().await.last().unwrap(), "administrator revive");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn a_second_click_does_not_get_past_a_conflict_that_would_undo_something() {
    let with_secret = |secret: &str| {
        let verify = connector_core::model::PluginSpec::new("shared_token").with("secret", secret);
        PipelineSpec::webhook("p", verify).deliver_with("scripted")
    };
    let (site, browser) = opened(with_secret("the first secret"), "/pipelines/p/settings").await;
    let revision = async || site.pipeline("p").await.unwrap().revision;
    browser.fill("Secret", "my own secret").await;
    site.apply(with_secret("a colleague's secret")).await.unwrap();
    for _ in 0..2 {
        browser.press("Save changes").await;
        browser.sees("Replace whatever is saved now").await;
    }
    assert_eq!(revision().await, 2);
    browser.run("document.querySelector('[data-answer] [type=checkbox]').click()").await.unwrap();
    browser.press("Save changes").await;
    browser.sees("Saved. Changed: Secret.").await;

    browser.press("Settings").await;
    browser.sees("Save changes").await;
    site.retire("p").await.unwrap();
    browser.press("Save changes").await;
    browser.press("Revive pipeline").await;
    browser.sees("I mean to revive it").await;
    assert_eq!(browser.run("return document.querySelector('[data-draft]').checkValidity()").await, Ok(json!(false)));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn an_act_is_safe_to_click_twice_asks_first_and_says_what_it_changed() {
    let (site, browser) = opened(mapped("id"), "/tokens").await;
    browser.fill("Name", "night-desk").await;
    browser.choose("Role", "Admin").await;
    browser.press_twice("Make token").await;
    let shown = browser.sees("The token for night-desk").await;
    let token = shown.split_whitespace().find(|word| word.starts_with("cnt_")).unwrap();
    assert_eq!(site.token_auth().identify(token).await.unwrap(), Some(Identity::new("night-desk", AccessRole::Admin)));

    site.push("p", &json!([{ "id": "a" }, { "id": "b" }, { "id": "c" }])).await.unwrap();
    browser.open(&format!("{}/activity?pipeline=p&state=waiting", site.url)).await;
    browser.press("Discard all…").await;
    browser.fill("Reason", "a test batch").await;
    browser.press_twice("Discard 3 records").await;
    browser.sees("Discarded 3 records.").await;
    browser.press("Audit").await;
    browser.sees("3 records (rec-1-1 to rec-1-3): a test batch").await;
    assert_eq!(site.status("p").await.unwrap().count(State::Discarded), 3);

    browser.press("Sign out").await;
    browser.fill("Your token", token).await;
    browser.press("Sign in").await;
    browser.press("Tokens").await;
    browser.press("Revoke…").await;
    browser.sees("This is your own token").await;
    assert_eq!(site.tokens().await.unwrap().len(), 1);
    browser.press("Revoke night-desk").await;
    browser.sees("You revoked your own token").await;
}
