use connector_core::{Connector, Result, State, engine};

use crate::output::{Output, Table, counted, note, or_dash, say};

#[derive(clap::Args)]
pub(crate) struct Status {
    /// The pipeline; all of them when absent
    slug: Option<String>,
}

impl Status {
    pub(super) async fn run(self, connector: &Connector, out: Output) -> Result<()> {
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
        Ok(())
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
    table.column("position", |status| or_dash(status.position.as_ref())).print(out);
    if let Some(fault) = statuses.iter().find_map(|status| status.store_fault.as_ref()).filter(|_| !out.json) {
        say(&fault.reason);
    }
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
        held(status);
        status.drift.warnings().iter().for_each(|warning| say(format_args!("{}: {warning}", status.slug)));
        if let Some(fault) = &status.fault {
            say(format_args!("{} has a {} fault since {}: {}", status.slug, fault.category, fault.since, fault.reason));
        }
    }
}

fn held(engine::Status { slug, held_withdrawals, held_members, follows, .. }: &engine::Status) {
    if *held_withdrawals > 0 {
        let list = format!("connector records {slug} --state held --category configuration");
        let withdrawals = counted(*held_withdrawals, "held withdrawal");
        say(format_args!("{slug} has {withdrawals}, of which the receiver has not been told. To see why: {list}"));
    }
    if let Some(followed) = follows.as_ref().filter(|_| *held_members > 0) {
        let members = counted(*held_members, "record");
        say(format_args!("{slug} holds {members} until the parent in {followed} is delivered"));
    }
}
