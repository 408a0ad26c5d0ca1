//! Splitting payloads, reading tables, and manifests.

mod delimited;
mod forms;
mod import;
mod json;
mod manifest;
mod parts;
mod stored;
mod twins;
pub(crate) mod workbook;

use std::sync::LazyLock;

use connector_core::engine::Upload;
use connector_core::{Connector, PipelineSpec};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{PEOPLE, Rig};

/// A row, and its record or why it is a reject. Row 0 is the body as a whole.
type Item = (u32, Result<String, String>);

/// A push pipeline with these further keys.
fn spec(mut settings: Value) -> PipelineSpec {
    settings["slug"] = PEOPLE.into();
    settings["transport"] = json!({ "kind": "push" });
    settings["delivery"] = json!({ "kind": "scripted" });
    serde_json::from_value(settings).unwrap()
}

fn read(settings: Value, file_name: &str, body: impl AsRef<[u8]>) -> Vec<Item> {
    preview(settings, Upload::new(body.as_ref().to_vec()).file_name(file_name))
}

fn preview(settings: Value, upload: Upload) -> Vec<Item> {
    static SHARED: LazyLock<(Connector, Runtime)> = LazyLock::new(|| {
        let runtime = Runtime::new().unwrap();
        (runtime.block_on(Rig::new()).connector, runtime)
    });
    let (connector, runtime) = &*SHARED;
    let items = runtime.block_on(async { connector.preview(&spec(settings)).await?.read(upload).await }).unwrap();
    items.into_iter().map(|it| (it.row.unwrap_or(0), it.outcome.map(String::from).map_err(|(_, why)| why))).collect()
}

#[track_caller]
fn records(items: Vec<Item>) -> Vec<String> {
    items.into_iter().map(|(_, item)| item).collect::<Result<_, _>>().unwrap()
}

/// The reason of the only item, a reject.
#[track_caller]
fn refusal(items: Vec<Item>) -> String {
    let [(_, Err(reason))] = &items[..] else { panic!("not one reject: {items:?}") };
    reason.clone()
}

#[track_caller]
fn reject_at(items: &[Item], row: u32) -> &str {
    let Some((_, Err(reason))) = items.iter().find(|item| item.0 == row) else { panic!("row {row} of {items:?}") };
    reason
}

/// As Windows saves "Unicode" text.
fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// Runs a property on seeded cases.
fn check<S: Strategy>(cases: u32, inputs: S, property: impl Fn(S::Value)) {
    let config = Config {
        cases,
        max_shrink_iters: 40,
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        property(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
