//! Files that are dropped in a directory.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use connector_core::model::{Limits, RecordFilter, Timestamp};
use connector_core::{Clock, ErrorKind, State, async_trait};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::rig::*;
use crate::reading::workbook::{text, workbook};

async fn watch(rig: &Rig, folder: &TempDir, more: Value) {
    let transport = with(json!({ "kind": "folder", "path": folder.path() }), more);
    rig.save(json!({ "transport": transport, "id_path": "id" })).await;
}

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[tokio::test]
async fn files_of_every_format_are_taken_once_and_put_away() {
    let rig = Rig::new().await;
    let folder = TempDir::new().unwrap();
    let drop = |name: &str, content: &[u8]| fs::write(folder.path().join(name), content).unwrap();
    drop("a.csv", "\u{feff}id;name\r\n007;Zoë\r\n".as_bytes());
    drop("b.xlsx", &workbook(&[("People", &[text("id") + &text("name"), text("008") + &text("Lena")])]));
    drop("c.json", br#"[{"id":"009"}]"#);
    drop("d.jsonl", b"{\"id\":\"010\"}\n{\"id\":\"011\"}\n");
    for unready in [".hidden.csv", "~$b.xlsx", "e.csv.part"] {
        drop(unready, b"id\n666\n");
    }
    drop("empty.csv", b"");
    watch(&rig, &folder, json!({})).await;
    assert_eq!([rig.complete().await.records, rig.complete().await.records], [5, 0]);
    assert_eq!(rig.delivered_ids().await, "007 008 009 010 011");
    assert_eq!(names(folder.path()), [".hidden.csv", "done", "e.csv.part", "empty.csv", "~$b.xlsx"]);

    drop("a.csv", "id,name\n007,Zoë\n012,Omar\n".as_bytes());
    rig.complete().await;
    assert_eq!(rig.delivered_ids().await, "012");
    assert_eq!(names(&folder.path().join("done")), ["2-a.csv", "a.csv", "b.xlsx", "c.json", "d.jsonl"]);
}

/// Writes the rest of a file while the transport waits for it to settle.
struct SlowWriter(PathBuf);

#[async_trait]
impl Clock for SlowWriter {
    fn now(&self) -> Timestamp {
        Timestamp::default()
    }

    async fn sleep(&self, _: Duration) {
        if fs::read(&self.0).is_ok_and(|content| content == b"id\n12") {
            fs::write(&self.0, "id\n1234\n").unwrap();
        }
    }
}

#[tokio::test]
async fn a_file_that_is_still_being_written_waits_for_the_next_run() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("a.csv");
    fs::write(&file, "id\n12").unwrap();
    let rig = Rig::build(|builder| builder.clock(SlowWriter(file))).await;
    watch(&rig, &folder, json!({})).await;
    assert_eq!([rig.complete().await.records, rig.complete().await.records], [0, 1]);
    assert_eq!(rig.delivered_ids().await, "1234");
}

#[tokio::test]
async fn a_file_waits_for_a_minute_by_default() {
    let rig = Rig::new().await;
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a.csv"), "id\n7\n").unwrap();
    watch(&rig, &folder, json!({ "timeout": "20s" })).await;
    let run = rig.complete().await;
    assert_eq!((run.records, run.ended_at.unwrap().since(run.started_at).as_secs()), (1, 60));
}

