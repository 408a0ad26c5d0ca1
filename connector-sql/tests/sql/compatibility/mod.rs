//! Databases and a manifest that a release wrote must go on working in every later one.
//!
//! The folder of a release that is out never changes. `CONNECTOR_TEST_KEEP_AS=0.2` writes the databases of a new one.

mod story;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use connector_core::RecordFilter;
use connector_core::manifest::{Manifest, json_schema};
use sea_orm::ConnectionTrait;
use serde_json::{Value, json};

use crate::support::Place;
use story::Story;

on_both_stores!(
    a_database_of_this_release_goes_on_working,
    a_database_of_0_1_goes_on_working,
    decimal_does_not_reach_a_number_cell_that_0_1_read,
    what_0_1_kept_in_the_clear_is_keyed_sealed_and_still_works,
);

const THIS_RELEASE: &str = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
const BESIDE_THE_DATABASE: [&str; 3] = ["master.key", "signing.pem", "token"];

fn folder_of(release: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/sql/compatibility").join(release)
}

fn every_key(release: &str) -> String {
    fs::read_to_string(folder_of(release).join("every-key.yaml")).unwrap()
}

fn kept_for(place: &Place, release: &str) -> PathBuf {
    folder_of(release).join(if matches!(place, Place::Sqlite(_)) { "sqlite" } else { "postgres" })
}

fn copy_keys(from: &Path, to: &Path) {
    for name in BESIDE_THE_DATABASE {
        fs::copy(from.join(name), to.join(name)).unwrap();
    }
}

async fn a_database_of_this_release_goes_on_working(place: &Place) {
    let (keys, manifest) = (tempfile::tempdir().unwrap(), every_key(THIS_RELEASE));
    Story::open(place.open().await, keys.path(), true).await.write(keys.path(), &manifest).await;
    if let Ok(release) = std::env::var("CONNECTOR_TEST_KEEP_AS") {
        require_every_kind_and_key(&manifest).await;
        let kept = kept_for(place, &release);
        assert!(!kept.exists(), "{release} has its databases already");
        fs::create_dir_all(&kept).unwrap();
        copy_keys(keys.path(), &kept);
        save(place, &kept).await;
    }
    Story::open(place.open().await, keys.path(), false).await.go_on(keys.path(), &manifest).await;
}

/// Puts the database of 0.1 in this place, and returns an empty place of the same kind.
async fn restore(place: &Place) -> Place {
    let kept = kept_for(place, "0.1");
    match place {
        Place::Sqlite(folder) => {
            fs::copy(kept.join("connector.db"), folder.path().join("connector.db")).unwrap();
            Place::sqlite()
        }
        Place::Postgres(_) => {
            place
                .connect()
                .await
                .execute_unprepared(&fs::read_to_string(kept.join("dump.sql")).unwrap())
                .await
                .unwrap();
            Place::postgres().await
        }
    }
}

async fn a_database_of_0_1_goes_on_working(place: &Place) {
    let (keys, fresh) = (tempfile::tempdir().unwrap(), restore(place).await);
    copy_keys(&kept_for(place, "0.1"), keys.path());
    let (store, _) = (place.open().await, fresh.open().await);
    assert_eq!(place.relations().await, fresh.relations().await, "a change of schema needs a migration");
    Story::open(store, keys.path(), false).await.go_on(keys.path(), &every_key("0.1")).await;
}

