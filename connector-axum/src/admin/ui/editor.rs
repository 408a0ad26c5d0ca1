//! Creating and editing a pipeline, and trying it before it is saved.

use std::sync::Arc;

use askama::Template;
use axum::response::Response;
use connector_core::engine::{Applied, ApplyOptions, ApplyOutcome};
use connector_core::lookup::{self, StoredRows};
use connector_core::{Error, ErrorKind, PipelineSpec, Result, manifest};
use serde_json::{Value, json};

use super::conflict::Versions;
use super::form::{Filled, Form, Mistake};
use super::pipeline::Heading;
use super::trial::{self, Tried};
use super::visit::{PageResult, Visit};
use super::{health, kept, tenants, words};
use crate::admin::fields::Fields;

#[derive(Template)]
#[template(path = "pipeline/editor.html")]
struct EditorPage<'a> {
    visit: &'a Visit,
    editor: &'a Editor,
    saved: Option<&'a Heading>,
    form: Filled<'a>,
    tried: Option<Tried>,
}

#[derive(Template)]
#[template(path = "pipeline/manifest.html")]
struct ReadOnly<'a> {
    visit: &'a Visit,
    pipeline: &'a Heading,
    manifest: String,
}

/// The pipeline as it is saved now, if it is.
struct Editor {
    form: Arc<Form>,
    saved: Option<Heading>,
    settings: Value,
    /// Thousands of them would bury the template, so they are kept out of the form.
    rows: StoredRows,
    untouched: Fields,
}

enum Outcome {
    Saved(Response),
    Tried(Tried),
}

impl Editor {
    async fn open(visit: &Visit, form: Arc<Form>) -> Result<Self> {
        let saved = if visit.here == "/new-pipeline" { None } else { Some(Heading::of(visit).await?) };
        let (settings, rows, secrets) = match &saved {
            Some(Heading { info, .. }) => {
                let mut spec = info.spec.clone();
                let rows = StoredRows::take(&mut spec);
                (json!(spec), rows, &info.secrets[..])
            }
            None => (json!({ "enabled": true }), StoredRows::default(), &[][..]),
        };
        let untouched = form.fill(&settings, secrets);
        Ok(Self { form, saved, settings, rows, untouched })
    }

    fn revision(&self) -> u64 {
        self.saved.as_ref().map_or(0, |saved| saved.info.revision)
    }

    fn is_retired(&self) -> bool {
        self.saved.as_ref().is_some_and(|saved| saved.info.retired)
    }

    /// What an author sees when they open the form.
    fn seen(&self) -> Fields {
        self.form.in_use(&self.untouched)
    }

    fn show(&self, mut visit: Visit, mistakes: Vec<Mistake>, tried: Option<Tried>) -> PageResult {
        let is_locked = self.is_retired() && !visit.is_posted && visit.fields.given("revive").is_none();
        if let Some(pipeline) = self.saved.as_ref().filter(|saved| saved.info.in_code || !visit.operates() || is_locked)
        {
            let manifest = manifest::to_yaml(std::slice::from_ref(&pipeline.info.spec))?;
            return visit.show(&ReadOnly { visit: &visit, pipeline, manifest });
        }
        if !mistakes.is_empty() {
            visit.refusal = Some(self.form.place(mistakes, &visit.fields));
        }
        let fields = if visit.is_posted { &visit.fields } else { &self.untouched };
        let form =
            Filled::new(&self.form, fields, self.saved.as_ref().map(|_| &self.untouched), visit.refusal.as_ref());
        visit.show(&EditorPage { visit: &visit, editor: self, saved: self.saved.as_ref(), form, tried })
    }

