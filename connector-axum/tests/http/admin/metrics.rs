use std::time::Duration;

use connector_core::Failure;
use connector_core::engine::{AccessRole, Upload};
use serde_json::json;

use super::site::{Site, assert_has, read, serve};

const ALERT_RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/alerts.yaml");

#[tokio::test]
async fn a_scrape_has_the_backlog_the_outcomes_and_all_that_the_alert_rules_use() {
    let site = Site::new().await;
    let url = serve(connector_axum::metrics(&site).unwrap()).await;
    // The recorder is the process's, so the slug is one that no other test has.
    site.set_up(json!({
        "slug": "measured", "quiet_after": "1m", "schema": { "required": ["id"] },
        "transport": { "kind": "push" }, "delivery": { "kind": "scripted", "max_attempts": 1 },
    }))
    .await;
    site.receiver.answer_once(Err(Failure::blocked("403")));
    for _ in 0..2 {
        site.push_bytes("measured", Upload::new(r#"[{"id":1},{"id":2},{}]"#).idempotency_key("once")).await.unwrap();
    }
    site.deliver_due("measured").await.unwrap();
    site.clock.advance(Duration::from_secs(90));

    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let scrape = async |token: String| read(client.get(format!("{url}/metrics")).bearer_auth(token)).await;
    assert_eq!(scrape("wrong".into()).await.0, 401);
    site.set_up(json!({ "slug": "theirs", "tenant": "south", "transport": { "kind": "push" }, "delivery": { "kind": "scripted" } })).await;
    let theirs = scrape(site.token(AccessRole::Viewer, Some("south")).await).await.1;
    assert!(theirs.contains(r#"connector_backlog{pipeline="theirs"} 0"#) && !theirs.contains("measured"), "{theirs}");
    let text = scrape(site.token(AccessRole::Viewer, None).await).await.1;
    for line in [
        r#"connector_received_total{pipeline="measured",result="new"} 3"#,
        r#"connector_backlog{pipeline="measured"} 2"#,
        r#"connector_oldest_pending_seconds{pipeline="measured"} 90"#,
        r#"connector_records{pipeline="measured",state="dead"} 1"#,
        r#"connector_outcomes_total{pipeline="measured",state="dead",category="validation"} 1"#,
        r#"connector_fault{pipeline="measured",category="configuration"} 1"#,
        r#"connector_quiet{pipeline="measured"} 1"#,
        r#"connector_call_seconds_count{pipeline="measured"} 1"#,
        "connector_store_up 1",
        "connector_store_writable 1",
    ] {
        assert_has(&text, line);
    }
    let rules = std::fs::read_to_string(ALERT_RULES).unwrap();
    let words = rules.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    let used: Vec<_> = words.filter(|word| word.starts_with("connector_")).collect();
    assert!(used.len() >= 3);
    used.iter().for_each(|name| assert_has(&text, &format!("# TYPE {name} ")));
}
