use std::process::ExitCode;
use std::time::{Duration, Instant};

use connector_core::engine::{FetchRun, RunOutcome};
use connector_core::transport::Window;
use connector_core::{Connector, ErrorKind, Result};
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;

use super::done_if;
use crate::output::{Output, Table, counted, note, or_dash, say};

/// Long enough for a short run to end, or for the lease of a process that crashed to run out.
const WAIT_FOR_OTHER_RUN: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub(crate) struct Fetch {
    /// The pipeline
    slug: String,
    /// Backfill from this time or number, and leave the position alone
    #[arg(long, value_name = "X")]
    from: Option<String>,
    /// Backfill up to, but not including, this time or number
    #[arg(long, value_name = "Y")]
    to: Option<String>,
}

impl Fetch {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        let slug = &self.slug;
        let run = self.fetch_in_turn(connector).await?;
        let position = run.position_after.as_ref().map(|position| format!("; position {position}"));
        out.result(&run, format_args!("{slug}: {}{}", counts(&run), position.unwrap_or_default()));
        if run.rejects > 0 {
            note(format_args!("To see the rejects: connector records {slug} --state dead"));
        }
        if run.outcome == RunOutcome::Partial {
            note("It stopped at `max_pages`. The next run goes on from there.");
        }
        list_withdrawn(&run, out);
        if let missing @ 1.. = connector.status(slug).await?.missing {
            note(format_args!("A complete read lacked {missing} ids, which is too many to withdraw unasked."));
            note(format_args!("If they are really gone: connector withdraw {slug} --missing {missing}"));
        }
        if let Some(error) = &run.error {
            let category = run.category.map(|category| format!(" [{category}]")).unwrap_or_default();
            note(format_args!("error: {error}{category}"));
        }
        Ok(done_if(run.error.is_none()))
    }

    async fn fetch_in_turn(&self, connector: &Connector) -> Result<FetchRun> {
        let backfill =
            (self.from.is_some() || self.to.is_some()).then(|| Window::new(self.from.clone(), self.to.clone()));
        let spinner =
            ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear).with_message("asking the source");
        spinner.enable_steady_tick(Duration::from_millis(120));
        let give_up_at = Instant::now() + WAIT_FOR_OTHER_RUN;
        loop {
            match connector.fetch_with(&self.slug, backfill.clone(), |run| spinner.set_message(counts(run))).await {
                Err(error) if error.kind() == ErrorKind::Conflict && Instant::now() < give_up_at => {
                    spinner.set_message("waiting for the run in progress");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
                run => return run,
            }
        }
    }
}

fn counts(run: &FetchRun) -> String {
    let counts = [(run.records, "new record"), (run.duplicates, "duplicate"), (run.rejects, "reject")];
    let childless = (run.childless > 0).then(|| format!("{} without members", counted(run.childless, "parent")));
    let withdrawn = (run.withdrawn_count > 0).then(|| format!("{} withdrawn", counted(run.withdrawn_count, "id")));
    let counts = counts.into_iter().map(|(count, noun)| counted(count, noun));
    let counts = Vec::from_iter(counts.chain(childless).chain(withdrawn));
    format!("{}, in {}", counts.join(", "), counted(run.pages, "page"))
}

/// JSON has them already.
fn list_withdrawn(run: &FetchRun, out: Output) {
    for taken in run.withdrawn.iter().filter(|_| !out.json) {
        let external_id = or_dash(taken.external_id.as_ref());
        say(format_args!("withdrawn in run {}: {external_id} ({}): {}", run.id, taken.record, taken.reason));
    }
}

#[derive(clap::Args)]
pub(crate) struct Reset {
    /// The pipeline
    slug: String,
    /// Deliver unchanged records again, even if the mapping and the target are as they were
    #[arg(long)]
    resend: bool,
    /// Start from this time, number or token, and not from the beginning
    #[arg(long, value_name = "X", conflicts_with = "resend")]
    to: Option<String>,
}

impl Reset {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        let Self { slug, resend, to } = self;
        let position = match to {
            Some(to) => Some(connector.set_position(&slug, &to).await?),
            None => connector.reset(&slug, resend).await.map(|()| None)?,
        };
        let words = format!("{slug}: the next run starts from {}", position.as_deref().unwrap_or("the beginning"));
        out.result(&json!({ "slug": slug, "position": position, "resend": resend }), words);
        Ok(())
    }
}

#[derive(clap::Args)]
pub(crate) struct Runs {
    /// The pipeline
    slug: String,
    /// How many to list, at most 1000
    #[arg(long, default_value_t = 20, value_name = "N")]
    limit: usize,
}

impl Runs {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
        let runs = connector.runs(Some(&self.slug), None, self.limit).await?;
        Table::of(&runs)
            .column("id", |run| &run.what.id)
            .column("started", |run| run.what.started_at)
            .column("kind", |run| run.what.kind)
            .column("outcome", |run| run.what.outcome)
            .column("pages", |run| run.what.pages)
            .column("new", |run| run.what.records)
            .column("duplicates", |run| run.what.duplicates)
            .column("rejects", |run| run.what.rejects)
            .column("position", |run| or_dash(run.what.position_after.as_ref()))
            .column("error", |run| or_dash(run.what.error.as_ref()))
            .print(out);
        runs.iter().for_each(|run| list_withdrawn(&run.what, out));
        Ok(())
    }
}

pub(super) async fn check(connector: &Connector, slug: &str, out: Output) -> Result<ExitCode> {
    let checked = connector.check(slug).await?;
    out.result_with(&checked, |checked| {
        for (end, finding) in [("source", &checked.source), ("registry", &checked.registry)] {
            say(format_args!("{end}: {}: {}", if finding.ok { "ok" } else { "FAILED" }, finding.detail));
        }
    });
    Ok(done_if(checked.source.ok && checked.registry.ok))
}
