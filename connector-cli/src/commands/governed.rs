//! Reports, release decisions and erasure.

use std::process::ExitCode;

use connector_core::engine::{Decision, EraseOptions, ReleasePreview, ReportFormat, ReportScope};
use connector_core::model::Timestamp;
use connector_core::{Connector, Error, ErrorKind, Result};
use serde_json::json;

use super::done_if;
use crate::filter::Filter;
use crate::output::{self, Output, counted, note, say};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One object, with lines and totals
    Json,
    /// The lines, for a spreadsheet
    Csv,
}

#[derive(clap::Args)]
pub(crate) struct Report {
    /// The pipeline
    slug: String,
    /// How it is written
    #[arg(long, default_value = "json")]
    format: Format,
    /// Only what this fetch run collected
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Received at or after this time, such as 2026-03-01 or 2026-03-01T08:00:00Z
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Received before this time
    #[arg(long, value_name = "TIME")]
    until: Option<Timestamp>,
}

impl Report {
    pub(super) async fn run(self, connector: &Connector) -> Result<()> {
        let mut scope = ReportScope::default();
        (scope.run, scope.since, scope.until) = (self.run, self.since, self.until);
        let format = match self.format {
            Format::Json => ReportFormat::Json,
            Format::Csv => ReportFormat::Csv,
        };
        let mut report = connector.report(&self.slug, &scope, format).await?;
        while let Some(piece) = report.next_piece().await? {
            output::write(piece);
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Release {
    /// The pipeline
    slug: String,
    /// The id of the decision. Under one id, the author and the redactions never change
    #[arg(long, value_name = "ID")]
    decision: String,
    /// Who made it
    #[arg(long, value_name = "NAME")]
    author: String,
    /// A field to remove before mapping, such as '$.phone'; may be repeated
    #[arg(long, value_name = "PATH")]
    redact: Vec<String>,
    /// Release every held record, in place of those that a filter picks
    #[arg(long)]
    all: bool,
    /// Show what would leave, and how many records each path touches, but release nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Release {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        if self.all != self.filter.is_empty() {
            let message = "say which records to release: either --all, or a filter such as --id ID";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let decision = self.redact.into_iter().fold(Decision::new(self.decision, self.author), Decision::redact);
        if self.dry_run {
            let preview = connector.preview_release(&self.slug, &self.filter.build()?, &decision).await?;
            out.result_with(&preview, |preview| describe(&self.slug, preview));
            return preview.require_matches();
        }
        let count = connector.release(&self.slug, &self.filter.build()?, &decision).await?;
        let words = format!("{}: {} released", self.slug, counted(count, "record"));
        out.result(&json!({ "released": count }), words);
        Ok(())
    }
}

fn describe(slug: &str, preview: &ReleasePreview) {
    say(format_args!("{slug}: {} would be released", counted(preview.records, "record")));
    for redaction in &preview.redactions {
        say(format_args!("  {} is removed from {}", redaction.path, counted(redaction.records, "record")));
    }
    if preview.records > 0 {
        say(format_args!("Fields that are left: {}", Vec::from_iter(preview.fields.iter().cloned()).join(", ")));
        say("The first would be sent as:");
        preview.sample.iter().for_each(|record| say(format_args!("  {}", record.as_str())));
    }
}

#[derive(clap::Args)]
pub(crate) struct Erase {
    /// The pipeline
    slug: String,
    /// The source's id of the person
    external_id: String,
    /// Also reach the tenant's other pipelines, and the records of other ids that name this one
    #[arg(long)]
    everywhere: bool,
    /// For an id that could as well be an age or an amount, a field in which it is the id; may be repeated
    #[arg(long, value_name = "NAME")]
    field: Vec<String>,
    /// Say what is found in each pipeline, but change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Erase {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        let options = EraseOptions::default().everywhere(self.everywhere).dry_run(self.dry_run);
        let options = self.field.into_iter().fold(options, EraseOptions::field);
        let erased = connector.erase_with(&self.slug, &self.external_id, &options).await?;
        out.result_with(&erased, |erased| erased.pipelines.iter().for_each(say));
        if self.dry_run {
            note("This was a dry run: nothing was changed.");
        }
        Ok(done_if(erased.pipelines.iter().all(|held| !held.erased || held.folder_error.is_none())))
    }
}
