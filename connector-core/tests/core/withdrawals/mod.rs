//! Taking an id back: by a flag, a filter, a parent or a host. Those of sources are under `fetch`.

mod filters;
mod followers;
mod governed;
mod ids;
mod members;

use connector_core::engine::{ReplayOptions, Replayed};
use connector_core::model::{MappingSpec, RecordFilter};
use connector_core::{PipelineSpec, State};
use serde_json::{Value, json};

use crate::support::{PEOPLE, Rig, people};

const MEMBERS: &str = "members";

fn telling(spec: PipelineSpec) -> PipelineSpec {
    spec.withdrawal(MappingSpec::template(json!({ "gone": "$.id" })))
}

fn flagged() -> PipelineSpec {
    people().withdrawn_when("@.deleted == true")
}

fn follower() -> PipelineSpec {
    PipelineSpec::follow(MEMBERS, PEOPLE).each("$.members", "household").id_path("$.id").deliver_with("scripted")
}

fn deletion(id: &str) -> Value {
    json!({ "id": id, "deleted": true })
}

fn household(id: &str, members: &str) -> Value {
    json!({ "id": id, "members": Value::from_iter(members.split_whitespace().map(|id| json!({ "id": id }))) })
}

/// Pushes, and returns the [`news`].
async fn send(rig: &Rig, records: Value) -> String {
    rig.push(PEOPLE, &records).await.unwrap();
    news(rig).await
}

/// Delivers, and lists what the receiver took: a withdrawal as a minus and its id, and another as its id and `n`.
async fn news(rig: &Rig) -> String {
    let before = rig.receiver.taken().len();
    rig.drain().await.unwrap();
    let word = |record: &connector_core::Json| {
        let record: Value = record.parse().unwrap();
        let n = record.get("n").map(Value::to_string).unwrap_or_default();
        record["gone"].as_str().map_or_else(|| format!("{}{n}", record["id"].as_str().unwrap()), |id| format!("-{id}"))
    };
    Vec::from_iter(rig.receiver.taken()[before..].iter().map(word)).join(" ")
}

async fn replay(rig: &Rig, slug: &str, state: State) -> Replayed {
    rig.replay(slug, &RecordFilter::all().state(state), ReplayOptions::default()).await.unwrap()
}

/// The reason of the last record in this state.
async fn reason(rig: &Rig, slug: &str, state: State) -> String {
    rig.all(slug).await.into_iter().rfind(|record| record.state == state).and_then(|record| record.error).unwrap()
}
