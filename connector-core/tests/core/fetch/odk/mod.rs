//! ODK Central: its captured replies, and a fake with each of its ways to lose rows.

mod captured;
mod central;
mod losses;
mod options;
mod withdrawals;

use serde_json::{Value, json};

use super::rig::{Peer, with};

pub(super) fn pipeline(server: &Peer, more: Value) -> Value {
    let transport = json!({ "kind": "odk_central", "url": server.url, "project": 1, "form": "household" });
    let login = json!({ "kind": "session", "username": "viewer@example.org", "password": "correct horse" });
    json!({ "transport": with(transport, more), "authentication": login })
}
