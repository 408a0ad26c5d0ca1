//! An operator's day, in a real browser, with real workers, a source and a registry.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::RawQuery;
use connector_axum::practice_registry::PracticeRegistry;
use connector_core::deliverer::Reply;
use connector_core::engine::{AccessRole, Upload};
use connector_core::{PipelineSpec, State};
use serde_json::json;

use super::browser::{Browser, eventually};
use super::site::{ADMIN_TOKEN, Site, assert_has, serve};

const FARMERS: &str = r#"[
    {"id": "F-1", "number": 1, "hectares": 2.50},
    {"id": "F-2", "number": 2, "hectares": -4},
    {"id": "F-3", "number": 3, "hectares": 7}
]"#;

/// The source's address, and the queries that it was sent.
async fn source() -> (String, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let noted = asked.clone();
    let answer = async move |RawQuery(query): RawQuery, headers: http::HeaderMap| {
        assert_eq!(headers["authorization"], "Bearer source-key");
        noted.lock().unwrap().push(query.unwrap_or_default());
        ([("content-type", "application/json")], FARMERS)
    };
    (serve(axum::Router::new().route("/farmers", axum::routing::get(answer))).await + "/farmers", asked)
}

async fn create_pipeline(browser: &Browser, source: &str, registry: &str) {
    browser.press("New pipeline").await;
    browser.fill("Name", "Farm survey").await;
    browser.fill("Short name", "farms").await;
    browser.press("REST API").await;
    browser.fill("Address", source).await;
    browser.choose("Kind", "sequence").await;
    browser.fill("Path", "$.number").await;
    browser.fill("Parameter", "from").await;
    browser.press("Static token").await;
    browser.fill("Token", "source-key").await;
    browser.fill("Fetch interval", "1h").await;
    browser.fill("Id path", "$.id").await;
    browser.press("Template").await;
    browser.fill("Template", r#"{"farm": "$.id", "area": "$.hectares"}"#).await;
    browser.run(&format!("document.getElementById('delivery:openg2p.url').value = '{registry}'")).await.unwrap();
    browser.choose("Layout", "list").await;
    browser.fill("Sender", "coop-1").await;
    browser.fill("Target register", "Farm").await;
    browser.press("Create pipeline").await;

    // The secret that was typed outlives both the mistake and the trial.
    browser.sees("Data model: This is required").await;
    browser.fill("Data model", "FARM_V1").await;
    browser.fill("A sample payload", r#"[{"id": "F-9", "number": 9, "hectares": 1.10}]"#).await;
    browser.press("Try on the sample").await;
    browser.sees(r#""area": 1.10"#).await;
    browser.press("Create pipeline").await;
    browser.sees("The pipeline is created").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn an_operator_does_all_eight_tasks_in_a_browser() {
    let site = Site::with(|builder, _| builder, |admin| admin).await;
    let registry = PracticeRegistry::new(&site.public_key(None).await.unwrap().unwrap().to_pem(), "coop-1").unwrap();
    let registry =
        registry.refuse_when(|record| record.as_str().contains("-4").then(|| "an area cannot be negative".to_owned()));
    let (source, asked) = source().await;
    let registry_url = serve(registry.router()).await;
    let browser = Browser::signed_in(&site, &site.token(AccessRole::Operator, None).await).await;
    let open_farms = async || {
        browser.open(&format!("{}/overview", site.url)).await;
        browser.press("Farm survey").await;
    };
    // The query that "Fetch now" makes the source get.
    let fetch_now = async || {
        let before = asked.lock().unwrap().len();
        browser.press("Fetch now").await;
        browser.sees("A fetch is asked for").await;
        let query =
            eventually("the fetch", async || asked.lock().unwrap().get(before).cloned().ok_or(String::new())).await;
        let ended =
            async || site.status("farms").await.unwrap().last_fetch.and_then(|run| run.ended_at).ok_or(String::new());
        eventually("the run's end", ended).await;
        query
    };

    // 1. Create, edit, pause and resume.
    browser.sees("No pipelines yet").await;
    create_pipeline(&browser, &source, &registry_url).await;
    browser.press("Test connection").await;
    assert_has(&browser.sees("Source: passed").await, "Receiver: passed");
    browser.press("Settings").await;
    browser.fill("Platform", "field-app").await;
    browser.press("Save changes").await;
    browser.sees("Saved. Changed: Platform.").await;
    browser.press("Resume").await;
    browser.press("Pause").await;
    browser.sees("Paused.").await;
    assert!(site.status("farms").await.unwrap().paused);

    // 5. Batch size, fetch interval and timeouts.
    for (label, value) in [
        ("Batch size", "20"),
        ("Fetch interval", "2h"),
        ("Delivery timeout", "45s"),
        ("Source timeout", "50s"),
        ("Attempts", "1"),
    ] {
        browser.fill(label, value).await;
    }
    browser.press("Save pace").await;
    browser.sees("The new pace is saved").await;
    let PipelineSpec { delivery, transport, .. } = site.pipeline("farms").await.unwrap().spec;
    let times = [delivery.timeout, transport.interval.unwrap(), transport.timeout.unwrap()].map(|span| span.0);
    assert_eq!((delivery.batch_size, times), (20, [45, 7200, 50].map(Duration::from_secs)));

    // 4. How many are waiting, on a page that refreshes itself.
    browser.press("Overview").await;
    browser.sees("no backlog").await;
    site.push("farms", &json!([{ "id": "F-7", "hectares": 1 }, { "id": "F-8", "hectares": 1 }])).await.unwrap();
    browser.sees("the oldest for").await;
    assert_eq!(browser.run("return document.querySelector('[data-figure=backlog]').innerText").await.unwrap(), "2");
    open_farms().await;
    browser.press("Resume").await;
    browser.sees("Resumed.").await;
    let workers = site.spawn_workers();
    browser.press("Fetch runs").await;
    browser.sees("Complete").await;

    // 3. Fetch now. 6. Set the cursor.
    assert_eq!(fetch_now().await, "from=3");
    browser.sees("Requested").await;
    open_farms().await;
    browser.fill("New position", "2").await;
    browser.press("Set position").await;
    browser.sees("It is now 3.").await;
    browser.press("Move the position").await;
    browser.sees("The next fetch starts from 2").await;
    assert_eq!(fetch_now().await, "from=2");

    // 2. Activity across all pipelines, and in one.
    site.apply(PipelineSpec::push("other").id_path("$.id").deliver_with("scripted")).await.unwrap();
    site.push("other", &json!({ "id": "O-1" })).await.unwrap();
    browser.press("Activity").await;
    assert_has(&browser.sees("O-1").await, "F-1");
    browser.choose("Pipeline", "Farm survey").await;
    browser.press("Show").await;
    eventually("one pipeline's list", async || {
        if browser.sees("F-1").await.contains("O-1") { Err(String::new()) } else { Ok(()) }
    })
    .await;

    // 7. Inspect a failed record, read its error, and replay it: as it is, and then corrected.
    browser.sees("Dead").await;
    eventually("the dead letter", async || {
        (site.status("farms").await.unwrap().count(State::Dead) == 1).then_some(()).ok_or(String::new())
    })
    .await;
    browser.press("Dead letters").await;
    browser.press("Inspect").await;
    browser.press("rec-1-4").await;
    assert_has(&browser.sees("Timeline").await, "area cannot be negative");
    browser.press("Replay").await;
    browser.sees("Replayed 1 record").await;
    let dead_again =
        async || (site.trace("rec-1-4".parse().unwrap()).await.unwrap().record.state == State::Dead).then_some(());
    eventually("the second refusal", async || dead_again().await.ok_or(String::new())).await;
    browser.search("F-2").await;
    browser.press("Correct this record").await;
    browser.fill("What should be sent on, before mapping", r#"{"id": "F-2", "hectares": 4}"#).await;
    browser.press("Save and replay").await;
    browser.sees("Corrected and replayed").await;
    let holds = async |count| {
        let accepted = async || {
            Some(registry.accepted()).filter(|all| all.len() == count).ok_or(format!("{:?}", registry.accepted()))
        };
        eventually("the registry", accepted).await
    };
    assert_has(holds(5).await[4].as_str(), r#""area":4"#);

    // 8. Reset the position, and collect the history again. The settings tell that an edit may do so too.
    open_farms().await;
    browser.press("Settings").await;
    browser.sees("the fetch position restarts").await;
    open_farms().await;
    browser.press("Collect the history again").await;
    browser.run("document.querySelector('[name=resend]').click()").await.unwrap();
    browser.press("Reset position").await;
    browser.sees("The position is reset").await;
    assert_eq!(fetch_now().await, "");
    holds(7).await;

    assert_eq!(browser.complaints().await, [json!(null); 0]);
    workers.shutdown().await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn a_record_full_of_markup_is_shown_as_text_with_every_digit() {
    const MARKUP: &str =
        "'></textarea></pre></title><img class=planted src=x onerror=planted=1><script>planted=1</script>&amp;";
    let site = Site::new().await;
    let quoted = format!("\"{MARKUP}");
    site.set_up(json!({
        "slug": "p", "name": quoted, "platform": quoted, "id_path": "$.id", "row_annotations": { MARKUP: quoted },
        "transport": { "kind": "push" }, "delivery": { "kind": "scripted", "max_attempts": 1 },
    }))
    .await;
    site.receiver
        .answer_with(|_| Ok(Reply::delivered().correlation_id(MARKUP).reject(0, format!("`{MARKUP}` \"{MARKUP}"))));
    let body = format!(r#"{{"id": "\"{MARKUP}", "{MARKUP}": [1234567890123456789012345, 2.50]}}"#);
    site.push_bytes("p", Upload::new(body).file_name(format!("{quoted}.json"))).await.unwrap();
    site.deliver_due("p").await.unwrap();

    let browser = Browser::signed_in(&site, ADMIN_TOKEN).await;
    let planted = async || {
        browser.run("return [window.planted, document.querySelector('.planted'), document.scripts.length]").await
    };
    for page in
        ["overview", "activity", "dead-letters", "audit", "pipelines/p", "pipelines/p/settings", "pipelines/p/discard"]
    {
        browser.open(&format!("{}/{page}", site.url)).await;
        browser.sees(MARKUP).await;
        assert_eq!(planted().await.unwrap(), json!([null, null, 1]), "{page}");
    }
    browser.search(&quoted).await;
    let shown = browser.sees("Record rec-1-1").await;
    assert!(
        shown.matches(MARKUP).count() >= 6 && shown.contains("1234567890123456789012345") && shown.contains("2.50"),
        "{shown}"
    );
    assert_eq!(planted().await.unwrap(), json!([null, null, 1]));
    assert_has(browser.run("return document.getElementById('content').value").await.unwrap().as_str().unwrap(), MARKUP);
    assert_eq!(browser.complaints().await, [json!(null); 0]);
}
