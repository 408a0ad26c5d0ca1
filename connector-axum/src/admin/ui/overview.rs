//! The first page: did anything fail, is a backlog building, has a source gone quiet?

use askama::Template;
use connector_core::State;
use connector_core::engine::{Alerting, Status};
use connector_core::model::Timestamp;

use super::chart::{Chart, DAY, MONTH};
use super::visit::{PageResult, Visit};
use super::{health, words};

#[derive(Template)]
#[template(path = "overview.html")]
struct Overview<'a> {
    visit: &'a Visit,
    pipelines: Vec<(Status, [Chart; 2])>,
    retired: Vec<Status>,
    day: Chart,
    alerting: Alerting,
}

impl Overview<'_> {
    fn statuses(&self) -> impl Iterator<Item = &Status> {
        self.pipelines.iter().map(|(status, _)| status)
    }

    fn backlog(&self) -> u64 {
        self.statuses().map(Status::backlog).sum()
    }

    fn count(&self, state: State) -> u64 {
        self.statuses().map(|status| status.count(state)).sum()
    }

    fn oldest(&self) -> Option<Timestamp> {
        self.statuses().filter_map(|status| status.oldest_pending).min()
    }

    fn quiet(&self) -> u64 {
        self.statuses().filter(|status| status.quiet).count() as u64
    }

    fn alert_error(&self) -> Option<&str> {
        self.alerting.unsent.iter().find_map(|unsent| unsent.error.as_deref())
    }

    fn summary(&self) -> String {
        let all = words::counted(self.pipelines.len() as u64, "pipeline");
        let health = match self.statuses().filter(|status| !status.healthy).count() {
            0 => format!("{all}, with nothing amiss."),
            1 => format!("{all}, of which 1 needs attention."),
            troubled => format!("{all}, of which {troubled} need attention."),
        };
        match self.statuses().filter(|status| status.paused).count() {
            0 => health,
            paused => format!("{health} Paused: {paused}."),
        }
    }
}

fn urgency(status: &Status) -> (bool, bool, bool) {
    (status.healthy, status.concerns.iter().all(|concern| concern.may_pass), !status.enabled)
}

pub(super) async fn show(visit: Visit) -> PageResult {
    let connector = &visit.connector;
    let now = connector.now();
    let (statuses, activity, alerting) =
        tokio::try_join!(connector.statuses(), connector.activity(MONTH.start(now)), connector.alerting())?;
    let at_rest = |status: &Status| status.retired && status.healthy;
    let (retired, mut statuses): (Vec<_>, Vec<_>) = statuses.into_iter().partition(at_rest);
    statuses.sort_by_key(urgency);
    let charted = |status: Status| {
        let charts = Chart::both(now, activity.get(&status.slug));
        (status, charts)
    };
    let pipelines = statuses.into_iter().map(charted).collect();
    let day = Chart::new(DAY, now, activity.values().flatten());
    visit.show(&Overview { visit: &visit, pipelines, retired, day, alerting })
}
