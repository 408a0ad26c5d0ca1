//! Setting pipelines up, and switching them.

use connector_core::engine::AccessRole::{Admin, Operator, Viewer};
use connector_core::engine::{Applied, ApplyOptions, PipelineInfo, Tuning};
use connector_core::manifest::{self, Manifest};
use connector_core::plugin::Kind;
use connector_core::schemars::{self, JsonSchema};
use connector_core::{Error, PipelineSpec, Result};
use serde::{Deserialize, Serialize};

use super::call::{Call, Created, Data, Raw};
use super::table::Table;
use crate::admin::reply::Download;

pub(super) fn add_to(api: &mut Table) {
    api.tag = "Pipelines";
    api.add("GET /pipelines", Viewer, "Every pipeline's settings", list_pipelines);
    api.add("POST /pipelines", Operator, "Create a pipeline", create_pipeline);
    api.add("GET /pipelines/{slug}", Viewer, "A pipeline's settings and revision", show_pipeline);
    api.add("PUT /pipelines/{slug}", Operator, "Edit a pipeline; a secret that is left out is kept", edit_pipeline);
    api.add("PATCH /pipelines/{slug}/tuning", Operator, "Change how fast it works", tune_pipeline);
    api.add("GET /pipelines/{slug}/manifest", Viewer, "Its settings as a YAML manifest", download_manifest);
    api.add("GET /pipelines/{slug}/public-key", Viewer, "The key that verifies its deliveries", show_public_key);
    api.add("POST /pipelines/{slug}/pause", Operator, "Stop fetching and delivery", pause_pipeline);
    api.add("POST /pipelines/{slug}/resume", Operator, "End a pause, and any back-off", resume_pipeline);
    api.add("POST /pipelines/{slug}/enable", Operator, "Accept and fetch again", enable_pipeline);
    api.add("POST /pipelines/{slug}/disable", Operator, "Stop accepting and fetching", disable_pipeline);
    api.add("POST /pipelines/{slug}/retire", Admin, "Drop its secrets, and keep its history", retire_pipeline);
    api.add("POST /manifest", Admin, "Apply a manifest, all or none, whatever the revisions", apply_manifest);
    api.add("GET /kinds", Viewer, "Every kind of plugin, with the schema of its settings", list_kinds);
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Saving {
    /// Check and compare, but save nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Editing {
    /// The revision that the edit was made from. If the pipeline has moved on, the answer is 409.
    revision: u64,
    /// Check and compare, but save nothing.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AtRevision {
    /// The revision that the change was made from. If the pipeline has moved on, the answer is 409.
    revision: u64,
}

async fn list_pipelines(call: Call) -> Result<Data<Vec<PipelineInfo>>> {
    call.connector.pipelines().await.map(Data)
}

async fn show_pipeline(call: Call) -> Result<Data<PipelineInfo>> {
    call.connector.pipeline(call.slug()).await.map(Data)
}

/// Saves a pipeline that is at this revision. 0 creates it.
async fn save<Q>(call: &Call<Q, Data<PipelineSpec>>, revision: u64, dry_run: bool) -> Result<Applied> {
    let options = ApplyOptions::default().revision(revision).dry_run(dry_run);
    Ok(call.connector.apply_all(std::slice::from_ref(&call.body.0), options).await?.remove(0))
}

async fn create_pipeline(call: Call<Saving, Data<PipelineSpec>>) -> Result<Created<Applied>> {
    save(&call, 0, call.query.dry_run).await.map(Created)
}

async fn edit_pipeline(call: Call<Editing, Data<PipelineSpec>>) -> Result<Data<Applied>> {
    if call.connector.pipeline(call.slug()).await?.spec.slug != call.body.0.slug {
        return Err(Error::setting("slug", "it must be the one in the address; a slug cannot change"));
    }
    save(&call, call.query.revision, call.query.dry_run).await.map(Data)
}

async fn tune_pipeline(call: Call<AtRevision, Data<Tuning>>) -> Result<Data<PipelineInfo>> {
    call.connector.tune(call.slug(), &call.body.0, Some(call.query.revision)).await?;
    call.connector.pipeline(call.slug()).await.map(Data)
}

async fn download_manifest(call: Call) -> Result<Download> {
    let spec = call.connector.pipeline(call.slug()).await?.spec;
    Ok(Download { name: format!("{}.yaml", spec.slug), body: manifest::to_yaml(&[spec])?.into() })
}

#[derive(Serialize, JsonSchema)]
struct VerifyingKey {
    /// Null if the pipeline signs nothing.
    pem: Option<String>,
}

async fn show_public_key(call: Call) -> Result<Data<VerifyingKey>> {
    Ok(Data(VerifyingKey { pem: call.connector.public_key(Some(call.slug())).await?.map(|key| key.to_pem()) }))
}

async fn pause_pipeline(call: Call) -> Result<()> {
    call.connector.pause(call.slug()).await
}

async fn resume_pipeline(call: Call) -> Result<()> {
    call.connector.resume(call.slug()).await
}

async fn enable_pipeline(call: Call) -> Result<()> {
    call.connector.enable(call.slug()).await
}

async fn disable_pipeline(call: Call) -> Result<()> {
    call.connector.disable(call.slug()).await
}

async fn retire_pipeline(call: Call) -> Result<()> {
    call.connector.retire(call.slug()).await
}

async fn apply_manifest(call: Call<Saving, Raw>) -> Result<Data<Vec<Applied>>> {
    let manifest = Manifest::from_bytes(&call.body.bytes)?;
    let options = ApplyOptions::default().dry_run(call.query.dry_run);
    call.connector.apply_all(manifest.pipelines(), options).await.map(Data).map_err(|error| manifest.locate(error))
}

async fn list_kinds(call: Call) -> Result<Data<Vec<Kind>>> {
    Ok(Data(call.connector.kinds()))
}
