use std::fs;
use std::path::Path;

use connector_core::model::Category;
use serde_json::{Value, json};

use super::{DELIVERED, Sender, THREE, WAITING, spec};

const THREE_LINES: &str = "{\"id\":\"R1\"}\n{\"id\":\"R2\"}\n{\"id\":\"R3\"}\n";

fn to_file(path: &Path) -> Value {
    json!({ "kind": "file", "path": path })
}

#[tokio::test]
async fn records_are_appended_one_a_line_to_a_private_file_that_can_be_moved_away() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out/people.jsonl");
    let sender = Sender::new(&to_file(&path)).await;
    sender.send("{\r\n  \"fee\": 2.50,\r\n  \"note\": \"a\\nb\"\r\n}").await;
    sender.send(THREE).await;
    assert_eq!(fs::read_to_string(&path).unwrap(), format!("{}\n{THREE_LINES}", r#"{"fee":2.50,"note":"a\nb"}"#));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(&path).unwrap()) & 0o777, 0o600);

    fs::rename(&path, folder.path().join("yesterday.jsonl")).unwrap();
    sender.send(THREE).await;
    assert_eq!(fs::read_to_string(&path).unwrap(), THREE_LINES);
}

#[tokio::test]
async fn a_line_that_a_crash_left_unfinished_spoils_no_later_record() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("people.jsonl");
    fs::write(&path, r#"{"id":"R"#).unwrap();
    Sender::new(&to_file(&path)).await.send(THREE).await;
    assert_eq!(fs::read_to_string(&path).unwrap(), format!("{{\"id\":\"R\n{THREE_LINES}"));
}

#[tokio::test]
async fn records_wait_while_the_file_cannot_be_opened() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("people.jsonl");
    fs::create_dir(&path).unwrap();
    let sender = Sender::new(&to_file(&path)).await;
    assert_eq!(sender.send(THREE).await.fault.unwrap().category, Category::Configuration);
    assert_eq!(sender.outcomes().await, [WAITING; 3]);
    fs::remove_dir(&path).unwrap();
    sender.deliver_later().await;
    assert_eq!(sender.outcomes().await, [DELIVERED; 3]);
}

#[tokio::test]
async fn a_tenant_cannot_write_to_the_servers_disk() {
    let folder = tempfile::tempdir().unwrap();
    let spec = spec(&to_file(&folder.path().join("people.jsonl")), json!({ "tenant": "north" }));
    let error = Sender::idle().await.rig.for_tenant("north").apply(spec).await.unwrap_err();
    assert!(error.to_string().contains("only the deployment's administrator"), "{error}");
}
