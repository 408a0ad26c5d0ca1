use std::time::Duration;

use connector_core::Clock;
use serde_json::json;

use super::central::Central;

async fn central(ids: &str) -> Central {
    Central::with(ids, json!({})).await
}

#[tokio::test]
async fn new_rows_and_edits_of_old_ones_both_arrive_once() {
    let central = central("A B C").await;
    assert_eq!(central.news().await, "C B A");
    central.form().submit("D");
    central.form().review("A", "edited");
    assert_eq!([central.news().await, central.news().await], ["D A", ""]);
}

#[tokio::test]
async fn a_row_that_commits_after_a_newer_one_arrives() {
    let central = central("").await;
    let stamped = central.rig.clock.now();
    central.form().submit("quick");
    assert_eq!(central.news().await, "quick");
    central.form().submit_at("slow", stamped);
    assert_eq!(central.news().await, "slow");
}

#[tokio::test]
async fn what_changes_behind_a_long_run_is_found_by_the_next() {
    let central = central("A B C D E").await;
    central.form().after_a_page = Some(Box::new(|form| {
        form.submit("F");
        form.review("E", "edited");
        form.delete("D");
        // Far past the overlap, so a position at the newest time seen would jump over the first two.
        form.clock.advance(Duration::from_secs(3600));
        form.review("A", "edited");
    }));
    assert_eq!([central.news().await, central.news().await], ["E D C B A", "F E"]);
}

#[tokio::test]
async fn a_full_page_with_no_link_is_not_taken_for_the_last() {
    let central = central("A B C D E F G H I").await;
    central.form().links_to_drop = 2;
    assert_eq!(central.news().await, "I H G F E D C B A");
}

#[tokio::test]
async fn a_purge_of_the_row_that_a_token_names_leaves_the_position() {
    let central = central("A B C D E").await;
    central.form().after_a_page = Some(Box::new(|form| form.rows.retain(|row| row["__id"] != "D")));
    assert!(central.rig.failure().await.contains("purged"));
    assert_eq!(central.news().await, "E D C B A");
}

#[tokio::test]
async fn rows_that_tie_at_the_very_start_of_the_window_all_arrive() {
    let central = Central::with("", json!({ "overlap": "0s" })).await;
    central.news().await;
    let position = central.rig.status().await.position.unwrap().parse().unwrap();
    ["A", "B", "C", "D", "E"].iter().for_each(|id| central.form().submit_at(id, position));
    assert_eq!(central.news().await, "E D C B A");
}

#[tokio::test]
async fn a_body_that_just_stops_fails_the_run_and_loses_nothing() {
    let central = central("A B C").await;
    central.form().cuts_off_later_pages = true;
    assert!(central.rig.failure().await.contains("cut off"));
    central.form().cuts_off_later_pages = false;
    central.form().submit("D");
    assert_eq!(central.news().await, "C B A D");
}

#[tokio::test]
async fn a_session_that_ends_during_a_run_is_renewed() {
    let central = central("A B C").await;
    central.form().after_a_page = Some(Box::new(|form| form.session += 1));
    assert_eq!((central.news().await.as_str(), central.server.asked("/v1/sessions").len()), ("C B A", 2));
}

#[tokio::test]
async fn a_server_from_before_skip_tokens_and_deletions_is_read_in_full() {
    let central = central("A B C D E").await;
    central.form().is_old = true;
    assert_eq!(central.news().await, "E D C B A");
    central.form().submit("F");
    assert_eq!(central.news().await, "F");
}

#[tokio::test]
async fn a_restored_row_moves_no_time_and_is_found_by_a_reread() {
    let central = Central::with("A B", json!({ "reread_every": "1d" })).await;
    central.form().delete("A");
    assert_eq!(central.news().await, "B");
    central.form().system("A")["deletedAt"] = json!(null);
    assert_eq!(central.news().await, "");
    central.rig.pass(86_400);
    assert_eq!(central.news().await, "A");
}
