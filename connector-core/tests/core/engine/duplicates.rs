use connector_core::PipelineSpec;
use connector_core::engine::Upload;
use serde_json::json;

use crate::support::{PEOPLE, Rig, people};

/// Pushes each body in turn, and returns how many new records each held.
async fn new_in_each(rig: &Rig, bodies: &[&'static str]) -> Vec<u64> {
    let mut new = Vec::new();
    for body in bodies {
        new.push(rig.push_bytes(PEOPLE, Upload::new(*body)).await.unwrap().records);
    }
    rig.ledger(PEOPLE).await;
    new
}

#[tokio::test]
async fn content_compares_without_key_order_spacing_and_ignored_paths_but_with_numbers_as_written() {
    let mut spec = people();
    spec.ignore_paths = vec!["$.synced".into()];
    let bodies = [r#"{"id":"A","n":2.5,"synced":1}"#, r#"{ "synced":2, "n":2.5, "id":"A" }"#, r#"{"id":"A","n":2.50}"#];
    assert_eq!(new_in_each(&Rig::with(spec).await, &bodies).await, [1, 0, 1]);
}

#[tokio::test]
async fn an_edit_is_new_and_so_is_an_edit_that_is_undone() {
    let bodies = [r#"{"id":"A","n":1}"#, r#"{"id":"A","n":2}"#, r#"{"id":"A","n":1}"#, r#"{"id":"A","n":1}"#];
    assert_eq!(new_in_each(&Rig::with(people()).await, &bodies).await, [1, 1, 1, 0]);
}

#[tokio::test]
async fn a_payload_with_several_states_of_one_id_adds_nothing_when_it_comes_again() {
    let body = r#"[{"id":"A","n":1},{"id":"A","n":2}]"#;
    assert_eq!(new_in_each(&Rig::with(people()).await, &[body, body]).await, [2, 0]);
}

#[tokio::test]
async fn an_older_version_is_stored_as_superseded_and_a_known_one_is_a_duplicate() {
    let rig = Rig::with(people().version_path("$.v")).await;
    let bodies = [r#"{"id":"A","v":9}"#, r#"{"id":"A","v":10}"#, r#"{"id":"A","v":9}"#, r#"{"id":"A","v":8}"#];
    assert_eq!(new_in_each(&rig, &bodies).await, [1, 1, 0, 1]);
    assert_eq!(rig.states(PEOPLE).await, "waiting waiting superseded");
}

#[tokio::test]
async fn times_compare_as_instants_and_one_in_the_future_supersedes_nothing() {
    let rig = Rig::with(people().version_path("$.v")).await;
    let versions =
        [("A", "2026-05-02T09:30:00Z"), ("A", "2026-05-02T12:00:00+03:00"), ("B", "2099-01-01"), ("B", "2026-01-01")];
    for (id, version) in versions {
        rig.push(PEOPLE, &json!({ "id": id, "v": version })).await.unwrap();
    }
    assert_eq!(rig.states(PEOPLE).await, "waiting superseded waiting waiting");
}

#[tokio::test]
async fn with_no_id_two_equal_events_are_two_events_unless_they_share_an_idempotency_key() {
    let rig = Rig::with(PipelineSpec::push(PEOPLE).deliver_with("scripted")).await;
    assert_eq!(new_in_each(&rig, &["{}", "{}"]).await, [1, 1]);
    let keyed = |body| rig.push_bytes(PEOPLE, Upload::new(body).idempotency_key("K"));
    let first = keyed("{}").await.unwrap();
    assert_eq!(keyed("{}").await.unwrap(), first);
    assert_ne!(keyed("{ }").await.unwrap().payload_id, first.payload_id);
    assert_eq!(rig.ledger(PEOPLE).await.received, 4);
}

#[tokio::test]
async fn a_duplicate_under_a_newer_version_outdates_what_comes_late() {
    let mut spec = people().version_path("$.v");
    spec.ignore_paths = vec!["$.v".into()];
    let rig = Rig::with(spec).await;
    let bodies = [r#"{"id":"A","v":5,"n":1}"#, r#"{"id":"A","v":7,"n":1}"#, r#"{"id":"A","v":6,"n":2}"#];
    assert_eq!(new_in_each(&rig, &bodies).await, [1, 0, 1]);
    assert_eq!(rig.states(PEOPLE).await, "waiting superseded");
}
