//! A partner's clerk, who sends files and sees nothing else.

use connector_core::engine::{AccessRole, Identity, Upload};
use connector_core::{ErrorKind, PipelineSpec};
use serde_json::{Value, json};

use super::browser::Browser;
use super::site::{CANARY, Site, assert_has, read};

async fn clerk(site: &Site) -> String {
    site.create_token(Identity::uploader("clerk", "people")).await.unwrap().expose().to_owned()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn a_clerk_tries_a_file_sends_it_and_sees_its_bad_rows_also_the_second_time() {
    let site = Site::stocked().await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("march.csv");
    let browser = Browser::signed_in(&site, &clerk(&site).await).await;
    let files =
        [("id,name,seen\nH1,x,1\nH2,y,1,extra\n", "Row 3"), ("id,name,seen\nH1,x,1\nH9,z,1\nH2,y,1,extra\n", "Row 4")];
    for ((text, bad_row), sent) in files.into_iter().zip(1..) {
        std::fs::write(&path, text).unwrap();
        let before = site.status("people").await.unwrap().received;
        browser.choose("File", path.to_str().unwrap()).await;
        browser.press("Try the file").await;
        assert_has(&browser.sees("and 1 would fail").await, bad_row);
        assert_eq!(site.status("people").await.unwrap().received, before);
        browser.press("Send the file").await;
        assert_has(&browser.sees("What became of march.csv").await, bad_row);
        site.drain().await.unwrap();
        let shown = browser.sees(&format!("Delivered\n{sent}")).await;
        assert!(!shown.contains(CANARY) && !shown.contains("Overview"), "{shown}");
    }
    browser.choose("File", path.to_str().unwrap()).await;
    browser.press("Try the file").await;
    browser.sees("0 rows would be taken, 2 passed over as sent before").await;
    let other = folder.path().join("april.csv");
    std::fs::write(&other, "id\nH3\n").unwrap();
    browser.choose("File", other.to_str().unwrap()).await;
    assert!(!browser.sees("Try the file").await.contains("Send the file"), "another file has not been tried");
    assert_eq!(browser.complaints().await, [json!(null); 0]);
}

#[tokio::test]
async fn a_clerk_gets_to_no_other_page_and_to_nobody_elses_upload() {
    let site = Site::stocked().await;
    let token = clerk(&site).await;
    let session = site.sign_in(&token).await;
    let pages = ["/activity", "/dead-letters", "/alerts", "/search?q=rec-1-1", "/records/rec-1-1", "/pipelines/people"];
    for path in
        pages.into_iter().chain(["/pipelines/people/settings", "/pipelines/other/upload", "/payloads/pay-1-1/body"])
    {
        assert_eq!(session.get(path).await.0, 403, "{path}");
    }
    assert!(!session.get("/pipelines/people/upload?payload=pay-1-1").await.1.contains("What became"));

    let handle = site.on_behalf_of(&Identity::uploader("clerk", "people"));
    assert_eq!(handle.rows("pay-1-1".parse().unwrap()).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(handle.pipelines().await.unwrap().is_empty() && handle.calls(None, None, 9).await.unwrap().is_empty());
    assert!(handle.for_tenant("north").mapping_profiles().await.unwrap().is_empty());
    let stranger = site.on_behalf_of(&Identity::uploader("clerk", "people").tenant("south"));
    assert_eq!(stranger.push_bytes("people", Upload::new("{}")).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn the_one_route_tries_a_file_stores_it_and_tells_again_how_it_stands() {
    let site = Site::stocked().await;
    let token = clerk(&site).await;
    let send = async |query: &str| {
        let request = site.request(&format!("POST /api/pipelines/people/payloads?file_name=a.csv&{query}"));
        let answer = read(request.bearer_auth(&token).body("id,name,seen\nH1,x,1\nH2,y,1,extra\n")).await.1;
        serde_json::from_str::<Value>(&answer).unwrap()
    };
    let tried = send("dry_run=true").await;
    assert_eq!(
        json!([tried["payload_id"], tried["rows"]["pending"], tried["rows"]["bad_rows"][0]["row"]]),
        json!([null, 1, 3])
    );
    assert_eq!(send("idempotency_key=march").await["rows"]["pending"], 1);
    site.drain().await.unwrap();
    let again = send("idempotency_key=march").await;
    assert_eq!(json!([again["records"], again["rows"]["delivered"], again["rows"]["bad"]]), json!([1, 1, 1]));
}

#[tokio::test]
async fn only_an_uploader_has_a_pipeline_and_it_must_take_files() {
    let site = Site::stocked().await;
    site.apply(PipelineSpec::follow("members", "people").tenant("north").deliver_with("scripted")).await.unwrap();
    let mut operator = Identity::new("a", AccessRole::Operator);
    operator.pipeline = Some("people".into());
    let wrong = [
        Identity::uploader("a", "peeple"),
        Identity::uploader("a", "members"),
        Identity::uploader("a", "people").tenant("south"),
    ];
    for holder in wrong.into_iter().chain([operator, Identity::new("a", AccessRole::Uploader)]) {
        assert_eq!(site.create_token(holder).await.unwrap_err().problems()[0].key, "pipeline");
    }
}
