//! Parents in which `each` finds no members.

use serde_json::{Value, json};

use super::listing::{Listing, by_page};
use super::rig::*;

fn household(id: usize, members: Option<Value>) -> Value {
    let mut household = json!({ "id": id, "at": format!("2027-01-14T{:02}:00:00Z", id % 24) });
    members.into_iter().for_each(|members| household["members"] = members);
    household
}

async fn read(rig: &Rig, households: Vec<Value>, path: &str) -> Peer {
    let source = rig.source(move |asked, _| ok(Listing::cut(&households, asked))).await;
    follow(rig, &source, path).await;
    source
}

async fn follow(rig: &Rig, source: &Peer, path: &str) {
    let transport = json!({ "paging": by_page(20), "cursor": by_time(json!({})) });
    rig.save(with(rest(source, transport), json!({ "each": { "path": path } }))).await;
}

#[tokio::test]
async fn parents_without_members_are_counted_once_and_are_no_fault() {
    let rig = Rig::new().await;
    let members = |id| [json!([{ "id": "M" }]), json!([]), json!(null)].into_iter().nth(id);
    let _source = read(&rig, Vec::from_iter((0..90).map(|id| household(id, members(id)))), "members").await;
    for new in [89, 0] {
        let run = rig.complete().await;
        let status = rig.status().await;
        assert_eq!((run.childless, status.childless, status.received, status.fault), (new, 89, 1, None));
    }
}

#[tokio::test]
async fn a_path_that_matches_in_none_of_50_is_a_fault_until_it_is_corrected() {
    for (count, is_fault) in [(49, false), (50, true)] {
        let rig = Rig::new().await;
        let households = (0..count).map(|id| household(id, Some(json!([{ "id": id }]))));
        let source = read(&rig, households.collect(), "member").await;
        for _ in 0..2 {
            rig.complete().await;
            assert_eq!(rig.status().await.fault.is_some_and(|it| it.reason.contains("`each.path`")), is_fault);
        }
        follow(&rig, &source, "members").await;
        assert_eq!((rig.complete().await.records, rig.status().await.fault), (count as u64, None));
    }
}

#[tokio::test]
async fn parents_that_are_pushed_one_at_a_time_add_up_to_the_fault() {
    let rig = Rig::new().await;
    rig.save(json!({ "transport": { "kind": "push" }, "each": { "path": "members" } })).await;
    for id in 0..50 {
        assert_eq!(rig.status().await.fault, None);
        assert_eq!(rig.connector.push(SLUG, &household(id, None)).await.unwrap().childless, 1);
    }
    assert!(rig.status().await.fault.unwrap().reason.contains("none of the last 50 parents"));
    rig.connector.push(SLUG, &household(50, Some(json!([])))).await.unwrap();
    assert_eq!(rig.status().await.fault, None);
}
