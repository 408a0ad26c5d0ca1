//! Finding whatever was sent, and keeping to a filter.

use connector_core::engine::{AccessRole, Identity, Upload};
use connector_core::{PipelineSpec, RecordFilter};
use serde_json::json;

use super::browser::Browser;
use super::site::{ADMIN_TOKEN, Site, assert_has};

async fn site() -> Site {
    let site = Site::new().await;
    let mut spec =
        PipelineSpec::push("p").id_path("$.id").schema(json!({ "required": ["name"] })).deliver_with("scripted");
    spec.delivery.max_attempts = 1;
    site.apply(spec).await.unwrap();
    site
}

async fn upload(site: &Site, text: &'static str) -> connector_core::Receipt {
    site.push_bytes("p", Upload::new(text).file_name("homes.csv")).await.unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn search_finds_a_reject_and_a_duplicate_and_filters_survive() {
    let site = site().await;
    upload(&site, "id,name\nH1,x\nH2,y,extra\n").await;
    site.push("p", &json!([{ "id": "N1" }, { "id": "N2" }])).await.unwrap();
    let again = upload(&site, "id,name\nH1,x\n").await.payload_id.to_string();
    site.drain().await.unwrap();

    let browser = Browser::signed_in(&site, ADMIN_TOKEN).await;
    browser.search("H2").await;
    assert!(!browser.sees("homes.csv, row 3").await.contains("External id"));
    browser.search("H1").await;
    browser.sees(&format!("Came again unchanged, in {again}")).await;
    browser.search(&again).await;
    assert_has(&browser.sees("and 1 came again").await, "H1");

    browser.press("Dead letters").await;
    browser.press("Inspect").await;
    browser.choose("Kind of failure", "Any").await;
    browser.press("Show").await;
    browser.press("Discard all…").await;
    browser.sees("Discard 2 records?").await;
    browser.press("Cancel").await;
    assert!(!browser.sees("One cause").await.contains("homes.csv"));
    assert_eq!(browser.value("pipeline").await, "p");
}

#[tokio::test]
async fn a_reject_is_found_by_a_whole_value_and_never_by_a_viewer() {
    let site = site().await;
    upload(&site, "id,name\nH-21,y,extra\n").await;
    for (id, found) in [("H-21", 1), ("H-2", 0), ("21", 0)] {
        assert_eq!(site.search(id, 9).await.unwrap().len(), found, "{id}");
    }
    assert!(site.on_behalf_of(&Identity::new("v", AccessRole::Viewer)).search("H-21", 9).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_record_keeps_its_row_when_the_header_of_its_file_is_corrected() {
    let site = site().await;
    let reject = upload(&site, "id,name,name\nW1,x,y\n").await.first_record;
    site.correct(reject, "id,name,other\nW1,x,y\n").await.unwrap();
    let found = site.records("p", &RecordFilter::all().external_id("W1"), Default::default()).await.unwrap();
    assert_eq!(found[0].row, 2);
}
