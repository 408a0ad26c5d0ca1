//! Members that leave their parent's list, in a pipeline with `each` and in a follower alike.

use connector_core::model::Paths;

use super::*;

/// Each rig, with the pipeline that has the members. The households' own calls go elsewhere.
async fn rigs(adjust: fn(PipelineSpec) -> PipelineSpec) -> [(Rig, &'static str); 2] {
    let mut own = telling(people().each("$.members", "household"));
    own.each.as_mut().unwrap().id_path = Some(Paths::One("$.id".into()));
    let nowhere = async |_: connector_core::Delivery<Value>| Ok(());
    let followed = Rig::built(|builder| builder.deliver_fn("nowhere", nowhere)).await;
    followed.apply(adjust(people()).deliver_with("nowhere")).await.unwrap();
    followed.apply(adjust(telling(follower()))).await.unwrap();
    [(Rig::with(adjust(own)).await, PEOPLE), (followed, MEMBERS)]
}

#[tokio::test]
async fn a_member_is_withdrawn_when_an_edit_removes_it_and_delivered_when_it_returns() {
    for (rig, slug) in rigs(|spec| spec).await {
        for (members, told) in [("a b c", "a b c"), ("a c", "-b"), ("a c", ""), ("", "-a -c"), ("b", "b")] {
            assert_eq!(send(&rig, household("H", members)).await, told, "{slug}: {members}");
        }
        rig.ledger(slug).await;
    }
}

#[tokio::test]
async fn a_member_that_moves_is_kept_whichever_household_is_edited_first() {
    for (rig, slug) in rigs(|spec| spec).await {
        send(&rig, json!([household("H", "a b"), household("J", "")])).await;
        assert_eq!(send(&rig, household("J", "a")).await, "a", "{slug}");
        assert_eq!(send(&rig, household("H", "b")).await, "", "{slug}");
        assert_eq!(replay(&rig, slug, State::Superseded).await.replayed, 0, "{slug}");
        assert_eq!(send(&rig, json!([household("H", ""), household("J", "a b")])).await, "b", "{slug}");
        assert_eq!(send(&rig, household("J", "")).await, "-a -b", "{slug}");
    }
}

#[tokio::test]
async fn a_member_of_two_households_goes_back_to_the_one_that_still_lists_it() {
    for (rig, slug) in rigs(|spec| spec).await {
        send(&rig, household("H", "a")).await;
        send(&rig, household("J", "a")).await;
        assert_eq!(send(&rig, household("J", "")).await, "a", "{slug}");
        assert!(rig.taken().last().unwrap().contains(r#""household":{"id":"H"}"#), "{slug}");
    }
}

#[tokio::test]
async fn an_absent_list_or_an_unreadable_member_leaves_it_to_a_person() {
    let edits = [json!({ "id": "H" }), json!({ "id": "H", "members": [{ "name": "no id" }] })];
    for (edit, why) in edits.into_iter().zip(["finds no list", "could not be read"]) {
        for (rig, slug) in rigs(|spec| spec).await {
            send(&rig, household("H", "a")).await;
            assert_eq!(send(&rig, edit.clone()).await, "", "{slug}");
            assert!(reason(&rig, slug, State::Held).await.contains(why), "{slug}");
            assert_eq!(send(&rig, household("H", "")).await, "-a", "{slug}");
            assert_eq!(rig.ledger(slug).await.held_withdrawals, 0, "{slug}");
        }
    }
}

#[tokio::test]
async fn members_that_are_known_by_their_place_are_withdrawn_only_from_the_end() {
    let by_place = |mut spec: PipelineSpec| {
        spec.id_path.take_if(|_| spec.each.is_some());
        spec
    };
    for (rig, slug) in rigs(by_place).await {
        send(&rig, household("H", "a b c")).await;
        assert_eq!(send(&rig, household("H", "a b")).await, "-c", "{slug}");
        assert_eq!(send(&rig, household("H", "b")).await, "b", "{slug}");
        assert!(reason(&rig, slug, State::Held).await.contains("known by its place"), "{slug}");
    }
}

#[tokio::test]
async fn an_older_version_of_a_parent_neither_removes_nor_adds() {
    let at = |version: u32, members| json!({ "id": "H", "v": version, "members": household("H", members)["members"] });
    let versioned = |spec: PipelineSpec| match (spec.follows(), &spec.each) {
        (Some(_), _) => spec,
        (None, Some(_)) => spec.version_path("$.household.v"),
        (None, None) => spec.version_path("$.v"),
    };
    for (rig, slug) in rigs(versioned).await {
        send(&rig, at(5, "a b")).await;
        assert_eq!(send(&rig, at(3, "a c")).await, "", "{slug}");
    }
}

#[tokio::test]
async fn a_parents_id_path_that_misses_is_a_reject_and_can_be_changed_only_while_there_are_no_members() {
    let by = |path: Option<&str>| {
        let mut spec = people().each("$.members", "household");
        spec.each.as_mut().unwrap().id_path = path.map(|path| Paths::One(path.into()));
        spec
    };
    let rig = Rig::with(by(Some("$.idd"))).await;
    assert_eq!(send(&rig, household("H", "a")).await, "");
    assert!(reason(&rig, PEOPLE, State::Dead).await.contains("`each.id_path` `$.idd` finds nothing"));
    rig.apply(by(Some("$.id"))).await.unwrap();
    replay(&rig, PEOPLE, State::Dead).await;
    assert_eq!(news(&rig).await, "a");
    for other in [None, Some("$.code")] {
        assert_eq!(rig.apply(by(other)).await.unwrap_err().problems()[0].key, "each.id_path");
    }
}
