//! The first page: did anything fail, is a backlog building, has a source gone quiet?

use askama::Template;
use connector_core::State;
use connector_core::engine::Status;
use connector_core::model::Timestamp;

use super::chart::Chart;
use super::visit::{PageResult, Visit};
use super::{health, words};

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    visit: &'a Visit,
    pipelines: Vec<(Status, Chart)>,
    retired: Vec<Status>,
    day: Chart,
}

impl Overview<'_> {
    fn statuses(&self) -> impl Iterator<Item = &Status> {
        self.pipelines.iter().map(|(status, _)| status)
    }

    fn backlog(&self) -> u64 {
        self.statuses().map(Status::backlog).sum()
    }

    fn dead(&self) -> u64 {
        self.statuses().map(|status| status.count(State::Dead)).sum()
    }

    fn oldest(&self) -> Option<Timestamp> {
        self.statuses().filter_map(|status| status.oldest_pending).min()
    }

    fn quiet(&self) -> u64 {
        self.statuses().filter(|status| status.quiet).count() as u64
    }

    fn summary(&self) -> String {
        let all = words::counted(self.pipelines.len() as u64, "pipeline");
        match self.statuses().filter(|status| urgency(status) < 2).count() {
            0 => format!("{all}, with nothing amiss."),
            1 => format!("{all}, of which 1 needs a look."),
            troubled => format!("{all}, of which {troubled} need a look."),
        }
    }
}

fn urgency(status: &Status) -> usize {
    ["bad", "warn", "good"].iter().position(|tone| *tone == health::health(status).0).unwrap_or(usize::MAX)
}

pub(super) async fn show(visit: Visit) -> PageResult {
    let connector = &visit.connector;
    let now = connector.now();
    let (statuses, activity) = tokio::try_join!(connector.statuses(), connector.activity(Chart::start(now)))?;
    let at_rest = |status: &Status| status.retired && status.fault.is_none();
    let (retired, mut statuses): (Vec<_>, Vec<_>) = statuses.into_iter().partition(at_rest);
    statuses.sort_by_key(urgency);
    let charted = |status: Status| {
        let chart = Chart::new(now, activity.get(&status.slug).into_iter().flatten());
        (status, chart)
    };
    let pipelines = statuses.into_iter().map(charted).collect();
    let day = Chart::new(now, activity.values().flatten());
    visit.show(&Overview { visit: &visit, pipelines, retired, day })
}
