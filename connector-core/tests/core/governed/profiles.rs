use connector_core::engine::ApplyOptions;
use connector_core::model::{Category, MappingSpec, PluginSpec, RecordFilter};
use connector_core::{ErrorKind, Failure};
use serde_json::{Value, json};

use super::{mapped, push_and_deliver};
use crate::support::{PEOPLE, Rig, people};

fn template(template: Value) -> PluginSpec {
    PluginSpec::new("template").with("template", template)
}

async fn versions_used(rig: &Rig) -> Vec<(Option<String>, u32)> {
    rig.all(PEOPLE).await.into_iter().filter_map(|it| it.mapping).map(|it| (it.profile, it.version)).collect()
}

#[tokio::test]
async fn rule_conn_001_every_mapping_is_a_registered_version_that_never_changes() {
    let rig = Rig::with(mapped(json!({ "a": "$.id" }))).await;
    push_and_deliver(&rig, json!({ "id": 1 })).await;
    let same = rig.apply(mapped(json!({ "a": "$.id" })).platform("mis")).await.unwrap();
    rig.apply_all(&[mapped(json!({ "c": "$.id" }))], ApplyOptions::default().dry_run(true)).await.unwrap();
    let changed = rig.acting_as("editor").apply(mapped(json!({ "b": "$.id" }))).await.unwrap();
    assert_eq!((same.mapping_version, changed.mapping_version), (1, 2));
    push_and_deliver(&rig, json!({ "id": 2 })).await;

    let versions = rig.mapping_versions(PEOPLE).await.unwrap();
    let listed: Vec<_> = versions.into_iter().map(|it| (it.version, it.definition, it.author)).collect();
    let first = (1, template(json!({ "a": "$.id" })), "program".to_owned());
    assert_eq!(listed, [first, (2, template(json!({ "b": "$.id" })), "editor".to_owned())]);
    let differences = json!([
        { "key": "template.a", "before": "$.id", "after": null },
        { "key": "template.b", "before": null, "after": "$.id" },
    ]);
    assert_eq!(json!(rig.compare_mappings(PEOPLE, 1, 2).await.unwrap()), differences);

    rig.revert_mapping(PEOPLE, 1).await.unwrap();
    push_and_deliver(&rig, json!({ "id": 3 })).await;
    assert_eq!(rig.taken(), [r#"{"a":1}"#, r#"{"b":2}"#, r#"{"a":3}"#]);
    assert_eq!(versions_used(&rig).await, [(None, 1), (None, 2), (None, 1)]);
    assert_eq!(rig.apply(mapped(json!({ "c": "$.id" }))).await.unwrap().mapping_version, 3);
}

#[tokio::test]
async fn a_pipeline_stays_on_its_version_of_a_profile_until_it_is_moved() {
    let rig = Rig::new().await;
    for (key, version) in [("a", 1), ("a", 1), ("b", 2)] {
        assert_eq!(rig.register_mapping("person", template(json!({ key: "$.id" }))).await.unwrap(), version);
    }
    rig.apply(people().mapping(MappingSpec::profile("person", 1))).await.unwrap();
    push_and_deliver(&rig, json!({ "id": 1 })).await;
    rig.revert_mapping(PEOPLE, 2).await.unwrap();
    push_and_deliver(&rig, json!({ "id": 2 })).await;
    assert_eq!(rig.taken(), [r#"{"a":1}"#, r#"{"b":2}"#]);
    assert_eq!(versions_used(&rig).await, [1, 2].map(|version| (Some("person".to_owned()), version)));

    assert_eq!(rig.revert_mapping(PEOPLE, 3).await.unwrap_err().kind(), ErrorKind::NotFound);
    let error = rig.apply(people().mapping(MappingSpec::profile("person", 3))).await.unwrap_err();
    assert_eq!(error.problems()[0].key, "mapping.profile");
}

#[tokio::test]
async fn a_wrong_mapping_is_not_registered() {
    let rig = Rig::new().await;
    for (name, definition) in [("person", template(json!({ "a": "$[" }))), ("a/b", template(json!({ "a": 1 })))] {
        assert_eq!(rig.register_mapping(name, definition).await.unwrap_err().kind(), ErrorKind::Settings);
    }
    assert_eq!(rig.mapping_profiles().await.unwrap(), []);
}

#[tokio::test]
async fn a_profile_belongs_to_one_tenant() {
    let rig = Rig::with(mapped(json!({ "a": 1 }))).await;
    let north = rig.for_tenant("north");
    for key in ["a", "b"] {
        north.register_mapping("person", template(json!({ key: 1 }))).await.unwrap();
    }
    let listed = async |connector: &connector_core::Connector| -> Vec<String> {
        let all = connector.mapping_profiles().await.unwrap();
        all.iter().map(|it| format!("{} {} {}", it.tenant, it.profile, it.version)).collect()
    };
    assert_eq!(listed(&rig).await, ["default people 1", "north person 2"]);
    assert_eq!(listed(&north).await, ["north person 2"]);
    assert_eq!(north.mapping_version(PEOPLE, 1).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert!(rig.apply(people().mapping(MappingSpec::profile("person", 1))).await.is_err());
}

#[tokio::test]
async fn rule_conn_004_nothing_is_altered_inferred_or_dropped() {
    let size = json!({ "$path": "$.size", "as": "integer" });
    let mut spec = mapped(json!({ "fee": "$.fee", "id": "$.id", "name": "$.name", "size": size }));
    spec.delivery.max_attempts = 1;
    let rig = Rig::with(spec).await;
    let body =
        r#"[{"id":"007","fee":2.50,"name":" zoé "}, {"id":8,"size":"4.5"}, {"size":1}, 5, {"id":9,"size":null}]"#;
    rig.push_bytes(PEOPLE, connector_core::engine::Upload::new(body)).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();

    assert_eq!(rig.taken(), [r#"{"fee":2.50,"id":"007","name":" zoé "}"#, r#"{"id":9,"size":null}"#]);
    assert_eq!(rig.states(PEOPLE).await, "delivered dead dead dead delivered");
    let records = rig.all(PEOPLE).await;
    for (record, cause) in records[1..4].iter().zip(["`size`", "the id is missing", "must be an object"]) {
        assert!(record.error.as_ref().unwrap().contains(cause), "{:?}", record.error);
        assert!(rig.content(record.id).await.unwrap().original.is_some());
    }
    assert_eq!(records[1].category, Some(Category::Configuration));
}

async fn skipping() -> Rig {
    let mut spec = mapped(json!({ "size": "$.size" }));
    spec.delivery.provenance_as = Some("from".into());
    Rig::with(spec).await
}

#[tokio::test]
async fn skip_unchanged_makes_no_call_for_what_the_receiver_last_got() {
    let rig = skipping().await;
    for (size, note) in [(4, "a"), (4, "b"), (4, "c"), (5, "c"), (4, "c")] {
        push_and_deliver(&rig, json!({ "id": 1, "size": size, "note": note })).await;
    }
    let calls: Vec<_> = rig.all(PEOPLE).await.into_iter().filter_map(|record| record.correlation_id).collect();
    assert_eq!(calls, ["call-1", "call-1", "call-1", "call-2", "call-3"]);
    assert_eq!(rig.receiver.calls().len(), 3);
}

#[tokio::test]
async fn skip_unchanged_sends_again_after_a_call_that_may_have_changed_the_receiver() {
    let rig = skipping().await;
    push_and_deliver(&rig, json!({ "id": 1, "size": 4 })).await;
    rig.receiver.answer_with(|_| Err(Failure::retry("timed out")));
    push_and_deliver(&rig, json!({ "id": 1, "size": 5 })).await;
    rig.discard(PEOPLE, &RecordFilter::all(), "given up").await.unwrap();
    rig.receiver.recover();
    rig.push(PEOPLE, &json!({ "id": 1, "size": 4 })).await.unwrap();
    rig.deliver_rounds(PEOPLE, 2).await;
    assert_eq!(rig.taken().len(), 2);
}