async fn decimal_does_not_reach_a_number_cell_that_0_1_read(place: &Place) {
    let keys = tempfile::tempdir().unwrap();
    copy_keys(&kept_for(place, "0.1"), keys.path());
    restore(place).await;
    // Every record becomes a row, and those of one payload come from a workbook.
    let bytes = |text: &str| {
        if matches!(place, Place::Sqlite(_)) { format!("CAST('{text}' AS BLOB)") } else { format!("'{text}'") }
    };
    let edits = format!(
        "UPDATE connector_arrivals SET original = {}; UPDATE connector_bodies SET body = {} WHERE id = (SELECT max(id) FROM connector_bodies)",
        bytes(r#"{"fee":"1.234"}"#),
        bytes("PK"),
    );
    place.connect().await.execute_unprepared(&edits).await.unwrap();
    let connector = Story::open(place.open().await, keys.path(), false).await.connector;
    let template = json!({ "fee": { "$path": "$.fee", "as": "number", "decimal": "," } });
    let draft = serde_json::from_value(json!({ "mapping": { "kind": "template", "template": template } })).unwrap();
    let trial = connector.try_draft(story::SLUG, &draft, &RecordFilter::all(), 99).await.unwrap();
    assert!(trial.failed == 1 && trial.passed > 1, "{trial:?}");
}

async fn what_0_1_kept_in_the_clear_is_keyed_sealed_and_still_works(place: &Place) {
    let keys = tempfile::tempdir().unwrap();
    copy_keys(&kept_for(place, "0.1"), keys.path());
    restore(place).await;
    /// It only has the name of a credential, and the records hold it.
    const FILTER: &str = "2026-q3-cash-transfer";
    let (listener, database) = (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), place.connect().await);
    let url = format!("http://{}/rows?token=CANARY1&a=1&card_token={FILTER}", listener.local_addr().unwrap());
    let echo = async |uri: axum::http::Uri, headers: axum::http::HeaderMap| {
        json!([{ "id": 1, "card": FILTER, "ok": uri.query().unwrap().ends_with("&token=CANARY1") && headers["x-api-key"] == "CANARY2" }])
            .to_string()
    };
    tokio::spawn(async move { axum::serve(listener, axum::Router::new().fallback(echo)).await });
    let source = json!({ "kind": "rest", "url": url, "headers": { "X-Api-Key": "CANARY2" } }).to_string();
    // The survey gets credentials in plain text, and the export becomes a tenant's with a receiver on loopback.
    let receiver = json!({ "kind": "http", "url": url.split('?').next() }).to_string();
    for (slug, old, new) in [
        ("survey", r#"{"kind":"counter"}"#, &source[..]),
        ("export", r#""tenant":"default""#, r#""tenant":"south""#),
        ("export", r#"{"kind":"receiver","#, &receiver.replace('}', ",")),
    ] {
        let edit = match place {
            Place::Sqlite(_) => {
                format!("CAST(replace(CAST(body AS TEXT), '{old}', '{new}') AS BLOB) WHERE CAST(name AS TEXT)")
            }
            Place::Postgres(_) => {
                format!("convert_to(replace(convert_from(body, 'UTF8'), '{old}', '{new}'), 'UTF8') WHERE name")
            }
        };
        database.execute_unprepared(&format!("UPDATE connector_documents SET body = {edit} = '{slug}'")).await.unwrap();
    }
    database.close().await.unwrap();
    assert!(place.holds_digest_of("erased").await && place.holds(b"CANARY").await);

    let connector = Story::open(place.open().await, keys.path(), false).await.connector;
    assert!(!place.holds_digest_of("erased").await && !place.holds(b"CANARY").await);
    assert_eq!(connector.push(story::SLUG, &json!({ "id": "erased" })).await.unwrap().duplicates, 1);
    let alias = connector.erase(story::SLUG, "erased").await.unwrap().alias;
    assert_eq!(connector.search(&alias, 9).await.unwrap().len(), 1);
    assert_eq!(connector.fetch("survey").await.unwrap().error, None);
    assert!(place.holds(format!(r#""card":"{FILTER}","id":1,"ok":true"#).as_bytes()).await);

    let fault = connector.deliver_due("export").await.unwrap().fault.unwrap();
    assert!(fault.reason.contains("a tenant chose"), "{fault:?}");
    assert_eq!(connector.status("export").await.unwrap().backlog(), 1);
}

async fn save(place: &Place, kept: &Path) {
    match place {
        Place::Sqlite(folder) => {
            connector_sqlite::backup(folder.path().join("connector.db"), kept.join("connector.db")).await.unwrap();
        }
        Place::Postgres(schema) => {
            let name = crate::support::column::<String>(&place.connect().await, "SELECT current_schema()::text").await;
            let options = ["--inserts", "--no-owner", "--no-privileges", "--schema", &name[0], &schema.url()];
            let dump = Command::new("pg_dump").args(options).output().unwrap();
            assert!(dump.status.success(), "{}", String::from_utf8_lossy(&dump.stderr));
            // What is left can be run by any driver, in any schema.
            let dump = String::from_utf8(dump.stdout).unwrap().replace(&format!("{}.", name[0]), "");
            let left_out = ["--", "\\", "SET ", "SELECT pg_catalog.set_config", "CREATE SCHEMA"];
            let is_kept = |line: &&str| !line.is_empty() && !left_out.iter().any(|start| line.starts_with(start));
            fs::write(kept.join("dump.sql"), dump.lines().filter(is_kept).collect::<Vec<_>>().join("\n") + "\n")
                .unwrap();
        }
    }
}

/// Every object in a value, at any depth.
fn objects(value: &Value) -> Vec<&serde_json::Map<String, Value>> {
    match value {
        Value::Object(members) => members.values().flat_map(objects).chain([members]).collect(),
        Value::Array(items) => items.iter().flat_map(objects).collect(),
        _ => Vec::new(),
    }
}

/// A release's manifest is frozen with its databases, so that is the last moment to add to it.
async fn require_every_kind_and_key(manifest: &str) {
    let (store, keys) = (connector_sqlite::open_in_memory().await.unwrap(), tempfile::tempdir().unwrap());
    let kinds = Story::open(store, keys.path(), false).await.connector.kinds();
    let manifest = serde_json::to_value(Manifest::parse(manifest).unwrap().pipelines()).unwrap();
    let objects_used = objects(&manifest);
    let keys_used = objects_used.iter().flat_map(|object| object.keys().map(String::as_str));
    let kinds_used = objects_used.iter().filter_map(|object| object.get("kind")?.as_str());
    let used: BTreeSet<_> =
        keys_used.chain(kinds_used).chain(["pipelines", "$schema", "counter", "receiver"]).collect();

    let schema = json_schema(&kinds);
    let keys_known = objects(&schema).into_iter().filter_map(|object| object.get("properties")?.as_object());
    let known = keys_known.flat_map(|keys| keys.keys()).chain(kinds.iter().map(|kind| &kind.name));
    assert_eq!(known.filter(|name| !used.contains(name.as_str())).collect::<BTreeSet<_>>(), BTreeSet::new());
}
