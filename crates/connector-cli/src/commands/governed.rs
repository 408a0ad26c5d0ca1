//! Reports, release decisions and erasure.

use std::process::ExitCode;

use connector_core::engine::{Decision, ReportFormat, ReportScope};
use connector_core::model::Timestamp;
use connector_core::{Connector, Error, ErrorKind, Result};
use serde_json::json;

use crate::filter::Filter;
use crate::output::{self, Output, counted, note};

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
    pub(super) async fn run(self, connector: &Connector) -> Result<ExitCode> {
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
        Ok(ExitCode::SUCCESS)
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
    #[command(flatten)]
    filter: Filter,
}

impl Release {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        if self.all != self.filter.is_empty() {
            let message = "say which records to release: either --all, or a filter such as --id ID";
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        let decision = self.redact.into_iter().fold(Decision::new(self.decision, self.author), Decision::redact);
        let count = connector.release(&self.slug, &self.filter.build()?, &decision).await?;
        let words = format!("{}: {} released", self.slug, counted(count, "record"));
        out.result(&json!({ "released": count }), words);
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Args)]
pub(crate) struct Erase {
    /// The pipeline
    slug: String,
    /// The source's id of the person
    external_id: String,
}

impl Erase {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        let erased = connector.erase(&self.slug, &self.external_id).await?;
        let (slug, records) = (&self.slug, counted(erased.records, "record"));
        out.result(&erased, format_args!("{slug}: {records} wiped, {} of them discarded", erased.discarded));
        if erased.records == 0 {
            note("No record has that id now: check its spelling. Whatever arrives for it will be dropped.");
        }
        Ok(ExitCode::SUCCESS)
    }
}
