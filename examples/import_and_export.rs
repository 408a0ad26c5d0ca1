//! Synchronizes with a partner: one pipeline imports its households, and another exports ours.
//!
//! `cargo run --example import_and_export`
//!
//! An import goes straight through. An export is held until a decision releases it, less what that decision redacts.

use std::fs::read_to_string;

use connector_core::engine::{Decision, ReleasePolicy};
use connector_core::model::{Direction, PluginSpec, Record, RecordFilter};
use connector_core::{Connector, Failure, PipelineSpec, async_trait};
use serde::Deserialize;
use serde_json::json;

/// Releases the households that have agreed to be shared.
struct Consent;

#[async_trait]
impl ReleasePolicy for Consent {
    async fn decide(&self, _pipeline: &str, record: &Record) -> Result<Option<Decision>, Failure> {
        #[derive(Deserialize)]
        struct Household {
            consent: bool,
        }
        let household = record.content().and_then(|json| serde_json::from_slice::<Household>(json).ok());
        let agreed = household.is_some_and(|household| household.consent);
        Ok(agreed.then(|| Decision::new("agreement-7", "data office").redact("$.phone").redact("$.consent")))
    }
}

/// Returns what was imported, what the policy let out, and what had left after an officer's decision too.
async fn run() -> Result<[String; 3], Box<dyn std::error::Error>> {
    // Two files stand in for our registry and the partner's.
    let folder = tempfile::tempdir()?;
    let ours = folder.path().join("ours.jsonl");
    let theirs = folder.path().join("theirs.jsonl");
    let pipeline = |slug: &str, file: &std::path::Path| {
        let to_file = PluginSpec::new("file").with("path", file.to_string_lossy());
        PipelineSpec::push(slug).platform("partner-mis").id_path("$.id").deliver_with(to_file)
    };
    let import = pipeline("from-partner", &ours);
    let mut export = pipeline("to-partner", &theirs);
    export.direction = Direction::Export;

    let connector =
        Connector::builder(connector_sqlite::open_in_memory().await?).release_policy(Consent).build().await?;
    connector.apply_all(&[import, export], Default::default()).await?;

    connector.push("from-partner", &json!({ "id": "P-1", "size": 5 })).await?;
    connector.deliver_due("from-partner").await?;

    let households = json!([
        { "id": "H-1", "size": 4, "phone": "555-0101", "consent": true },
        { "id": "H-2", "size": 2, "phone": "555-0102", "consent": false },
    ]);
    connector.push("to-partner", &households).await?;
    connector.deliver_due("to-partner").await?;
    let by_policy = read_to_string(&theirs)?;

    let anonymous = Decision::new("case-19", "privacy officer").redact("$['id','phone','consent']");
    connector.release("to-partner", &RecordFilter::all().external_id("H-2"), &anonymous).await?;
    connector.deliver_due("to-partner").await?;
    Ok([read_to_string(ours)?, by_policy, read_to_string(theirs)?])
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [imported, by_policy, in_all] = run().await?;
    print!("Imported:\n{imported}Exported with consent:\n{by_policy}Exported after the officer's decision:\n{in_all}");
    Ok(())
}

#[tokio::test]
async fn the_import_goes_through_and_the_export_leaves_only_as_decided() {
    let [imported, by_policy, in_all] = run().await.unwrap();
    assert_eq!(imported, "{\"id\":\"P-1\",\"size\":5}\n");
    assert_eq!(by_policy, "{\"id\":\"H-1\",\"size\":4}\n");
    assert_eq!(in_all, by_policy + "{\"size\":2}\n");
}
