//! Where alerts go, those that could not be sent, and a trial.

use std::collections::BTreeMap;

use askama::Template;
use connector_core::engine::{Alerting, Finding};

use super::visit::{PageResult, Visit};
use super::words;

#[derive(Template)]
#[template(path = "alerts.html")]
struct Alerts<'a> {
    visit: &'a Visit,
    alerting: Alerting,
    tried: BTreeMap<String, Finding>,
}

pub(super) async fn show(visit: Visit) -> PageResult {
    visit.show(&Alerts { visit: &visit, alerting: visit.connector.alerting().await?, tried: BTreeMap::new() })
}

pub(super) async fn test(visit: Visit) -> PageResult {
    let tried = visit.connector.test_alerts().await?;
    visit.show(&Alerts { visit: &visit, alerting: visit.connector.alerting().await?, tried })
}
