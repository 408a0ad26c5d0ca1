//! One id with different content, in one table or under one parent.

use connector_core::engine::{ReplayOptions, Upload};
use connector_core::model::RecordFilter;
use connector_core::splitter::{parts, twins};
use serde_json::json;

use super::stored::replay;
use super::{read, records, reject_at, spec};
use crate::support::{PEOPLE, Rig};

const TABLE: &str = "id,name,edit\na,Abebe,1\nb,Zoé,2\nc,Selam,1\nc,Selam,1\nb,Amina,1\n";

#[test]
fn rows_with_one_id_and_different_content_name_each_other() {
    let items = read(json!({ "id_path": "id" }), "a.csv", TABLE);
    assert!(reject_at(&items, 3).starts_with("row 6 has the same id") && reject_at(&items, 6).starts_with("row 3 has"));
    assert_eq!(items.iter().filter(|(_, item)| item.is_ok()).count(), 2, "the repeated row is left out");
    for more in [
        json!({ "id_path": "id", "version_path": "edit" }),
        json!({ "id_path": "id", "ignore_paths": ["NAME", "edit"] }),
    ] {
        let items = read(more, "a.csv", TABLE);
        assert!(
            items.len() == 5
                && items.iter().all(|(_, it)| it.as_ref().err().is_none_or(|why| why.ends_with("came before")))
        );
    }
    let edits = read(json!({ "id_path": "id" }), "a.json", r#"[{"id":"b","n":1},{"id":"b","n":2}]"#);
    assert_eq!(records(edits).len(), 2);
}

#[test]
fn so_do_members_of_one_parent_but_not_of_two() {
    let parents = json!([{ "m": [{ "id": "a" }, 7, { "id": "b", "n": 1 }, { "id": "b", "n": 2 }] }, { "m": { "id": "a", "n": 3 } }]);
    let items = read(json!({ "id_path": "id", "each": { "path": "$.m" } }), "a.json", parents.to_string());
    let starts = items.iter().map(|(_, item)| item.as_ref().map_or_else(|reason| &reason[..10], |_| "a record"));
    assert_eq!(Vec::from_iter(starts), ["a record", "the member", "member 4 o", "member 3 o", "a record"]);
}

#[tokio::test]
async fn only_a_choice_or_a_version_settles_them() {
    for is_chosen in [true, false] {
        let rig = Rig::with(spec(json!({ "id_path": "id" }))).await;
        rig.push_bytes(PEOPLE, Upload::new(TABLE).file_name("a.csv")).await.unwrap();
        replay(&rig).await;
        assert_eq!(rig.states(PEOPLE).await, "delivered dead delivered dead");
        if is_chosen {
            let mut zoe = RecordFilter::all();
            zoe.ids = vec![rig.all(PEOPLE).await[1].id];
            rig.replay(PEOPLE, &zoe, ReplayOptions::default()).await.unwrap();
        } else {
            rig.apply(spec(json!({ "id_path": "id", "version_path": "edit" }))).await.unwrap();
        }
        replay(&rig).await;
        assert_eq!(rig.taken().last().unwrap(), r#"{"id":"b","name":"Zoé","edit":"2"}"#);
    }
}

#[test]
fn they_are_found_across_the_parts_of_a_large_table() {
    let filler = String::from_iter((0..1200).map(|id| format!("{id},{}\n", "x".repeat(1000))));
    let body = format!("id,name\nb,Zoé\n{filler}b,Amina\n");
    let settings = json!({ "id_path": "id" });
    let spec = spec(settings.clone());
    let name = Some("a.csv");
    let found = twins(body.as_bytes(), &spec, name);
    let items =
        Vec::from_iter(parts(body.as_bytes(), &spec, name, 400_000).unwrap().map(Result::unwrap).flat_map(|part| {
            let mut upload = Upload::new(part.body).file_name("a.csv");
            (upload.rows_before, upload.twins) = (part.rows_before, found.clone());
            super::preview(settings.clone(), upload)
        }));
    assert!(reject_at(&items, 2).starts_with("row 1203 has"));
    assert_eq!(items, read(settings, "a.csv", &body));
}

#[tokio::test]
async fn a_replay_finds_them_among_rejects_that_had_another_fault() {
    let members = r#"{"m":[{"key":"a","n":1},{"key":"b"},{"key":"a","n":2}]}"#.as_bytes();
    let each = |id| json!({ "id_path": id, "each": { "path": "$.m" } });
    let encoded = json!({ "id_path": "key", "format": { "encoding": "latin1" } });
    let cases: [(_, &[u8], _, _); 4] = [
        ("a.csv", b"key,n\na,1\nb,1\na,2", json!({ "id_path": "id" }), json!({ "id_path": "key" })),
        ("a.csv", b"key,n\na,\xe8\nb,\xe8\na,\xe9", json!({ "id_path": "key" }), encoded),
        ("a.csv", b"key,m,n\na,1,1\nb,1,1\na,1,2", json!({ "id_path": "m" }), json!({ "id_path": ["key", "m"] })),
        ("a.json", members, each("id"), each("key")),
    ];
    for (name, body, before, after) in cases {
        let rig = Rig::with(spec(before)).await;
        rig.push_bytes(PEOPLE, Upload::new(body).file_name(name)).await.unwrap();
        rig.apply(spec(after)).await.unwrap();
        rig.replay(PEOPLE, &RecordFilter::all(), ReplayOptions::default().force(true)).await.unwrap();
        replay(&rig).await;
        assert_eq!(rig.states(PEOPLE).await, "dead superseded dead delivered", "{}", body.escape_ascii());
        assert!(rig.all(PEOPLE).await[0].error.as_ref().unwrap().contains("has the same id"));
    }
}

#[tokio::test]
async fn so_it_does_across_the_parts_of_one_file_but_not_of_two() {
    let rig = Rig::with(spec(json!({ "id_path": "id" }))).await;
    for (rows, rows_before) in [("a,1\nb,1", 0), ("c,1", 2), ("a,2", 3), ("b,2", 0)] {
        let mut upload = Upload::new(format!("key,n\n{rows}")).file_name("a.csv");
        upload.rows_before = rows_before;
        rig.push_bytes(PEOPLE, upload).await.unwrap();
    }
    rig.apply(spec(json!({ "id_path": "key" }))).await.unwrap();
    replay(&rig).await;
    assert!(rig.states(PEOPLE).await.starts_with("dead superseded superseded dead superseded"));
    assert!(rig.all(PEOPLE).await[0].error.as_ref().unwrap().starts_with("row 5 has the same id"));
}