    async fn act(&self, visit: &Visit, mut spec: PipelineSpec) -> Result<Outcome> {
        self.rows.restore(&mut spec);
        let files =
            Vec::from_iter(visit.files.iter().map(|it| (it.file_name.as_deref().unwrap_or_default(), &it.body[..])));
        lookup::read_uploads(&mut spec, &files)?;
        match self.saved {
            Some(_) => visit.slug().clone_into(&mut spec.slug),
            // Nothing is sent before its author could try it.
            None => spec.paused = Some(true),
        }
        let tried = match visit.fields.get("do") {
            "sample" => trial::on_sample(visit, &spec, Some(visit.fields.get("sample"))).await,
            "source" => trial::on_sample(visit, &spec, None).await,
            "stored" => trial::on_stored(visit, &spec).await,
            _ => return self.save(visit, spec).await.map(Outcome::Saved),
        };
        tried.map(Outcome::Tried)
    }

    async fn save(&self, visit: &Visit, spec: PipelineSpec) -> PageResult {
        if self.saved.is_none() {
            tenants::require_meant(visit).await?;
        } else if self.is_retired() && visit.fields.given("revive").is_none() {
            return Err(Error::new(
                ErrorKind::Conflict,
                "the pipeline has been retired. Saving it now would revive it",
            ));
        }
        let applied = visit.connector.apply_all(&[spec], ApplyOptions::default().revision(self.revision())).await;
        let applied = applied.map_err(|error| match (error.kind(), &self.saved) {
            (ErrorKind::Conflict, None) => {
                Error::setting("slug", "another pipeline has this short name; choose another")
            }
            (ErrorKind::Conflict, _) => {
                Error::new(error.kind(), "somebody saved at the same moment; save again to see what")
            }
            _ => error,
        });
        let applied = applied?.remove(0);
        visit.finish(&format!("/pipelines/{}", applied.slug), self.in_words(&applied, &visit.fields))
    }

    fn in_words(&self, applied: &Applied, typed: &Fields) -> String {
        let changed = self.form.labels(applied.changes.iter().map(|change| change.key.as_str()), typed).join(", ");
        let mut message = match applied.outcome {
            ApplyOutcome::Created => {
                "The pipeline is created, and paused. Test its connection, try it, and then resume it.".to_owned()
            }
            _ if self.is_retired() => "The pipeline is revived.".to_owned(),
            ApplyOutcome::Unchanged => "Saved, with no changes.".to_owned(),
            _ => format!("Saved. Changed: {changed}."),
        };
        if applied.restarts_position {
            message += " The next run reads the source from its start.";
        }
        if applied.trusts_addresses {
            message += " The addresses that its tenant chose are now trusted.";
        }
        message
    }
}

pub(super) async fn show(visit: Visit, form: Arc<Form>) -> PageResult {
    Editor::open(&visit, form).await?.show(visit, Vec::new(), None)
}

pub(super) async fn submit(mut visit: Visit, form: Arc<Form>) -> PageResult {
    let editor = Editor::open(&visit, form).await?;
    if editor.saved.is_some() {
        let secrets = editor.form.new_secrets(&visit.fields);
        let yours = secrets.iter().fold(editor.form.in_use(&visit.fields), |all, name| all.with(name, "(changed)"));
        let theirs = editor.seen();
        let versions = Versions { typed: &visit.fields, yours: &yours, theirs: &theirs, revision: editor.revision() };
        let (merged, changed) = versions.merge(|name| editor.form.label_of(name));
        // A secret or a table may have changed, which no field shows.
        if versions.is_stale() || !changed.is_empty() {
            let mut replaced = Vec::from_iter(secrets.iter().map(|name| editor.form.label_of(name)));
            replaced.extend(visit.files.iter().filter_map(|file| file.file_name.clone()));
            visit.note_conflict(merged, changed, replaced).await?;
            return editor.show(visit, Vec::new(), None);
        }
        visit.fields = merged;
    }
    let outcome = match editor.form.read(&visit.fields, &editor.settings) {
        Ok(spec) => editor.act(&visit, spec).await.map_err(|error| Mistake::all_in(&error)),
        Err(mistakes) => Err(mistakes),
    };
    match outcome {
        Ok(Outcome::Saved(response)) => Ok(response),
        Ok(Outcome::Tried(tried)) => editor.show(visit, Vec::new(), Some(tried)),
        Err(mistakes) => editor.show(visit, mistakes, None),
    }
}
