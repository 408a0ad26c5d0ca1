use connector_core::engine::Draft;
use connector_core::model::{MappingSpec, RecordFilter};
use serde_json::json;

use super::mapped;
use crate::support::{PEOPLE, Rig};

#[tokio::test]
async fn a_draft_is_compared_with_today_and_nothing_is_saved_or_sent() {
    let today = mapped(json!({ "name": { "$path": "$.name", "required": true }, "size": "$.size" }));
    let rig = Rig::with(today).await;
    let records = json!([
        { "id": 1, "name": "a", "size": 4 },
        { "id": 2, "name": "b", "size": "04" },
        { "id": 3, "name": "c", "size": "many" },
        { "id": 4, "size": 1 },
        { "id": 5, "name": "e" },
        "no record",
    ]);
    let ids: Vec<_> = rig.push(PEOPLE, &records).await.unwrap().record_ids().collect();
    let draft = mapped(json!({ "name": "$.name", "size": { "$path": "$.size", "as": "integer" } }));
    let draft = Draft::from(&draft.schema(json!({ "required": ["size"] })));

    let trial = rig.acting_as("editor").try_draft(PEOPLE, &draft, &RecordFilter::all(), 100).await.unwrap();
    assert_eq!([trial.passed, trial.failed, trial.skipped], [3, 2, 1]);
    assert_eq!([trial.fixed, trial.broken, trial.changed], [1, 2, 1]);
    let size = json!({ "key": "size", "before": "04", "after": 4, "records": 1, "example": ids[1] });
    assert_eq!(json!(trial.fields), json!([size]));
    let failures: Vec<_> = trial.failures.iter().map(|it| (it.category.as_str(), it.example)).collect();
    assert_eq!(failures, [("validation", ids[4]), ("configuration", ids[2])]);

    assert_eq!(rig.mapping_versions(PEOPLE).await.unwrap().len(), 1);
    assert_eq!((rig.ledger(PEOPLE).await.backlog(), rig.receiver.calls().len()), (5, 0));
    assert_eq!(rig.audit_log(Some(PEOPLE), None, 1).await.unwrap()[0].what.action, "view");
}

#[tokio::test]
async fn a_trial_takes_the_newest_records_up_to_its_limit() {
    let rig = Rig::with(mapped(json!({ "id": "$.id" }))).await;
    rig.push(PEOPLE, &(0..700).map(|id| json!({ "id": id })).collect::<Vec<_>>()).await.unwrap();
    let draft = mapped(json!({ "id": "$.id" })).schema(json!({ "properties": { "id": { "minimum": 110 } } }));
    let trial = rig.try_draft(PEOPLE, &Draft::from(&draft), &RecordFilter::all(), 600).await.unwrap();
    assert_eq!((trial.passed, trial.failed), (590, 10));
}

#[tokio::test]
async fn a_wrong_draft_is_refused_by_its_key() {
    let rig = Rig::with(mapped(json!({ "id": "$.id" }))).await;
    let draft = Draft::from(&mapped(json!({ "id": "$[" })));
    let error = rig.try_draft(PEOPLE, &draft, &RecordFilter::all(), 1).await.unwrap_err();
    assert_eq!(error.problems()[0].key, "mapping.template.id");
}

#[tokio::test]
async fn a_draft_tells_whom_its_filter_would_drop_and_what_it_could_not_withdraw() {
    let today = || mapped(json!({ "id": "$.id" })).when("@.age >= 18");
    let rig = Rig::with(today()).await;
    rig.push(PEOPLE, &[10, 20, 30].map(|age| json!({ "id": age, "age": age }))).await.unwrap();
    let gone = MappingSpec::template(json!({ "id": { "$path": "$.other", "required": true } }));
    for (draft, counts, reason) in [
        (today(), [2, 0, 1, 0, 0], None),
        (today().when("@.age < 25"), [2, 0, 1, 1, 1], Some("left out or withdrawn")),
        (today().withdrawal(gone), [0, 2, 1, 0, 2], Some("in `withdrawal.mapping`")),
    ] {
        let trial = rig.try_draft(PEOPLE, &Draft::from(&draft), &RecordFilter::all(), 10).await.unwrap();
        assert_eq!([trial.passed, trial.failed, trial.filtered, trial.fixed, trial.broken], counts);
        assert_eq!(trial.failures.len(), usize::from(reason.is_some()));
        assert!(reason.is_none_or(|reason| trial.failures[0].reason.contains(reason)));
    }
    assert!(rig.try_draft(PEOPLE, &Draft::from(&today().when("@.age >")), &RecordFilter::all(), 1).await.is_err());
}
