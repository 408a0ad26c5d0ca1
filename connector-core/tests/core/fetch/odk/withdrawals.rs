//! What a field team rejects, deletes and restores.

use connector_core::PipelineSpec;
use connector_core::model::MappingSpec;
use serde_json::{Value, json};

use super::central::Central;
use super::pipeline;
use crate::fetch::missing::telling;
use crate::fetch::rig::{SLUG, with};

impl Central {
    async fn telling(ids: &str, transport: Value, settings: Value) -> Self {
        let central = Self::with(ids, json!({})).await;
        let transport = with(json!({ "page_size": 2 }), transport);
        central.rig.save(telling(with(pipeline(&central.server, transport), settings))).await;
        central
    }

    /// What a run brings, with a minus before each id that is withdrawn.
    async fn told(&self) -> String {
        self.rig.complete().await;
        let word = |record: &Value| match record["gone"].as_str() {
            Some(id) => format!("-{id}"),
            None => record["id"].as_str().unwrap().to_owned(),
        };
        Vec::from_iter(self.rig.delivered().await.iter().map(word)).join(" ")
    }
}

#[tokio::test]
async fn by_default_a_rejected_or_deleted_submission_is_withdrawn_and_a_restored_one_returns() {
    let central = Central::telling("A B C D", json!({}), json!({})).await;
    central.form().review("D", "rejected");
    assert_eq!(central.told().await, "C B A");
    central.form().review("A", "rejected");
    central.form().delete("B");
    assert_eq!([central.told().await, central.told().await], ["-B -A", ""]);

    central.form().review("A", "approved");
    central.form().system("B")["deletedAt"] = Value::Null;
    assert_eq!(central.told().await, "A");
    // Restoring moves no time, so only a read of everything shows it.
    central.rig.pass(86_400);
    assert_eq!(central.told().await, "B");
}

#[tokio::test]
async fn a_reset_brings_nothing_back_and_finds_a_deletion_that_was_missed() {
    let central = Central::telling("A B C", json!({}), json!({})).await;
    central.told().await;
    central.form().review("A", "rejected");
    central.told().await;
    central.form().delete("B");
    central.rig.connector.reset(SLUG, false).await.unwrap();
    assert_eq!(central.told().await, "-B");
}

#[tokio::test]
async fn a_deleted_entity_is_withdrawn() {
    let central = Central::telling("", json!({ "form": null, "entity_list": "people" }), json!({})).await;
    for id in ["A", "B", "C", "D"] {
        central.form().submit(id);
        let made = central.form().system(id)["submissionDate"].clone();
        central.form().system(id)["createdAt"] = made;
    }
    assert_eq!(central.told().await, "D C B A");
    ["A", "B", "D"].iter().for_each(|id| central.form().delete(id));
    assert_eq!([central.told().await, central.told().await], ["-D -B -A", ""]);
}

#[tokio::test]
async fn under_an_id_of_the_form_a_household_stays_while_any_submission_has_it() {
    let central = Central::telling("A B C", json!({}), json!({ "id_path": "$.id" })).await;
    central.form().rows[1]["id"] = "A".into();
    central.form().rows[2]["id"] = Value::Null;
    central.form().review("C", "rejected");
    assert_eq!((&*central.told().await, central.rig.dead_letters().await.len()), ("A", 0));
    central.form().review("B", "rejected");
    assert_eq!(central.told().await, "A");

    central.form().rows[0]["id"] = "Z".into();
    central.form().review("A", "edited");
    assert_eq!(central.told().await, "Z -A");
    central.form().delete("A");
    assert_eq!([central.told().await, central.told().await], ["-Z", ""]);
}

#[tokio::test]
async fn members_leave_with_an_edit_that_empties_the_repeat_and_with_their_submission() {
    let central = Central::telling("A B", json!({}), json!({ "each": { "path": "$.members" }, "id_path": "id" })).await;
    central.form().rows[0]["members"] = json!([{ "id": "a" }]);
    central.form().rows[1]["members"] = json!([{ "id": "b" }]);
    assert_eq!(central.told().await, "b a");
    central.form().rows[0].as_object_mut().unwrap().remove("members");
    central.form().review("A", "edited");
    central.form().review("B", "rejected");
    assert_eq!(central.told().await, "-a -b");
}

#[tokio::test]
async fn rejecting_a_second_entry_gives_a_follower_the_members_of_the_first() {
    let central = Central::telling("A B", json!({}), json!({ "id_path": "$.id" })).await;
    central.form().rows[0]["members"] = json!([{ "id": "first" }]);
    central.form().rows[1]["members"] = json!([{ "id": "second" }]);
    central.form().rows[1]["id"] = "A".into();
    let members = PipelineSpec::follow("persons", SLUG).each("$.members", "household").id_path("$.id");
    let gone = MappingSpec::template(json!({ "gone": "$.id" }));
    central.rig.connector.apply(members.withdrawal(gone).deliver_with("scripted")).await.unwrap();
    assert_eq!(central.told().await, "A second");
    central.form().review("B", "rejected");
    assert_eq!(central.told().await, "A first -second");
}

#[tokio::test]
async fn a_submission_that_was_sent_before_id_path_was_set_is_a_task_when_it_is_rejected() {
    let central = Central::telling("A", json!({}), json!({})).await;
    central.told().await;
    central.form().rows[0]["code"] = "H-1".into();
    central.rig.save(telling(with(pipeline(&central.server, json!({})), json!({ "id_path": "$.code" })))).await;
    central.form().review("A", "rejected");
    assert_eq!((&*central.told().await, central.rig.status().await.held_withdrawals), ("", 1));
}
