//! How pipelines stand, and who is told.

use std::collections::BTreeMap;

use connector_core::Result;
use connector_core::engine::AccessRole::{Operator, Viewer};
use connector_core::engine::{Alerting, Finding, Status};

use super::call::{Call, Data};
use super::table::Table;

pub(super) fn add_to(api: &mut Table) {
    api.tag = "Health";
    api.add("GET /status", Viewer, "How each pipeline stands", list_statuses);
    api.add("GET /pipelines/{slug}/status", Viewer, "How it stands", show_status);
    api.add("POST /pipelines/{slug}/dismiss-refusals", Operator, "Say that its refusals are seen to", dismiss_refusals);
    api.add("GET /alerts", Viewer, "Where alerts go, and those that could not be sent", show_alerting);
    api.add("POST /alerts/test", Operator, "Send a trial alert to each notifier", test_alerts);
}

async fn list_statuses(call: Call) -> Result<Data<Vec<Status>>> {
    call.connector.statuses().await.map(Data)
}

async fn show_status(call: Call) -> Result<Data<Status>> {
    call.connector.status(call.slug()).await.map(Data)
}

async fn dismiss_refusals(call: Call) -> Result<()> {
    call.connector.dismiss_refusals(call.slug(), None).await
}

async fn show_alerting(call: Call) -> Result<Data<Alerting>> {
    call.connector.alerting().await.map(Data)
}

async fn test_alerts(call: Call) -> Result<Data<BTreeMap<String, Finding>>> {
    call.connector.test_alerts().await.map(Data)
}
