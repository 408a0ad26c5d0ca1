use std::process::ExitCode;

use connector_core::{Connector, Result, State, engine};

use crate::output::{Output, counted, note, or_dash, say};

#[derive(clap::Args)]
pub(crate) struct Status {
    /// The pipeline; all of them when absent
    slug: Option<String>,
}

impl Status {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<ExitCode> {
        let statuses = match &self.slug {
            Some(slug) => vec![connector.status(slug).await?],
            None => connector.statuses().await?,
        };
        if statuses.is_empty() {
            note("There are no pipelines yet. To add some: connector apply FILE");
        } else {
            print(&statuses, out);
        }
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn print(statuses: &[engine::Status], out: Output) {
    let state = |column: usize| column.checked_sub(3).and_then(|nth| State::ALL.get(nth)).copied();
    let headings: [&str; 12] = std::array::from_fn(|column| match column {
        0 => "slug",
        1 => "received",
        2 => "duplicates",
        _ => state(column).map_or("position", State::as_str),
    });
    out.table(statuses, headings, |status| {
        std::array::from_fn(|column| match (column, state(column)) {
            (0, _) => status.slug.clone(),
            (1, _) => status.received.to_string(),
            (2, _) => status.duplicates.to_string(),
            (_, Some(state)) => status.count(state).to_string(),
            (_, None) => or_dash(status.position.as_ref()),
        })
    });
    for status in statuses.iter().filter(|_| !out.json) {
        let conditions = [
            (status.retired, "retired"),
            (!status.enabled && !status.retired, "disabled"),
            (status.paused, "paused"),
            (status.quiet, "quiet: nothing new has arrived for longer than its `quiet_after`"),
        ];
        for (_, condition) in conditions.iter().filter(|(holds, _)| *holds) {
            say(format_args!("{} is {condition}", status.slug));
        }
        if status.childless > 0 {
            say(format_args!("{} has had {} without members", status.slug, counted(status.childless, "parent")));
        }
        status.drift.warnings().iter().for_each(|warning| say(format_args!("{}: {warning}", status.slug)));
        if let Some(fault) = &status.fault {
            say(format_args!("{} has a {} fault since {}: {}", status.slug, fault.category, fault.since, fault.reason));
        }
    }
}
