//! Listing records, and the acts on those that a filter picks.

use std::path::PathBuf;

use connector_core::engine::{Paging, ReplayOptions};
use connector_core::model::{AsOf, Record, RecordId};
use connector_core::{Connector, Error, ErrorKind, Result};
use serde_json::json;

use super::files;
use crate::filter::Filter;
use crate::output::{Output, Table, counted, note, or_dash};

const PAGE: usize = 1000;

#[derive(clap::Args)]
pub(crate) struct List {
    /// The pipeline
    slug: String,
    #[command(flatten)]
    filter: Filter,
}

impl List {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        let filter = self.filter.build()?;
        let mut paging = Paging::oldest(PAGE);
        loop {
            let page = connector.records(&self.slug, &filter, paging).await?;
            let Some(last) = page.last() else { break };
            paging.after = Some(last.id);
            print(&page, out);
        }
        if paging.after.is_none() {
            note("No record matches.");
        }
        Ok(())
    }
}

pub(super) fn print(records: &[Record], out: Output) {
    let place = |record: &Record| match record.reject {
        Some(_) => format!("(row {})", record.row),
        None => or_dash(record.external_id.as_ref()),
    };
    Table::of(records)
        .column("id", |record| record.id)
        .column("external_id", place)
        .column("state", |record| {
            format!("{}{}", record.state, if record.is_withdrawal() { " (withdrawal)" } else { "" })
        })
        .column("attempts", |record| record.attempts)
        .column("category", |record| or_dash(record.category))
        .column("mapping_version", |record| or_dash(record.mapping.as_ref().map(|stamp| stamp.version)))
        .column("correlation_id", |record| or_dash(record.correlation_id.as_ref()))
        .column("error", |record| or_dash(record.error.as_ref()))
        .print(out);
}

#[derive(clap::Args)]
pub(crate) struct Replay {
    /// The pipeline
    slug: String,
    /// Also send a record whose id has a later version, and with --id, one in any state
    #[arg(long)]
    force: bool,
    /// Count, but change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Replay {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        let filter = self.filter.build()?;
        let options = ReplayOptions::default().force(self.force).dry_run(self.dry_run);
        let done = connector.replay(&self.slug, &filter, options).await?;
        let verb = if self.dry_run { "would be replayed" } else { "replayed" };
        out.result(&done, format_args!("{}: {} {verb}", self.slug, counted(done.replayed, "record")));
        let left = [
            (done.outdated, "their id has a later version; --force sends them, unless that is a withdrawal"),
            (done.copied, "they have been sent again as new records; replay those"),
            (done.unreadable, "they still cannot be read; correct them or the settings"),
            (done.wiped, "their content was wiped"),
        ];
        for (count, why) in left.into_iter().filter(|(count, _)| *count > 0) {
            note(format_args!("{count} left alone: {why}."));
        }
        if let Some(moment) = done.as_of.filter(|_| done.replayed > 0) {
            note(format_args!("To replay these and no others, add --as-of {moment}."));
        } else if done.replayed == 0 && left.iter().all(|(count, _)| *count == 0) && filter.states.is_empty() {
            note("Only failed and dead records were looked at. To send others again, add --state delivered.");
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Correct {
    /// Our id of the record
    id: RecordId,
    /// The content to send in place of the original, or - for standard input
    file: PathBuf,
    /// The moment of the trace that you looked at. It is needed to override a discard or another correction
    #[arg(long, value_name = "MOMENT")]
    as_of: Option<AsOf>,
}

impl Correct {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        let content = files::read(&self.file)?;
        match self.as_of {
            Some(seen) => connector.correct_as_of(self.id, content, seen).await?,
            None => connector.correct(self.id, content).await?,
        }
        out.result(&json!({ "corrected": self.id }), format_args!("{}: corrected and replayed", self.id));
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Discard {
    /// The pipeline
    slug: String,
    /// Why they are given up. It is kept with each record
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    filter: Filter,
}

impl Discard {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        if self.filter.is_empty() {
            let hint = "say which records to discard, as with --state dead or --id ID";
            return Err(Error::new(ErrorKind::Invalid, hint));
        }
        let count = connector.discard(&self.slug, &self.filter.build()?, &self.reason).await?;
        let words = format!("{}: {} discarded", self.slug, counted(count, "record"));
        out.result(&json!({ "discarded": count }), words);
        Ok(())
    }
}
