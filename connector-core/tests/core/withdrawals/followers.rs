//! `transport: { kind: follow }`.

use std::time::Duration;

use connector_core::engine::ApplyOptions;
use connector_core::model::Paths;
use connector_core::{ErrorKind, Failure};

use super::*;

async fn village() -> Rig {
    let rig = Rig::with(telling(flagged())).await;
    rig.apply(telling(follower())).await.unwrap();
    rig
}

#[tokio::test]
async fn members_go_only_after_their_household_and_are_withdrawn_with_it() {
    let rig = village().await;
    rig.push(PEOPLE, &json!([household("H", "a b"), household("J", "c")])).await.unwrap();
    let early = rig.deliver_due(MEMBERS).await.unwrap();
    assert_eq!((early.calls, early.awaits_parents, &*rig.states(MEMBERS).await), (0, true, "waiting waiting waiting"));
    assert_eq!(news(&rig).await, "H J a b c");
    assert_eq!(rig.all(MEMBERS).await[2].parent(), Some(rig.all(PEOPLE).await[1].id));

    assert_eq!(send(&rig, deletion("H")).await, "-H -a -b");
    assert_eq!(send(&rig, household("H", "a")).await, "H a");
}

#[tokio::test]
async fn while_a_household_is_dead_its_members_say_so_and_others_go_past() {
    for is_fixed_at_the_source in [false, true] {
        let rig = village().await;
        rig.receiver.answer_once(Err(Failure::dead("no such village")));
        send(&rig, household("H", "a")).await;
        assert_eq!(send(&rig, household("J", "b")).await, "J b");
        let why = reason(&rig, MEMBERS, State::Held).await;
        assert_eq!(why, "it waits for its parent rec-1-1 in `people`, which is a dead letter; correct or replay that");
        let status = rig.ledger(MEMBERS).await;
        assert_eq!((status.held_members, status.held_withdrawals), (1, 0));

        if is_fixed_at_the_source {
            assert_eq!(send(&rig, json!({ "id": "H", "n": 2, "members": [{ "id": "a", "n": 2 }] })).await, "H2 a2");
        } else {
            replay(&rig, PEOPLE, State::Dead).await;
            assert_eq!(news(&rig).await, "H a");
        }
        assert_eq!(rig.ledger(MEMBERS).await.count(State::Held), 0);
    }
}

#[tokio::test]
async fn the_members_of_a_household_that_is_corrected_or_withdrawn_meanwhile_follow_that() {
    let rig = village().await;
    rig.receiver.limit_calls_to(1);
    rig.receiver.answer_with(|_| Err(Failure::dead("no such village")));
    send(&rig, json!([household("H", "a b"), household("J", "c")])).await;
    rig.receiver.recover();
    rig.correct(rig.all(PEOPLE).await[0].id, household("H", "a d").to_string()).await.unwrap();
    assert_eq!(send(&rig, deletion("J")).await, "H a d");
    let left = rig.drain().await.unwrap();
    assert_eq!((left.held, left.backlog, left.dead), (0, 0, 0));
}

#[tokio::test]
async fn a_new_follower_starts_from_what_stands_and_a_reset_sends_only_what_is_asked_for() {
    let rig = Rig::with(telling(flagged())).await;
    send(&rig, json!([household("H", "a b"), household("J", "c")])).await;
    send(&rig, json!([household("H", "a d"), deletion("J")])).await;
    rig.apply(telling(follower())).await.unwrap();
    assert_eq!(news(&rig).await, "a d");
    for (resend, told) in [(false, ""), (true, "a d")] {
        rig.reset(MEMBERS, resend).await.unwrap();
        assert_eq!(news(&rig).await, told);
    }
}

#[tokio::test]
async fn a_follower_of_a_follower_waits_for_both_and_one_with_no_list_takes_each_record() {
    let rig = village().await;
    let copies =
        PipelineSpec::follow("copies", MEMBERS).mapping(MappingSpec::template(json!({ "id": "$.id", "n": 0 })));
    rig.apply(telling(copies.deliver_with("scripted"))).await.unwrap();
    assert_eq!(send(&rig, household("H", "a")).await, "H a a0");
    assert_eq!(send(&rig, deletion("H")).await, "-H -a -a");
}

