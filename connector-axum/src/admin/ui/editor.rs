//! Creating and editing a pipeline, and trying its mapping before it is saved.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use connector_core::engine::{ApplyOptions, ApplyOutcome, Draft, Previewed, Trial, Upload};
use connector_core::lookup::StoredRows;
use connector_core::mapper::Drift;
use connector_core::model::RecordFilter;
use connector_core::{PipelineSpec, Result, manifest};
use serde_json::json;

use super::form::{Filled, Form, Mistake};
use super::lookups::Lookups;
use super::pipeline::Heading;
use super::visit::{PageResult, Visit};
use super::{health, words};
use crate::admin::request::LARGEST_SAMPLE;

const TRIED_RECORDS: usize = 1000;
const SHOWN_SAMPLES: usize = 20;

enum EditorResult {
    Saved(Response),
    Sample(Vec<Previewed>, Drift),
    Stored(Trial),
}

fn figures(trial: &Trial) -> [(&'static str, u64); 6] {
    [
        ("Would be sent", trial.passed),
        ("Held back", trial.failed),
        ("Filtered out", trial.filtered),
        ("Newly fixed", trial.fixed),
        ("Newly broken", trial.broken),
        ("Changed", trial.changed),
    ]
}

#[derive(Template)]
#[template(path = "pipeline/editor.html")]
struct Editor<'a> {
    visit: &'a Visit,
    saved: Option<&'a Heading>,
    form: Filled<'a>,
    lookups: Lookups,
    revision: u64,
    tried: Option<EditorResult>,
}

#[derive(Template)]
#[template(path = "pipeline/manifest.html")]
struct ReadOnly<'a> {
    visit: &'a Visit,
    pipeline: &'a Heading,
    manifest: String,
}

pub(super) async fn edit(visit: Visit, form: Arc<Form>, submitted: bool) -> PageResult {
    let saved = if visit.here == "/new-pipeline" { None } else { Some(Heading::of(&visit).await?) };
    if let Some(pipeline) = saved.as_ref().filter(|saved| saved.info.in_code || !visit.operates()) {
        let manifest = manifest::to_yaml(std::slice::from_ref(&pipeline.info.spec))?;
        return visit.show(&ReadOnly { visit: &visit, pipeline, manifest });
    }
    let (stored, rows, secrets, present) = match &saved {
        Some(Heading { info, .. }) => {
            // Thousands of rows would bury the template.
            let mut spec = info.spec.clone();
            let rows = StoredRows::take(&mut spec);
            (json!(spec), rows, &info.secrets[..], info.revision)
        }
        None => (json!({ "enabled": true }), StoredRows::default(), &[][..], 0),
    };
    let lookups = Lookups::new(&visit, rows);
    let untouched = form.fill(&stored, secrets);
    let mut fields = &untouched;
    let mut revision = present;
    let mut tried = None;
    let mut mistakes = Vec::new();
    if submitted {
        (fields, revision) = (&visit.fields, if saved.is_some() { visit.field("revision")?.unwrap_or(0) } else { 0 });
        let outcome = match form.read(fields, &stored) {
            Ok(mut spec) => {
                if saved.is_some() {
                    visit.slug().clone_into(&mut spec.slug);
                }
                act(&visit, spec, &lookups, revision).await.map_err(|error| Mistake::all_in(&error))
            }
            Err(mistakes) => Err(mistakes),
        };
        match outcome {
            Ok(EditorResult::Saved(response)) => return Ok(response),
            Ok(result) => tried = Some(result),
            Err(found) => mistakes = found,
        }
    }
    let is_valid = mistakes.is_empty();
    let form = Filled::new(&form, fields, saved.as_ref().map(|_| &untouched), mistakes);
    visit.show_form(&Editor { visit: &visit, saved: saved.as_ref(), form, lookups, revision, tried }, is_valid)
}

async fn act(visit: &Visit, mut spec: PipelineSpec, lookups: &Lookups, revision: u64) -> Result<EditorResult> {
    lookups.fill(&mut spec)?;
    match visit.fields.get("do") {
        "sample" => {
            let sample = visit.fields.get("sample");
            let name = if sample.trim_start().starts_with(['{', '[']) { "sample.json" } else { "sample.csv" };
            let mut preview = visit.connector.preview(&spec).await?;
            let records = preview.read_within(Upload::new(sample.to_owned()).file_name(name), LARGEST_SAMPLE).await?;
            let drift = preview.drift(&records);
            Ok(EditorResult::Sample(records, drift))
        }
        "stored" => {
            let draft = Draft::from(&spec);
            let trial = visit.connector.try_draft(&spec.slug, &draft, &RecordFilter::all(), TRIED_RECORDS).await;
            trial.map(EditorResult::Stored)
        }
        _ => {
            let options = ApplyOptions::default().revision(revision);
            let applied = visit.connector.apply_all(&[spec], options).await?.remove(0);
            let changed = Vec::from_iter(applied.changes.iter().map(|change| change.key.as_str())).join("`, `");
            let restart = if applied.restarts_position { " The next run reads the source from its start." } else { "" };
            let message = match applied.outcome {
                ApplyOutcome::Created => "The pipeline is created. Test its connection next.".to_owned(),
                ApplyOutcome::Unchanged => "Saved, with no changes.".to_owned(),
                _ => format!("Saved. Changed: `{changed}`.{restart}"),
            };
            let trust =
                if applied.trusts_addresses { " The addresses that its tenant chose are now trusted." } else { "" };
            visit.finish(&format!("/pipelines/{}", applied.slug), Ok(message + trust)).map(EditorResult::Saved)
        }
    }
}
