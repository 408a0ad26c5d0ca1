//! Mappers and schemas, each tried as `preview` tries them.

mod cleaning;
mod columns;
mod drift;
mod jmespath;
mod paths;
mod properties;
mod schema;
mod tables;
mod template;
mod times;
mod types;

use connector_core::engine::Upload;
use connector_core::model::MappingSpec;
use connector_core::{PipelineSpec, Problem, Result};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::Rig;

thread_local! {
    /// A preview stores nothing, so the cases of a test can share one connector.
    static SHARED: (Rig, Runtime) = {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        (runtime.block_on(Rig::new()), runtime)
    };
}

fn people() -> PipelineSpec {
    PipelineSpec::push("people").deliver_with("scripted")
}

fn templated(template: Value) -> PipelineSpec {
    people().mapping(MappingSpec::template(template))
}

/// The outer error is about the settings, and the inner one about the record.
fn preview(spec: &PipelineSpec, record: &str) -> Result<Result<String, String>> {
    read(spec, Upload::new(record.to_owned()).content_type("application/json"))
}

/// Likewise, for a body that holds one record.
fn read(spec: &PipelineSpec, upload: Upload) -> Result<Result<String, String>> {
    let records =
        SHARED.with(|(rig, runtime)| runtime.block_on(async { rig.preview(spec).await?.read(upload).await }))?;
    let [record] = records.try_into().unwrap();
    Ok(record.outcome.map(String::from).map_err(|(_, reason)| reason))
}

#[track_caller]
fn shaped(spec: &PipelineSpec, record: &str) -> Result<String, String> {
    preview(spec, record).unwrap()
}

#[track_caller]
fn mapped(template: Value, record: &str) -> Result<String, String> {
    shaped(&templated(template), record)
}

/// What the template of one field, `out`, makes of the JSON at `$.v`.
#[track_caller]
fn field(template: Value, value: &str) -> Result<String, String> {
    let output = mapped(json!({ "out": template }), &format!(r#"{{"v":{value}}}"#))?;
    Ok(output.strip_prefix(r#"{"out":"#).and_then(|rest| rest.strip_suffix('}')).unwrap().to_owned())
}

#[track_caller]
fn problem(spec: &PipelineSpec) -> Problem {
    preview(spec, "{}").unwrap_err().problems()[0].clone()
}

/// The field that reads `$.v` with these options.
fn at_v(options: &Value) -> Value {
    let mut field = options.clone();
    field["$path"] = "$.v".into();
    field
}

/// Each set of options is refused under the key beside it, with a message that has those words.
#[track_caller]
fn refused(cases: &[(Value, &str, &str)]) {
    for (options, key, words) in cases {
        let problem = problem(&templated(json!({ "out": at_v(options) })));
        assert_eq!(problem.key, format!("mapping.template.out.{key}"), "{options}");
        assert!(problem.message.contains(words), "{problem}");
    }
}
