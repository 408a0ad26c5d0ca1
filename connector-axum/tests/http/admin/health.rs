//! What the overview says when something needs a person, and when an alert cannot be sent.

use std::time::Duration;

use connector_axum::practice_registry::PracticeRegistry;
use connector_core::crypto::{Algorithm, SigningKey};
use serde_json::json;

use super::browser::Browser;
use super::site::{ADMIN_TOKEN, Site, assert_has, serve};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn each_trouble_names_its_side_and_leads_to_the_next_step() {
    let gone = serve(axum::Router::new()).await;
    let site = Site::with(|builder, clock| builder.clock(clock).alert_webhook(&*gone), |admin| admin).await;
    let another_key = SigningKey::generate(Algorithm::Es256).public_key().to_pem();
    let registry = serve(PracticeRegistry::new(&another_key, "s").unwrap().router()).await;
    site.set_up(json!({
        "slug": "both", "sender": "s", "register": "r", "transport": { "kind": "rest", "url": gone },
        "delivery": { "kind": "openg2p", "url": registry, "data_model": "M", "layout": "single" },
    }))
    .await;
    site.set_up(json!({
        "slug": "posted", "schema": { "required": ["name"] }, "delivery": { "kind": "scripted" },
        "transport": { "kind": "webhook", "verify": { "kind": "shared_token", "secret": "right" } },
    }))
    .await;
    for slug in ["both", "posted"] {
        site.push(slug, &json!([{ "id": 1 }, { "id": 2 }])).await.unwrap();
        site.deliver_due(slug).await.unwrap();
    }
    site.fetch("both").await.unwrap();
    site.request("POST /webhook/by-slug/posted").bearer_auth("wrong").body("{}").send().await.unwrap();
    site.disable("posted").await.unwrap();
    for _ in 0..2 {
        site.alert_due().await.unwrap();
        site.clock.advance(Duration::from_secs(3 * 24 * 3600));
    }

    let browser = Browser::signed_in(&site, ADMIN_TOKEN).await;
    let shown = browser.sees("2 pipelines, of which 2 need attention").await;
    for told in [
        "The source cannot be read",
        "At fault: the receiver",
        "2 records failed. name: it is required",
        "alerts could not be sent",
    ] {
        assert_has(&shown, told);
    }
    let charts = "return [...document.querySelectorAll('[data-pipeline=posted] .chart svg')].map((it) => it.ariaLabel)";
    let expected = [
        "In the last 24 hours: 0 received, 0 delivered, 0 failed for good",
        "In the last 30 days: 2 received, 0 delivered, 0 failed for good",
    ];
    assert_eq!(browser.run(charts).await.unwrap(), json!(expected));
    browser.press("See our public key").await;
    browser.sees("BEGIN PUBLIC KEY").await;
    browser.press("Overview").await;
    browser.press("See the refusals").await;
    browser.press("Mark as seen to").await;
    assert!(!browser.sees("no longer count against").await.contains("has refused"));
    browser.press("Alerts").await;
    browser.press("Send a trial alert").await;
    assert_has(&browser.sees("Webhook: failed").await, "answered 404");
}
