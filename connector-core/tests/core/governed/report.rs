use std::time::Duration;

use connector_core::ErrorKind;
use connector_core::engine::{ReportFormat, ReportScope};
use connector_core::model::PluginSpec;
use serde_json::{Value, json};

use super::{mapped, push_and_deliver};
use crate::support::{PEOPLE, Rig, people, with_ids};

async fn text(rig: &Rig, scope: &ReportScope, format: ReportFormat) -> Vec<u8> {
    let mut report = rig.report(PEOPLE, scope, format).await.unwrap();
    let mut text = Vec::new();
    while let Some(piece) = report.next_piece().await.unwrap() {
        text.extend(piece);
    }
    text
}

async fn as_json(rig: &Rig, scope: &ReportScope) -> Value {
    serde_json::from_slice(&text(rig, scope, ReportFormat::Json).await).unwrap()
}

fn column(report: &Value, key: &str) -> Value {
    report["lines"].as_array().unwrap().iter().map(|line| line[key].clone()).collect()
}

#[tokio::test]
async fn a_report_follows_each_source_id_to_its_correlation_id_and_holds_no_content() {
    let rig = Rig::with(mapped(json!({ "n": "$.name" }))).await;
    let person = json!({ "id": "a", "name": "CANARY" });
    push_and_deliver(&rig, json!([person, 5])).await;
    rig.push(PEOPLE, &json!([person, { "id": "b" }])).await.unwrap();
    let report = as_json(&rig, &ReportScope::default()).await;
    assert_eq!(column(&report, "state"), json!(["delivered", "dead", "waiting", "duplicates"]));
    assert_eq!(column(&report, "row"), json!([1, 2, 2, null]));
    let first = ["external_id", "correlation_id", "mapping_version"].map(|key| &report["lines"][0][key]);
    assert_eq!(json!(first), json!(["a", "call-1", 1]));
    assert!(!report.to_string().contains("CANARY"));
}

#[tokio::test]
async fn the_totals_equal_the_ledger_wherever_the_pages_fall() {
    let rig = Rig::with(people()).await;
    for ids in [0..0, 0..1000, 0..3, 990..2001, 5..6, 2001..2003] {
        rig.push(PEOPLE, &ids.map(|id| json!({ "id": id })).collect::<Vec<_>>()).await.unwrap();
    }
    let report = as_json(&rig, &ReportScope::default()).await;
    let ledger = json!(rig.ledger(PEOPLE).await);
    let totals = report["totals"].as_object().unwrap();
    assert_eq!((&totals["waiting"], &totals["duplicates"]), (&json!(2003), &json!(14)));
    totals.iter().for_each(|(name, total)| assert_eq!(total, &ledger[name], "{name}"));
    let csv = text(&rig, &ReportScope::default(), ReportFormat::Csv).await;
    assert_eq!(csv::Reader::from_reader(&csv[..]).records().map(Result::unwrap).count(), 2003 + 3);
}

#[tokio::test]
async fn a_period_takes_in_its_start_and_leaves_out_its_end() {
    let rig = Rig::with(people()).await;
    let mut moments = Vec::new();
    for id in ["a", "b", "c", "d"] {
        moments.push(rig.now());
        rig.push(PEOPLE, &with_ids(&[id])).await.unwrap();
        rig.clock.advance(Duration::from_secs(2000));
    }
    let mut scope = ReportScope::default();
    (scope.since, scope.until) = (Some(moments[1]), Some(moments[3]));
    assert_eq!(column(&as_json(&rig, &scope).await, "external_id"), json!(["b", "c"]));
    std::mem::swap(&mut scope.since, &mut scope.until);
    assert_eq!(rig.report(PEOPLE, &scope, ReportFormat::Json).await.err().unwrap().kind(), ErrorKind::Invalid);
}

#[tokio::test]
async fn a_report_on_a_run_holds_only_what_that_run_collected() {
    let folder = tempfile::TempDir::new().unwrap();
    let mut spec = people();
    spec.transport.plugin = PluginSpec::new("folder").with("path", json!(folder.path()));
    let rig = Rig::with(spec).await;
    let mut runs = Vec::new();
    for id in ["a", "b", "c"] {
        std::fs::write(folder.path().join(format!("{id}.json")), with_ids(&[id]).to_string()).unwrap();
        runs.push(rig.fetch(PEOPLE).await.unwrap().id);
    }
    let mut scope = ReportScope::default();
    scope.run = Some(runs[1].clone());
    let report = as_json(&rig, &scope).await;
    assert_eq!([column(&report, "external_id"), column(&report, "run")], [json!(["b"]), json!([runs[1]])]);
}

#[tokio::test]
async fn a_csv_report_keeps_its_cells_as_text_in_a_spreadsheet() {
    let rig = Rig::with(people()).await;
    let empty = text(&rig, &ReportScope::default(), ReportFormat::Csv).await;
    assert!(empty.starts_with("\u{feff}payload,".as_bytes()));
    let altered =
        ["=1+1", " @A1", "-2", "'a", "007", "1e5", "123456789012", "1/2", "Mar-1", "2 sept", ".5", "(5)", "TRUE"];
    let plain = ["7001", "HH-007", "Zoé, \"Z\"", "May"];
    rig.push(PEOPLE, &with_ids(&[&altered[..], &plain].concat())).await.unwrap();
    let csv = text(&rig, &ReportScope::default(), ReportFormat::Csv).await;
    assert!(csv.starts_with(&empty));
    let mut reader = csv::Reader::from_reader(&csv[..]);
    let place = reader.headers().unwrap().iter().position(|name| name == "external_id").unwrap();
    let cells: Vec<String> = reader.records().map(|row| row.unwrap()[place].to_owned()).collect();
    assert_eq!(cells, [&altered.map(|id| format!("'{id}"))[..], &plain.map(String::from)].concat());
}
