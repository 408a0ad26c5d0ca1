use connector_core::model::RecordFilter;
use connector_core::transport::Window;
use connector_core::{Clock, Paging};
use serde_json::{Value, json};

use super::central::Central;
use super::pipeline;
use crate::fetch::rig::{SLUG, with};

#[tokio::test]
async fn only_chosen_review_states_are_taken_and_what_is_taken_back_is_listed() {
    let central = Central::with("A B C D", json!({ "review_states": ["approved"] })).await;
    ["A", "B", "C"].iter().for_each(|id| central.form().review(id, "approved"));
    assert_eq!(central.news().await, "C B A");

    central.form().review("A", "rejected");
    central.form().delete("B");
    central.form().review("D", "rejected");
    let run = central.rig.complete().await;
    let listed: Vec<_> =
        run.withdrawn.iter().map(|it| (it.external_id.as_deref().unwrap(), it.reason.as_str())).collect();
    assert_eq!((run.records, run.withdrawn_count, listed), (2, 2, vec![("B", "deleted"), ("A", "rejected")]));
    assert_eq!(central.rig.runs().await.pop(), Some(run));

    central.form().review("A", "approved");
    assert_eq!(central.news().await, "A");
}

#[tokio::test]
async fn a_submission_whose_files_are_over_the_cap_is_a_reject_until_the_cap_is_raised() {
    let central = Central::with("A B C", json!({ "attachments": true, "attachment_bytes": 10 })).await;
    central.form().upload("A", "id.jpg", &[0x1f, 0x8b, 0xff]);
    central.form().upload("A", "house.jpg", &[0; 8]);
    central.form().upload("C", "film.mp4", &[0; 11]);
    assert_eq!(central.news().await, "B");
    let errors = central.rig.dead_letters().await;
    assert!(errors[0].contains("`film.mp4`") && errors[1].contains("`house.jpg`"), "{errors:?}");

    let all = central.rig.connector.replay(SLUG, &RecordFilter::all(), Default::default()).await.unwrap();
    assert_eq!((all.unreadable, central.rig.dead_letters().await), (2, errors));

    central.rig.save(pipeline(&central.server, json!({ "attachments": true, "attachment_bytes": 11 }))).await;
    central.rig.complete().await;
    let delivered = central.rig.delivered().await;
    let given = json!({ "name": "id.jpg", "content_type": null, "size": 3, "base64": "H4v/" });
    assert_eq!((delivered.len(), &delivered[1]["__attachments"][0]), (2, &given));
    assert_eq!(central.rig.dead_letters().await, [""; 0]);
}

#[tokio::test]
async fn files_that_are_uploaded_after_their_submissions_arrive() {
    let ids = Vec::from_iter((0..45).map(|id| id.to_string()));
    let central = Central::with(&ids.join(" "), json!({ "attachments": true })).await;
    ids.iter().for_each(|id| central.form().system(id)["attachmentsExpected"] = 2.into());
    central.news().await;
    assert_eq!(central.news().await, "");

    for file in ["id.jpg", "house.jpg"] {
        ["0", "1", "2", "44"].iter().for_each(|id| central.form().upload(id, file, b"photo"));
        central.rig.complete().await;
        let last_file = |record: &Value| record["__attachments"].as_array().unwrap().last().unwrap()["name"].clone();
        assert_eq!(Vec::from_iter(central.rig.delivered().await.iter().map(last_file)), [file; 4]);
    }
    ids[3..44].iter().for_each(|id| central.form().delete(id));
    central.rig.pass(3600);
    central.news().await;
    assert_eq!(central.rig.complete().await.pages, 1, "nothing is awaited any more");
}

#[tokio::test]
async fn a_file_that_is_listed_and_not_given_is_a_reject_until_it_is() {
    let central = Central::with("A", json!({ "attachments": true })).await;
    central.form().upload("A", "id.jpg", b"photo");
    central.form().loses_files = true;
    assert_eq!([central.news().await, central.news().await], ["", ""]);
    assert_eq!(central.rig.dead_letters().await.len(), 1);
    central.form().loses_files = false;
    assert_eq!(central.news().await, "A");
}

#[tokio::test]
async fn a_draft_and_a_form_with_an_odd_id_are_found() {
    let forms =
        [(json!({ "draft": true }), "household/draft.svc"), (json!({ "form": "a b/#ü" }), "a%20b%2F%23%C3%BC.svc")];
    for (settings, address) in forms {
        let central = Central::with("A", settings).await;
        assert_eq!(central.news().await, "A");
        assert_eq!(central.server.asked(&format!("/v1/projects/1/forms/{address}/Submissions")).len(), 2);
    }
}

#[tokio::test]
async fn a_backfill_takes_what_was_made_or_changed_in_its_window() {
    let central = Central::with("A B", json!({})).await;
    let now = || Some(central.rig.clock.now().to_string());
    let from = now();
    central.form().review("A", "edited");
    central.form().submit("C");
    central.form().submit("D");
    central.rig.connector.fetch_with(SLUG, Some(Window::new(from, now())), |_| {}).await.unwrap();
    assert_eq!((central.rig.delivered_ids().await.as_str(), central.rig.status().await.position), ("C A", None));
}

#[tokio::test]
async fn a_path_to_no_question_fails_but_an_empty_repeat_or_an_unanswered_place_does_not() {
    let central = Central::with("A B", json!({})).await;
    central.form().rows[0]["place"] = Value::Null;
    central.form().rows[1]["members"] = json!([{ "name": "Zoé" }]);
    central.form().rows[1]["place"] = json!({ "type": "Point", "coordinates": [1, 2] });
    let map = async |name: &str| {
        let members = json!({ "$each": "$.members", "template": { "name": name } });
        let template =
            json!({ "id": "$.ID", "m": members, "near": "$.place.properties.accuracy", "f": "$.__attachments" });
        let mapping = json!({ "mapping": { "kind": "template", "template": template }, "format": { "decimal": "," } });
        central.rig.save(with(pipeline(&central.server, json!({})), mapping)).await;
    };
    map("$.nmae").await;
    assert_eq!(central.news().await, "A");
    let failed = central.rig.connector.records(SLUG, &RecordFilter::all(), Paging::oldest(1)).await.unwrap();
    assert!(failed[0].error.as_ref().unwrap().contains("the nearest is `$.members[*].name`"), "{:?}", failed[0].error);
    map("$.name").await;
    central.rig.connector.replay(SLUG, &RecordFilter::all(), Default::default()).await.unwrap();
    assert_eq!(central.rig.delivered().await, [json!({ "id": "B", "m": [{ "name": "Zoé" }] })]);
}

#[tokio::test]
async fn rows_come_through_a_proxy_that_always_hangs_up_on_the_schema_but_one_hang_up_changes_nothing() {
    for (dropped, delivered) in [(1, ""), (u32::MAX, "A")] {
        let central = Central::with("A", json!({})).await;
        central.form().schemas_to_drop = dropped;
        let mapping = json!({ "kind": "template", "template": { "id": "$.id", "name": "$.no_question" } });
        central.rig.save(with(pipeline(&central.server, json!({})), json!({ "mapping": mapping }))).await;
        assert_eq!(central.news().await, delivered);
    }
}
