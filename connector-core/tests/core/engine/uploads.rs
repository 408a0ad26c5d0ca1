//! What the sender of a file is told of its rows.

use connector_core::deliverer::Reply;
use connector_core::engine::{Identity, Rows, Upload};
use connector_core::model::RecordFilter;
use connector_core::{Connector, State};
use serde_json::json;

use crate::support::{PEOPLE, Rig, people};

fn file(text: &str) -> Upload {
    Upload::new(text.to_owned()).file_name("people.csv")
}

fn clerk(rig: &Rig, name: &str) -> Connector {
    rig.on_behalf_of(&Identity::uploader(name, PEOPLE))
}

async fn sent(rig: &Rig, text: &str) -> Rows {
    let receipt = clerk(rig, "ann").push_bytes(PEOPLE, file(text)).await.unwrap();
    rig.deliver_rounds(PEOPLE, 6).await;
    clerk(rig, "ann").rows(receipt.payload_id).await.unwrap()
}

fn bad_rows(rows: &Rows) -> Vec<u32> {
    assert_eq!(rows.bad, rows.bad_rows.len() as u64);
    rows.bad_rows.iter().map(|bad| bad.row.unwrap()).collect()
}

#[tokio::test]
async fn a_row_that_was_given_up_is_still_bad_and_nobody_elses_words_are_shown() {
    let rig = Rig::with(people()).await;
    rig.receiver.answer_with(|call| {
        let place = call.records.iter().position(|record| record.external_id.as_deref() == Some("2"));
        Ok(place.into_iter().fold(Reply::delivered(), |reply, place| reply.reject(place, "clashes with PLANTED")))
    });
    let first = sent(&rig, "id,age\n1,1\n2,2\n3,3,extra\n3,3,extra\n").await;
    rig.discard(PEOPLE, &RecordFilter::all(), "PLANTED").await.unwrap();
    let text = "id,age\n9,9\n1,1\n2,2\n3,3,extra\n";
    let tried = clerk(&rig, "ann").try_upload(PEOPLE, file(text)).await.unwrap();
    let second = sent(&rig, text).await;
    assert_eq!([&first, &tried, &second].map(bad_rows), [vec![3, 4, 5], vec![4, 5], vec![4, 5]]);
    assert_eq!([tried.pending, tried.known, second.delivered, second.left_out], [1, 1, 2, 0]);
    let shown = json!([first, tried, second]).to_string();
    assert!(!shown.contains("PLANTED") && !shown.contains("rec-"), "{shown}");
}

#[tokio::test]
async fn rows_that_an_operator_has_rescued_count_as_delivered() {
    let rig = Rig::with(people()).await;
    let receipt = rig.push_bytes(PEOPLE, file("id,id\n1,a\n2,b\n")).await.unwrap();
    let dead = rig.records(PEOPLE, &RecordFilter::all().state(State::Dead), Default::default()).await.unwrap();
    rig.correct(dead[0].id, "id,name\n1,a\n2,b\n").await.unwrap();
    rig.drain().await.unwrap();
    let rows = rig.rows(receipt.payload_id).await.unwrap();
    assert_eq!([rows.delivered, rows.bad, rows.left_out], [2, 0, 0]);
}

#[tokio::test]
async fn a_trial_tells_of_repeats_older_versions_and_rows_without_ids() {
    let rig = Rig::with(people().version_path("$.v")).await;
    let items = json!([{ "id": "a", "v": 2 }, { "id": "a", "v": 2 }, { "id": "a", "v": 1 }]).to_string();
    let tried = rig.try_upload(PEOPLE, Upload::new(items.clone())).await.unwrap();
    assert_eq!((tried.pending, tried.left_out, tried.lacks_ids), (1, 2, false));
    rig.push(PEOPLE, &json!([{ "id": "a", "v": 5 }, { "id": "c", "v": 1 }, { "id": "c", "v": 2 }])).await.unwrap();
    let tried = rig.try_upload(PEOPLE, Upload::new(r#"[{"id":"a","v":3},{"id":"c","v":1},{"id":"c","v":2}]"#)).await;
    assert_eq!(tried.map(|it| [it.pending, it.left_out, it.known]).unwrap(), [0, 1, 2]);

    let mut spec = people();
    spec.id_path = None;
    let tried = Rig::with(spec).await.try_upload(PEOPLE, Upload::new(items)).await.unwrap();
    assert_eq!((tried.pending, tried.lacks_ids), (3, true));
}

#[tokio::test]
async fn a_trial_tells_of_a_withdrawal_and_of_each_copy_of_a_bad_row() {
    let mut spec = people().schema(json!({ "properties": { "age": { "maxLength": 2 } } }));
    spec.when = Some("@.age != '0'".to_owned());
    let rig = Rig::with(spec).await;
    sent(&rig, "id,age\na,1\n").await;
    let tried = rig.try_upload(PEOPLE, file("id,age\na,0\nb,0\nc,old\nc,old\n")).await.unwrap();
    assert_eq!((tried.withdrawn, tried.left_out, bad_rows(&tried)), (1, 1, vec![4, 5]));
}

#[tokio::test]
async fn one_clerks_idempotency_key_does_not_find_anothers_file() {
    let rig = Rig::with(people()).await;
    let send = async |name| clerk(&rig, name).push_bytes(PEOPLE, file("id\n1\n").idempotency_key("march")).await;
    let [ann, again, bob] = [send("ann").await, send("ann").await, send("bob").await].map(|it| it.unwrap().payload_id);
    assert!(ann == again && ann != bob);
}
