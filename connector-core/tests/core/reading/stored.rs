//! What reading means for the books: ids, duplicates, and rejects that are read again.

use connector_core::engine::{ReplayOptions, Upload};
use connector_core::manifest::import;
use connector_core::model::RecordFilter;
use serde_json::json;

use super::spec;
use super::workbook::{number, text, workbook};
use crate::support::{PEOPLE, Rig};

pub(super) async fn replay(rig: &Rig) {
    rig.replay(PEOPLE, &RecordFilter::all(), ReplayOptions::default()).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
}

async fn external_ids(rig: &Rig, slug: &str) -> Vec<String> {
    rig.all(slug).await.into_iter().filter_map(|record| record.external_id).collect()
}

#[tokio::test]
async fn a_table_saved_another_way_is_all_duplicates() {
    let rig = Rig::with(spec(json!({ "id_path": "id" }))).await;
    rig.push_bytes(PEOPLE, Upload::new("id,name\n007,Zoé\n7,Abebe").content_type("text/csv")).await.unwrap();
    let again = Upload::new(super::utf16("name\tid\r\nZoé\t007\r\nAbebe\t7\r\n")).file_name("export.tsv");
    let receipt = rig.push_bytes(PEOPLE, again).await.unwrap();
    assert_eq!((receipt.records, receipt.duplicates), (0, 2));
    assert_eq!(external_ids(&rig, PEOPLE).await, ["007", "7"]);
}

#[tokio::test]
async fn a_rejected_row_is_read_again_under_the_fixed_setting_and_keeps_its_row() {
    let rig = Rig::with(spec(json!({}))).await;
    let body = &b"Households\nid;name\n1;Abebe\n2;Zo\xe9\n"[..];
    let receipt = rig.push_bytes(PEOPLE, Upload::new(body).file_name("people.csv")).await.unwrap();
    assert_eq!((receipt.records, receipt.rejects), (1, 1));
    rig.apply(spec(json!({ "format": { "encoding": "windows-1252" } }))).await.unwrap();
    replay(&rig).await;
    assert_eq!(rig.taken(), [r#"{"id":"1","name":"Abebe"}"#, r#"{"id":"2","name":"Zoé"}"#]);
    assert_eq!(rig.all(PEOPLE).await.iter().map(|record| record.row).collect::<Vec<_>>(), [3, 4, 4]);
}

#[tokio::test]
async fn a_rejected_member_is_read_again_without_its_siblings() {
    let with_id = |path| spec(json!({ "id_path": path, "each": { "path": "$.members", "parent_as": "home" } }));
    let rig = Rig::with(with_id("$.id")).await;
    rig.push(PEOPLE, &json!({ "hh": 1, "members": [{ "id": "a" }, { "nid": "b" }] })).await.unwrap();
    rig.apply(with_id("$.id || $.nid")).await.unwrap();
    replay(&rig).await;
    assert_eq!(rig.taken(), [r#"{"id":"a","home":{"hh":1}}"#, r#"{"nid":"b","home":{"hh":1}}"#]);
}

#[tokio::test]
async fn ids_that_a_float_would_round_together_stay_apart() {
    let rig = Rig::with(spec(json!({ "id_path": "$.nid" }))).await;
    let ids = ["9007199254740993", "9007199254740992", "123456789012345678901234"];
    let records = ids.map(|id| format!(r#"{{"nid":{id}}}"#));
    rig.push_bytes(PEOPLE, Upload::new(format!("[{}]", records.join(",")))).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(external_ids(&rig, PEOPLE).await, ids);
    assert_eq!(rig.taken(), records);
}

#[tokio::test]
async fn the_parts_of_a_composite_id_cannot_run_together() {
    let rig = Rig::with(spec(json!({ "id_path": ["$.a", "$.b"] }))).await;
    rig.push(PEOPLE, &json!([{ "a": "1|2", "b": 3 }, { "a": 1, "b": "2|3" }])).await.unwrap();
    assert_eq!(external_ids(&rig, PEOPLE).await, [r"1\|2|3", r"1|2\|3"]);
}

#[tokio::test]
async fn an_imported_webhook_finds_the_record_and_the_id_that_python_found() {
    let mut python = super::import::webhook();
    python["webhook_secret"] = "shared".into();
    let spec = import(python.to_string().as_bytes(), None).unwrap().pipelines.remove(0);
    let rig = Rig::new().await;
    let mut scripted = spec.clone();
    scripted.delivery.plugin = "scripted".into();
    assert_eq!(rig.apply(scripted).await.unwrap().id, python["connector_id"]);
    let bodies = json!([
        { "source_event_id": "e-1", "event": { "record": { "id": 1, "nid": "A" } } },
        { "data": { "_uuid": "u-2", "id": 2, "nid": "B" } },
        { "id": 3, "nid": "C" },
    ]);
    rig.push(&spec.slug, &bodies).await.unwrap();
    rig.deliver_due(&spec.slug).await.unwrap();
    assert_eq!(rig.taken(), ["A", "B", "C"].map(|id| json!({ "national_id": id }).to_string()));
    assert_eq!(external_ids(&rig, &spec.slug).await, ["e-1", "u-2", "3"]);
}

#[tokio::test]
async fn a_workbooks_reject_stays_one_until_it_is_fixed_and_keeps_its_number_cells() {
    let mapping =
        json!({ "kind": "template", "template": { "fee": { "$path": "$.fee", "as": "number" }, "size": "$.size" } });
    let with = |missing: &[&str]| spec(json!({ "mapping": mapping, "format": { "decimal": ",", "missing": missing } }));
    let rig = Rig::with(with(&[])).await;
    let row = |size: &str| number("1.234", 0) + size;
    let rows = [text("fee") + &text("size"), row(r#"<c t="e"><v>#N/A</v></c>"#), row("<c><f>1+1</f></c>")];
    rig.push_bytes(PEOPLE, Upload::new(workbook(&[("People", &rows)]))).await.unwrap();
    replay(&rig).await;
    assert_eq!(rig.states(PEOPLE).await, "dead dead");
    rig.apply(with(&["#N/A"])).await.unwrap();
    replay(&rig).await;
    assert_eq!(rig.taken(), [r#"{"fee":1.234,"size":null}"#]);
}

#[tokio::test]
async fn a_row_under_a_later_header_is_replayed_under_that_header() {
    let rig = Rig::with(spec(json!({}))).await;
    let body = &b"Households\nid,name\nname,id\nZo\xe9,2\n"[..];
    rig.push_bytes(PEOPLE, Upload::new(body).file_name("people.csv")).await.unwrap();
    rig.apply(spec(json!({ "format": { "encoding": "windows-1252", "header_row": 2 } }))).await.unwrap();
    replay(&rig).await;
    assert_eq!(rig.taken(), [r#"{"name":"Zoé","id":"2"}"#]);
}
