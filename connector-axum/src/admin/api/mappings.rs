//! Mapping profiles, and trying settings before they are saved.

use connector_core::engine::AccessRole::{Operator, Viewer};
use connector_core::engine::{Difference, Draft, MappingVersion, Previewed, Trial, Upload};
use connector_core::model::{Category, PluginSpec};
use connector_core::schemars::{self, JsonSchema};
use connector_core::{Json, PipelineSpec, Result};
use serde::{Deserialize, Serialize};

use super::call::{Call, Data, NoQuery};
use super::table::Table;
use crate::admin::filter::Filter;
use crate::admin::request::LARGEST_SAMPLE;

const TRIED: usize = 10_000;

pub(super) fn add_to(api: &mut Table) {
    api.tag = "Mappings";
    api.add("POST /preview", Operator, "What settings, saved or not, make of a sample", preview_sample);
    api.add("POST /pipelines/{slug}/trial", Operator, "Try a draft on the newest 10,000 records that match", try_draft);
    api.add("POST /pipelines/{slug}/revert-mapping", Operator, "Go back to a version of its mapping", revert_mapping);
    api.add("GET /mappings", Viewer, "The latest version of each profile", list_profiles);
    let summary = "The versions of a profile, or of a pipeline's own mapping";
    api.add("GET /mappings/{profile}", Viewer, summary, list_versions);
    api.add("POST /mappings/{profile}", Operator, "Register the next version of a profile", register_version);
    api.add("GET /mappings/{profile}/changes", Viewer, "What changed between two versions", compare_versions);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sample {
    pipeline: PipelineSpec,
    /// The text of a payload.
    body: String,
    /// Chooses the format, unless the pipeline sets one.
    file_name: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Outcome {
    /// Its item, line or row, from 1. Null if the body as a whole cannot be read.
    row: Option<u32>,
    external_id: Option<String>,
    /// What would be sent.
    mapped: Option<Json>,
    category: Option<Category>,
    /// Why nothing would.
    error: Option<String>,
}

async fn preview_sample(call: Call<NoQuery, Data<Sample>>) -> Result<Data<Vec<Outcome>>> {
    let Sample { pipeline, body, file_name } = call.body.0;
    let mut upload = Upload::new(body);
    upload.file_name = file_name;
    let previewed = call.connector.preview(&pipeline).await?.read_within(upload, LARGEST_SAMPLE).await?;
    let outcome = |Previewed { row, external_id, outcome, .. }| {
        let (category, error) = outcome.as_ref().err().cloned().unzip();
        Outcome { row, external_id, mapped: outcome.ok(), category, error }
    };
    Ok(Data(previewed.into_iter().map(outcome).collect()))
}

async fn try_draft(call: Call<Filter, Data<Draft>>) -> Result<Data<Trial>> {
    call.connector.try_draft(call.slug(), &call.body.0, &call.query.to_filter(), TRIED).await.map(Data)
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Version {
    /// Counts from 1.
    version: u32,
}

async fn revert_mapping(call: Call<NoQuery, Data<Version>>) -> Result<()> {
    call.connector.revert_mapping(call.slug(), call.body.0.version).await
}

async fn list_profiles(call: Call) -> Result<Data<Vec<MappingVersion>>> {
    call.connector.mapping_profiles().await.map(Data)
}

async fn list_versions(call: Call) -> Result<Data<Vec<MappingVersion>>> {
    call.connector.mapping_versions(call.path.get("profile")).await.map(Data)
}

async fn register_version(call: Call<NoQuery, Data<PluginSpec>>) -> Result<Data<Version>> {
    Ok(Data(Version { version: call.connector.register_mapping(call.path.get("profile"), call.body.0).await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Between {
    /// The earlier version.
    from: u32,
    /// The later one.
    to: u32,
}

async fn compare_versions(call: Call<Between>) -> Result<Data<Vec<Difference>>> {
    call.connector.compare_mappings(call.path.get("profile"), call.query.from, call.query.to).await.map(Data)
}
