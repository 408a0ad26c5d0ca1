//! Which settings decide what records a source gives.

use serde_json::{Value, json};

use super::secrets::drop_secrets;
use crate::model::PipelineSpec;
use crate::plugin::Plugins;

/// They change how the records are reached. Any other key, a plugin's own too, may change which they are.
const NEUTRAL: [(&str, &str); 7] = [
    ("", "ca_certificate"),
    ("", "overlap"),
    ("", "page_size"),
    ("", "passing_statuses"),
    ("", "proxy"),
    ("/cursor", "overlap"),
    ("/paging", "size"),
];
/// Another account may see other records.
const ACCOUNT: [&str; 3] = ["client_id", "scope", "username"];

/// Whether an edit can bring records that lie before the position, and were never read.
pub(super) fn selects_others(old: &PipelineSpec, new: &PipelineSpec, plugins: &Plugins) -> bool {
    selection(old, plugins) != selection(new, plugins)
}

fn selection(stored: &PipelineSpec, plugins: &Plugins) -> Value {
    // The address of a database is a secret.
    let address = stored.transport.plugin.settings.0.get("url");
    let mut spec = stored.clone();
    drop_secrets(&mut spec, plugins);
    let mut source = json!(spec.transport.plugin);
    for (parent, key) in NEUTRAL {
        source.pointer_mut(parent).and_then(Value::as_object_mut).map(|settings| settings.remove(key));
    }
    if stored.transport.plugin.kind == "folder" {
        // It has no position, and must go on watching the files that it took.
        source = source["path"].take();
    }
    let account = ACCOUNT.map(|key| spec.authentication.as_ref().and_then(|login| login.settings.0.get(key)));
    json!([address, source, account, spec.fetched_records_path(), spec.each.as_ref().map(|each| &each.path)])
}
