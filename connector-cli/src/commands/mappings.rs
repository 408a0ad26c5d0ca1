use std::path::PathBuf;
use std::process::ExitCode;

use connector_core::engine::{Draft, MappingVersion, Trial};
use connector_core::{Connector, Error, ErrorKind, Result};
use serde_json::json;

use super::apply::describe_change;
use super::{done_if, files};
use crate::filter::Filter;
use crate::output::{self, Output, Table, counted, note, say};

#[derive(clap::Args)]
pub(crate) struct Mappings {
    #[command(subcommand)]
    act: Act,
    /// Whose profiles. By default `default`, or the tenant of the pipeline that a profile is named after
    #[arg(long, global = true)]
    tenant: Option<String>,
}

#[derive(clap::Subcommand)]
enum Act {
    /// List the latest version of each profile, or every version of one
    List {
        /// A profile, or the slug of a pipeline with a mapping of its own
        profile: Option<String>,
    },
    /// Print one version, as `register` takes it
    Show {
        profile: String,
        /// The latest when absent
        version: Option<u32>,
    },
    /// Print the keys that differ between two versions
    Diff { profile: String, from: u32, to: u32 },
    /// Add a version to a profile, unless the latest is the same
    Register {
        profile: String,
        /// YAML or JSON with a `kind` and its keys, or - for standard input
        file: PathBuf,
    },
    /// Put a pipeline on another version of its mapping
    Revert { slug: String, version: u32 },
    /// Try a manifest's mappings and schemas on stored records. Fails if a record that passes today would not
    Try {
        /// A manifest in YAML or JSON
        manifest: PathBuf,
        /// Which of the manifest's pipelines, if it has several
        #[arg(long, value_name = "SLUG")]
        pipeline: Option<String>,
        /// How many of the newest records to try
        #[arg(long, value_name = "N", default_value_t = 1000)]
        limit: usize,
        #[command(flatten)]
        filter: Filter,
    },
}

impl Mappings {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        let connector = &self.tenant.map_or_else(|| connector.clone(), |tenant| connector.for_tenant(&tenant));
        match self.act {
            Act::List { profile: None } => list(&connector.mapping_profiles().await?, out),
            Act::List { profile: Some(profile) } => list(&versions(connector, &profile).await?, out),
            Act::Show { profile, version } => {
                let found = match version {
                    Some(version) => connector.mapping_version(&profile, version).await?,
                    None => versions(connector, &profile).await?.pop().expect("there is at least one"),
                };
                out.result_with(&found, |found| output::write(format!("{:#}\n", json!(found.definition))));
            }
            Act::Diff { profile, from, to } => {
                for change in connector.compare_mappings(&profile, from, to).await? {
                    out.result(&change, describe_change(&change));
                }
            }
            Act::Register { profile, file } => {
                let definition = files::mapping(&file)?;
                let version = connector.register_mapping(&profile, definition).await?;
                let words = format!("mapping: {{ profile: {profile}, version: {version} }}");
                out.result(&json!({ "profile": profile, "version": version }), words);
            }
            Act::Revert { slug, version } => {
                let (_, changes) = connector.preview_revert(&slug, version).await?;
                connector.revert_mapping(&slug, version).await?;
                if changes.iter().any(|change| change.key.starts_with("schema")) {
                    note("The schema went back too, to the one under which that version last ran.");
                }
                let words = format!("{slug}: on mapping version {version}");
                out.result(&json!({ "slug": slug, "mapping_version": version }), words);
                note("Change the manifest too, or the next apply undoes this.");
            }
            Act::Try { manifest, pipeline, limit, filter } => {
                let filter = filter.build()?;
                let manifest = files::manifest(&manifest)?;
                let spec = files::one_pipeline(&manifest, pipeline.as_deref())?;
                let trial = connector.try_draft(&spec.slug, &Draft::from(spec), &filter, limit).await;
                let trial = trial.map_err(|error| manifest.locate(error))?;
                out.result_with(&trial, describe);
                return Ok(done_if(trial.broken == 0));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Never empty.
async fn versions(connector: &Connector, profile: &str) -> Result<Vec<MappingVersion>> {
    Some(connector.mapping_versions(profile).await?).filter(|versions| !versions.is_empty()).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("there is no profile `{profile}`; see: connector mappings list"))
    })
}

fn list(versions: &[MappingVersion], out: Output) {
    Table::of(versions)
        .column("profile", |it| &it.profile)
        .column("version", |it| it.version)
        .column("kind", |it| &it.definition.kind)
        .column("tenant", |it| &it.tenant)
        .column("author", |it| &it.author)
        .column("created_at", |it| it.created_at)
        .print(out);
}

fn describe(trial: &Trial) {
    let Trial { passed, failed, skipped, fixed, broken, changed, .. } = *trial;
    say(format_args!("{passed} would pass and {failed} would fail; {skipped} could not be tried."));
    if trial.filtered > 0 {
        say(format_args!("Its filters would leave out or withdraw {}.", counted(trial.filtered, "record")));
    }
    say(format_args!("Beside today: {fixed} fixed, {broken} broken, {changed} changed."));
    trial.drift.warnings().iter().for_each(|warning| say(format_args!("  ? {warning}")));
    for failure in &trial.failures {
        let records = counted(failure.records, "record");
        say(format_args!("  ! {} [{}] ({records}, such as {})", failure.reason, failure.category, failure.example));
    }
    for field in &trial.fields {
        let records = counted(field.records, "record");
        say(format_args!("  {} ({records}, such as {})", describe_change(&field.difference), field.example));
    }
}