#[tokio::test]
async fn workers_feed_a_follower_and_let_its_members_go() {
    let rig = village().await;
    let workers = rig.spawn_workers();
    let reaches = async |state, count| {
        while rig.status(MEMBERS).await.unwrap().count(state) != count {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    let story = async {
        rig.receiver.answer_once(Err(Failure::dead("no such village")));
        rig.push(PEOPLE, &household("H", "a b")).await.unwrap();
        reaches(State::Held, 2).await;
        replay(&rig, PEOPLE, State::Dead).await;
        reaches(State::Delivered, 2).await;
    };
    tokio::time::timeout(Duration::from_secs(60), story).await.unwrap();
    workers.shutdown().await;
    assert_eq!(rig.calls_made().join(" "), "H H a b");
}

#[tokio::test]
async fn a_link_that_cannot_work_is_refused() {
    let rig = village().await;
    let following = |slug, other| PipelineSpec::follow(slug, other).deliver_with("scripted");
    for (specs, why) in [
        (vec![following("x", "x")], "leads back"),
        (vec![following(PEOPLE, MEMBERS)], "leads back"),
        (vec![following("x", "y"), following("y", "x")], "leads back"),
        (vec![following("x", "nobody")], "no pipeline `nobody`"),
        (vec![following("x", PEOPLE).tenant("north")], "no pipeline `people`"),
        (vec![PipelineSpec::push(PEOPLE).deliver_with("scripted")], "give that pipeline an `id_path`"),
    ] {
        let error = rig.apply_all(&specs, ApplyOptions::default()).await.unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
    assert!(rig.push(MEMBERS, &household("H", "a")).await.unwrap_err().to_string().contains("push to that one"));
    assert_eq!(rig.retire(PEOPLE).await.unwrap_err().kind(), ErrorKind::Conflict);
    rig.retire(MEMBERS).await.unwrap();
    rig.retire(PEOPLE).await.unwrap();
}

#[tokio::test]
async fn members_wait_while_their_households_withdrawal_may_be_a_slip_and_go_if_it_was() {
    let rig = Rig::with(telling(people().when("@.consent == true"))).await;
    send(&rig, json!({ "id": "H", "consent": true, "members": [{ "id": "a" }] })).await;
    send(&rig, household("H", "a")).await;
    rig.apply(telling(follower())).await.unwrap();
    assert_eq!(news(&rig).await, "");
    rig.discard(PEOPLE, &RecordFilter::all().state(State::Held), "a slip").await.unwrap();
    assert_eq!(news(&rig).await, "a");
}

#[tokio::test]
async fn nobody_leaves_by_an_edit_that_has_not_been_delivered() {
    for (next, told) in [(household("H", "a c"), "H -b c"), (deletion("H"), "-H -b -a")] {
        let rig = village().await;
        send(&rig, household("H", "a b")).await;
        rig.receiver.answer_once(Err(Failure::dead("no such village")));
        assert_eq!(send(&rig, household("H", "a")).await, "");
        assert_eq!(rig.ledger(MEMBERS).await.held_members, 1);
        assert_eq!(send(&rig, next).await, told);
    }
}

#[tokio::test]
async fn a_member_that_was_given_up_with_its_household_comes_with_the_next_version() {
    let rig = village().await;
    rig.receiver.answer_once(Err(Failure::dead("no such village")));
    send(&rig, household("H", "a")).await;
    for slug in [PEOPLE, MEMBERS] {
        assert_eq!(rig.discard(slug, &RecordFilter::all(), "given up").await.unwrap(), 1);
    }
    replay(&rig, PEOPLE, State::Discarded).await;
    assert_eq!(news(&rig).await, "H a");
}

#[tokio::test]
async fn members_are_those_of_the_version_that_the_household_ends_with_whatever_its_number() {
    let version = |n: u32, member: &str| json!({ "id": "H", "n": n, "members": [{ "id": member }] });
    for is_a_typo in [false, true] {
        let rig = Rig::with(telling(people().version_path("$.n"))).await;
        rig.apply(telling(follower())).await.unwrap();
        rig.receiver.answer_once(Err(Failure::dead("no such village")));
        send(&rig, version(9, "late")).await;
        assert_eq!(send(&rig, version(2, "early")).await, "H2 early");
        if is_a_typo {
            rig.discard(PEOPLE, &RecordFilter::all(), "a typo").await.unwrap();
            assert_eq!(send(&rig, version(3, "next")).await, "H3 next -early");
        } else {
            replay(&rig, PEOPLE, State::Dead).await;
            assert_eq!(news(&rig).await, "H9 late -early");
        }
    }
}

#[tokio::test]
async fn a_change_of_id_path_strikes_nobody_out() {
    let rig = village().await;
    send(&rig, household("H", "a")).await;
    let renamed = |mut spec: PipelineSpec| {
        spec.id_path = Some(Paths::Many(vec!["$.id".into(); 2]));
        spec
    };
    rig.apply(renamed(telling(follower()))).await.unwrap();
    // The copy has the old id, and a new number.
    let delivered = RecordFilter::all().state(State::Delivered);
    rig.replay(MEMBERS, &delivered, ReplayOptions::default()).await.unwrap();
    news(&rig).await;
    assert_eq!(send(&rig, household("J", "a")).await, "J a");
    assert_eq!(send(&rig, deletion("H")).await, "-H");
    assert!(reason(&rig, MEMBERS, State::Held).await.contains("`id_path` has changed"));
    let refused = rig.apply(renamed(telling(flagged()))).await.unwrap_err();
    assert!(refused.to_string().contains("from under another `id_path`"), "{refused}");
}

#[tokio::test]
async fn a_change_of_id_path_that_is_undone_in_time_leaves_no_trace() {
    let rig = Rig::with(telling(flagged())).await;
    send(&rig, household("H", "a")).await;
    rig.apply(telling(flagged()).id_path("$.idd")).await.unwrap();
    assert_eq!(send(&rig, household("J", "b")).await, "");
    rig.apply(telling(flagged())).await.unwrap();
    rig.apply(telling(follower())).await.unwrap();
    assert_eq!([news(&rig).await, send(&rig, deletion("H")).await], ["a", "-H -a"]);
}

#[tokio::test]
async fn a_newer_version_that_was_dead_stands_once_it_is_replayed_also_for_a_later_follower() {
    for is_deleted in [false, true] {
        let rig = Rig::with(telling(flagged().version_path("$.n"))).await;
        let version = |n: u32, member: &str| json!({ "id": "H", "n": n, "members": [{ "id": member }] });
        send(&rig, version(1, "a")).await;
        rig.receiver.answer_once(Err(Failure::dead("no such village")));
        send(&rig, version(3, "c")).await;
        send(&rig, if is_deleted { json!({ "id": "H", "n": 2, "deleted": true }) } else { version(2, "b") }).await;
        replay(&rig, PEOPLE, State::Dead).await;
        assert_eq!(news(&rig).await, "H3");
        rig.apply(telling(follower())).await.unwrap();
        assert_eq!(news(&rig).await, "c");
        assert_eq!(send(&rig, json!({ "id": "H", "n": 4, "deleted": true })).await, "-H -c");
    }
}

#[tokio::test]
async fn a_households_withdrawal_that_may_be_a_slip_lets_no_removal_go() {
    let rig = Rig::with(telling(people().when("@.ok == true"))).await;
    rig.apply(telling(follower())).await.unwrap();
    let consenting = |members| json!({ "id": "H", "ok": true, "members": household("H", members)["members"] });
    send(&rig, consenting("a b")).await;
    rig.receiver.answer_once(Err(Failure::dead("no such village")));
    send(&rig, consenting("a")).await;
    assert_eq!(send(&rig, household("H", "a b")).await, "");
}

#[tokio::test]
async fn a_member_that_moved_to_a_household_which_was_given_up_is_a_task() {
    let rig = village().await;
    send(&rig, household("H", "a")).await;
    rig.receiver.answer_once(Err(Failure::dead("no such village")));
    send(&rig, household("J", "a")).await;
    for slug in [PEOPLE, MEMBERS] {
        rig.discard(slug, &RecordFilter::all(), "given up").await.unwrap();
    }
    assert_eq!(send(&rig, household("H", "")).await, "H");
    assert!(reason(&rig, MEMBERS, State::Held).await.contains("a record that was discarded"));
}
