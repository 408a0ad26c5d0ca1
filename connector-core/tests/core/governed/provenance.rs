use std::time::Duration;

use connector_core::engine::Upload;
use connector_core::model::Digest;
use serde_json::{Value, json};

use super::{force_everything, mapped, push_and_deliver};
use crate::support::{PEOPLE, Rig, people};

#[tokio::test]
async fn rule_conn_002_every_record_carries_its_source_endpoint_id_and_time() {
    let schema = json!({ "properties": { "n": {} }, "additionalProperties": false });
    let mut spec = mapped(json!({ "n": "$.name" })).platform("partner-mis").tenant("north").schema(schema);
    (spec.stamp, spec.delivery.provenance_as) = (Some("host/2.1".into()), Some("from".into()));
    let rig = Rig::with(spec).await;
    let body = "id,name\n007,Zoé\n";
    let retrieved_at = rig.now();
    let mut upload = Upload::new(body).file_name("march.csv");
    upload.lineage = vec!["upstream/1".into()];
    let receipt = rig.push_bytes(PEOPLE, upload).await.unwrap();
    rig.clock.advance(Duration::from_secs(60));
    rig.deliver_due(PEOPLE).await.unwrap();
    force_everything(&rig).await;

    let records = rig.all(PEOPLE).await;
    let taken = rig.receiver.taken();
    assert_eq!((records.len(), taken.len()), (2, 2), "the original and its replay");
    for (record, sent) in records.iter().zip(taken) {
        let expected = json!({
            "record": record.id, "tenant": "north", "source": "partner-mis", "endpoint": "file:march.csv",
            "external_id": "007", "retrieved_at": retrieved_at, "payload": receipt.payload_id,
            "payload_digest": Digest::of(body), "row": 2, "run": null, "mapping_profile": null, "mapping_version": 1,
            "lineage": ["upstream/1", "host/2.1"],
        });
        assert_eq!(json!(rig.trace(record.id).await.unwrap().provenance), expected);
        assert_eq!(sent.parse::<Value>().unwrap(), json!({ "n": "Zoé", "from": expected }));
    }
}

#[tokio::test]
async fn provenance_stays_beside_the_record_unless_it_is_asked_for() {
    let rig = Rig::with(people()).await;
    push_and_deliver(&rig, json!([{ "id": 1 }, "a reject"])).await;
    assert_eq!(rig.taken(), [r#"{"id":1}"#]);
    for record in rig.all(PEOPLE).await {
        let provenance = rig.trace(record.id).await.unwrap().provenance;
        assert_eq!((&*provenance.source, &*provenance.endpoint), (PEOPLE, "push"));
        assert_eq!(provenance.lineage, [concat!("connector/", env!("CARGO_PKG_VERSION"))]);
    }
}

#[tokio::test]
async fn provenance_never_overwrites_a_field_of_the_record() {
    let mut spec = people();
    spec.delivery.provenance_as = Some("from".into());
    let rig = Rig::with(spec).await;
    push_and_deliver(&rig, json!({ "id": 1, "from": "Gondar" })).await;
    assert!(rig.all(PEOPLE).await[0].error.as_ref().unwrap().contains("another `provenance_as`"));
    assert_eq!(rig.receiver.calls().len(), 0);
}
