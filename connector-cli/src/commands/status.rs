use std::process::ExitCode;

use connector_core::engine::{self, Concern, Trouble};
use connector_core::{Connector, Result, State};

use super::done_if;
use crate::alerting::ADMIN_URL;
use crate::environment::text_in;
use crate::output::{Output, Table, counted, note, or_dash, say};

#[derive(clap::Args)]
pub(crate) struct Status {
    /// The pipeline; all of them when absent
    slug: Option<String>,
    /// Exit with 1 unless each is healthy
    #[arg(long)]
    check: bool,
}

impl Status {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        connector.probe_writes().await;
        let statuses = match &self.slug {
            Some(slug) => vec![connector.status(slug).await?],
            None => connector.statuses().await?,
        };
        if statuses.is_empty() {
            note("There are no pipelines yet. To add some: connector apply FILE");
        } else {
            print(&statuses, out);
        }
        Ok(done_if(!self.check || statuses.iter().all(|status| status.healthy)))
    }
}

fn print(statuses: &[engine::Status], out: Output) {
    let mut table = Table::of(statuses)
        .column("slug", |status| &status.slug)
        .column("received", |status| status.received)
        .column("duplicates", |status| status.duplicates);
    for &state in State::ALL {
        table = table.column(state.as_str(), |status| status.count(state));
    }
    let table = table.column("position", |status| or_dash(status.position.as_ref()));
    table.column("healthy", |status| if status.healthy { "yes" } else { "no" }).print(out);
    for status in statuses.iter().filter(|_| !out.json) {
        let slug = &status.slug;
        let conditions =
            [(status.retired, "retired"), (!status.enabled && !status.retired, "disabled"), (status.paused, "paused")];
        for (_, condition) in conditions.iter().filter(|(holds, _)| *holds) {
            say(format_args!("{slug} is {condition}"));
        }
        if status.childless > 0 {
            say(format_args!("{slug} has had {} without members", counted(status.childless, "parent")));
        }
        let mut drift = status.drift.clone();
        // Those are among the concerns.
        drift.unmatched.clear();
        drift.warnings().iter().for_each(|warning| say(format_args!("{slug}: {warning}")));
        status.concerns.iter().for_each(|concern| describe(status, concern));
    }
}

fn describe(status: &engine::Status, concern: &Concern) {
    let Concern { summary, side, since, records, advice, link, .. } = concern;
    let touched = Some(*records).filter(|count| *count > 0 && concern.cause != Trouble::RefusedRequests);
    let touched = touched.map(|count| format!(", {}", counted(count, "record"))).unwrap_or_default();
    say(format_args!("{}: {summary} (the {side} is at fault, since {since}{touched})", status.slug));
    concern.reason.iter().for_each(|reason| say(format_args!("  {reason}")));
    say(format_args!("  {advice}"));
    let admin_url = text_in(ADMIN_URL).unwrap_or_default();
    let command =
        command_for(status, concern.cause).map(|command| format!("connector {command}, or ")).unwrap_or_default();
    say(format_args!("  Next: {command}{}{link} in the Admin UI", admin_url.trim().trim_end_matches('/')));
}

fn command_for(engine::Status { slug, missing, paused, .. }: &engine::Status, cause: Trouble) -> Option<String> {
    Some(match cause {
        Trouble::DeadLetters => format!("records {slug} --state dead"),
        Trouble::FailedRecords => format!("records {slug} --state failed"),
        Trouble::HeldWithdrawals => format!("records {slug} --state held --category configuration"),
        Trouble::HeldMembers => format!("records {slug} --state held"),
        Trouble::MissingIds => format!("withdraw {slug} --missing {missing}"),
        Trouble::RefusedRequests => format!("dismiss {slug} once they are seen to"),
        Trouble::SourceFault | Trouble::ReceiverFault | Trouble::CannotRun => format!("check {slug}"),
        Trouble::StuckBacklog if *paused => format!("resume {slug}"),
        _ => return None,
    })
}
