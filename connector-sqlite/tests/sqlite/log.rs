//! The write-ahead log and the file, beside readers that last.

use std::path::Path;
use std::time::Duration;

use connector_core::Store;
use connector_core::store::{Commit, DocumentWrite, Erasure, Expect};
use connector_sqlite::{SqlStore, open};
use rusqlite::Connection;

async fn write(store: &SqlStore, key: impl ToString, body: Option<String>) {
    let mut commit = Commit::default();
    commit.documents.push(DocumentWrite::new("note", key.to_string(), Expect::Any, body));
    store.commit(&commit).await.unwrap();
}

/// It holds its view of the database until it is dropped.
fn reader(path: &Path) -> Connection {
    let connection = Connection::open(path).unwrap();
    connection.busy_timeout(Duration::from_secs(60)).unwrap();
    connection.execute_batch("BEGIN; SELECT count(*) FROM connector_documents").unwrap();
    connection
}

#[tokio::test]
async fn the_log_stays_under_its_bound_though_somebody_is_always_reading() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("connector.db");
    let store = open(&path).await.unwrap();
    let mut longest = 0;
    let writing = async {
        for nth in 0..36_u8 {
            write(&store, "a", Some(char::from(b'A' + nth).to_string().repeat(8 << 20))).await;
            longest = folder.path().join("connector.db-wal").metadata().unwrap().len().max(longest);
        }
    };
    let reading = async {
        let mut _last = reader(&path);
        loop {
            tokio::time::sleep(Duration::from_millis(50)).await;
            _last = reader(&path);
        }
    };
    tokio::select! { () = writing => {}, () = reading => {} }
    assert!(longest < 256 << 20, "{longest}");
}

#[tokio::test]
async fn writes_go_on_while_a_scrub_waits_for_a_reader() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("connector.db");
    let store = open(&path).await.unwrap();
    let reading = reader(&path);
    write(&store, "a", None).await;
    write(&store, "a", Some("x".into())).await;
    let writing = async {
        for nth in 0..3 {
            write(&store, nth, Some("x".into())).await;
        }
        drop(reading);
    };
    tokio::join!(store.scrub(), writing).0.unwrap();
}

#[tokio::test]
async fn copies_of_rows_in_the_unused_part_of_pages_are_cleared_and_the_rest_is_intact() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("connector.db");
    let store = open(&path).await.unwrap();
    // Without `secure_delete`, every deleted row is such a copy.
    let careless = Connection::open(&path).unwrap();
    careless
        .execute_batch(
            "PRAGMA secure_delete = OFF; CREATE TABLE notes (body);
             INSERT INTO notes VALUES ('kept'), ('canary'); DELETE FROM notes WHERE body = 'canary'",
        )
        .unwrap();
    // Closing the file here would drop this process's locks on it.
    let is_in_file =
        || std::process::Command::new("grep").args(["-q", "canary"]).arg(&path).status().unwrap().success();
    store.scrub().await.unwrap();
    assert!(is_in_file());

    let mut erasure = Erasure::default();
    erasure.words.push("canary".into());
    let mut commit = Commit::default();
    commit.erasures.push(erasure);
    store.commit(&commit).await.unwrap();
    store.scrub().await.unwrap();
    careless.execute_batch("INSERT INTO notes VALUES ('a'); PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    assert!(!is_in_file());
    let text = |query| careless.query_row(query, [], |row| row.get::<_, String>(0)).unwrap();
    assert_eq!([text("PRAGMA integrity_check"), text("SELECT group_concat(body) FROM notes")], ["ok", "kept,a"]);
}
