use std::path::PathBuf;

use connector_core::engine::{Applied, ApplyOptions, ApplyOutcome, Difference};
use connector_core::lookup::StoredRows;
use connector_core::{Connector, Json, Result, manifest};

use super::files;
use crate::environment::{Environment, from_command_line};
use crate::output::{self, Output, say};

#[derive(clap::Args)]
pub(crate) struct Apply {
    /// A manifest in YAML or JSON, or - for standard input
    file: PathBuf,
    /// Check and print the difference, but save nothing
    #[arg(long)]
    dry_run: bool,
}

impl Apply {
    pub(super) async fn run(self, env: &Environment, out: Output) -> Result<()> {
        let manifest = files::manifest(&self.file)?;
        let options = ApplyOptions::default().dry_run(self.dry_run);
        let connector = match self.dry_run && !env.exists().await? {
            true => env.scratch().await?,
            false => from_command_line(env.creating().await?).await?,
        };
        let applied = connector.apply_all(manifest.pipelines(), options).await;
        for pipeline in applied.map_err(|error| manifest.locate(error))? {
            out.result_with(&pipeline, describe);
        }
        if self.dry_run {
            output::note("This was a dry run: nothing was saved.");
        }
        Ok(())
    }
}

fn describe(applied: &Applied) {
    let outcome = match applied.outcome {
        ApplyOutcome::Created => "created",
        ApplyOutcome::Unchanged => "unchanged",
        _ => "updated",
    };
    say(format_args!("{}: {outcome}", applied.slug));
    applied.changes.iter().for_each(|change| say(format_args!("  {}", describe_change(change))));
    if !applied.kept_tuning.is_empty() {
        let keys = applied.kept_tuning.join(", ");
        say(format_args!("  Kept as an operator tuned it, until the manifest changes it: {keys}."));
    }
    if applied.trusts_addresses {
        say("  The addresses that its tenant chose are now trusted, also loopback and private ones.");
    }
    if applied.restarts_position {
        let effect = "the next run reads the source's history again";
        say(format_args!("  This may select other records, so the position restarts: {effect}."));
    }
}

pub(super) fn describe_change(Difference { key, before, after, .. }: &Difference) -> String {
    match (before.as_ref().map(Json::as_str), after.as_ref().map(Json::as_str)) {
        (Some(before), Some(after)) => format!("~ {key}: {before} -> {after}"),
        (Some(before), None) => format!("- {key}: {before}"),
        (None, after) => format!("+ {key}: {}", after.unwrap_or_default()),
    }
}

pub(super) async fn show(connector: &Connector, slug: &str, out: Output) -> Result<()> {
    let pipeline = connector.pipeline(slug).await?;
    if out.json {
        output::json(&serde_json::json!({ "pipelines": [pipeline.spec] }));
        return Ok(());
    }
    say(format_args!("# Revision {}, mapping version {}.", pipeline.revision, pipeline.mapping_version));
    for key in &pipeline.secrets {
        say(format_args!("# {key} is set. It is never shown, and applying this keeps it."));
    }
    for (file, _) in StoredRows::take(&mut pipeline.spec.clone()).tables() {
        say(format_args!("# {file:?} is stored as `rows`. Remove those to have it read again."));
    }
    output::write(manifest::to_yaml(&[pipeline.spec])?);
    Ok(())
}
