use connector_core::Clock;
use connector_core::transport::Window;
use serde_json::json;

use super::central::Central;
use crate::fetch::rig::SLUG;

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
    assert_eq!((run.records, run.withdrawn_count, listed), (0, 2, vec![("B", "deleted"), ("A", "rejected")]));
    assert_eq!(central.rig.runs().await.pop(), Some(run));

    central.form().review("A", "approved");
    assert_eq!(central.news().await, "A");
}

#[tokio::test]
async fn files_are_embedded_up_to_the_cap() {
    let central = Central::with("A B", json!({ "attachments": true, "attachment_bytes": 10 })).await;
    central.form().system("A")["attachmentsPresent"] = 3.into();
    central.form().files =
        vec![("id.jpg", vec![0x1f, 0x8b, 0xff]), ("film.mp4", vec![0; 11]), ("house.jpg", vec![0; 8])];
    central.rig.complete().await;
    let delivered = central.rig.delivered().await;
    let omitted = |name| json!({ "name": name, "omitted": "over attachment_bytes" });
    let given = json!({ "name": "id.jpg", "content_type": null, "size": 3, "base64": "H4v/" });
    assert_eq!(delivered[0].get("__attachments"), None);
    assert_eq!(delivered[1]["__attachments"], json!([given, omitted("film.mp4"), omitted("house.jpg")]));
    assert_eq!(central.server.asked("/v1/projects/1/forms/household/submissions/A/attachments").len(), 1);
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