#[tokio::test]
async fn a_file_that_changes_after_it_was_taken_is_read_again() {
    let rig = Rig::new().await;
    let folder = TempDir::new().unwrap();
    watch(&rig, &folder, json!({})).await;
    let mut writers = Vec::new();
    // The second is put away under another name.
    for start in ["id,name\n1,Am", "id,name\n3,Dia"] {
        writers.push(fs::File::create(folder.path().join("a.csv")).unwrap());
        writers.last().unwrap().write_all(start.as_bytes()).unwrap();
        rig.complete().await;
    }
    assert_eq!(rig.delivered_field("name").await, "Am Dia");
    for (mut writer, rest, whole) in [(&writers[0], "ina\n2,Noor\n", "Amina Noor"), (&writers[1], "llo\n", "Diallo")] {
        writer.write_all(rest.as_bytes()).unwrap();
        rig.complete().await;
        assert_eq!(rig.complete().await.records, 0);
        assert_eq!(rig.delivered_field("name").await, whole);
    }
    assert_eq!(names(&folder.path().join("done")), ["2-a.csv", "a.csv"]);

    fs::write(folder.path().join("b.csv"), "id,name\n1,Aminata\n").unwrap();
    rig.complete().await;
    writers[0].set_modified(SystemTime::UNIX_EPOCH).unwrap();
    rig.complete().await;
    (&writers[0]).write_all(b"4,Omar\n").unwrap();
    rig.complete().await;
    assert_eq!(rig.delivered_field("name").await, "Aminata Omar", "what a file said before undoes nothing");
}

#[tokio::test]
async fn an_object_that_holds_lists_is_no_record_unless_an_id_says_so() {
    let rig = Rig::new().await;
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a.json"), r#"{"count":1,"households":[{"id":"A"}]}"#).unwrap();
    fs::write(folder.path().join("b.json"), r#"{"id":"B","tags":["x"]}"#).unwrap();
    let transport = json!({ "kind": "folder", "path": folder.path() });
    rig.save(json!({ "transport": transport })).await;
    assert_eq!((rig.complete().await.rejects, rig.delivered_ids().await), (1, "B".into()));
    assert!(rig.dead_letters().await[0].contains("`$.households`"));

    rig.save(json!({ "transport": transport, "records_path": "households" })).await;
    rig.connector.replay(SLUG, &RecordFilter::all().state(State::Dead), Default::default()).await.unwrap();
    assert_eq!(rig.delivered_ids().await, "A");
}

#[tokio::test]
async fn a_file_that_is_broken_or_too_large_is_a_reject_and_holds_up_no_other() {
    let mut limits = Limits::default();
    limits.payload_bytes = 200;
    let rig = Rig::build(|builder| builder.limits(limits)).await;
    let folder = TempDir::new().unwrap();
    let large = format!("id\n{}", "1\n".repeat(200));
    for (name, content) in [("a.json", "[{"), ("b.csv", &large), ("c.csv", "id\n7\n"), ("notes.txt", "id\n8\n")] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    watch(&rig, &folder, json!({ "extensions": ["json", ".CSV"] })).await;
    let run = rig.complete().await;
    assert_eq!((run.records, run.rejects), (1, 2));
    assert_eq!(names(folder.path()), ["done", "notes.txt", "refused"]);
    assert_eq!(names(&folder.path().join("refused")), ["b.csv"]);
}

#[tokio::test]
async fn a_file_that_cannot_be_put_away_is_not_delivered_twice() {
    let rig = Rig::new().await;
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("a.csv"), "id\n7\n").unwrap();
    // Where the subfolder should go. It is empty, so it is not taken.
    fs::write(folder.path().join("done"), "").unwrap();
    watch(&rig, &folder, json!({})).await;
    assert!(rig.failure().await.contains("cannot be moved to `done`"));
    fs::remove_file(folder.path().join("done")).unwrap();
    assert_eq!(rig.complete().await.duplicates, 1);
    assert_eq!(rig.delivered_ids().await, "7");
}

#[tokio::test]
async fn a_missing_folder_is_named_and_a_tenant_may_watch_none() {
    let rig = Rig::new().await;
    let folder = TempDir::new().unwrap();
    let missing = json!({ "kind": "folder", "path": folder.path().join("missing") });
    let by_tenant = rig.connector.for_tenant("default").apply(spec(json!({ "transport": missing }))).await;
    assert_eq!(by_tenant.unwrap_err().kind(), ErrorKind::Settings);
    rig.save(json!({ "transport": missing })).await;
    assert!(rig.failure().await.contains("missing cannot be read"));
}
