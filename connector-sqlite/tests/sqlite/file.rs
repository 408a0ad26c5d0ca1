//! What is particular to a database in a file: opening it, scrubbing it and backing it up.

use std::fs;
use std::path::Path;

use connector_core::store::{Commit, DocumentQuery, DocumentWrite, Expect};
use connector_core::{ErrorKind, Store};
use connector_sqlite::sea_orm::{ConnectionTrait, TransactionTrait};
use connector_sqlite::{SqlStore, backup, from_connection, open};
use sqlx::sqlite::{SqliteConnectOptions, SqlitePool, SqliteSynchronous};

async fn write(store: &SqlStore, keys: &[&str], body: Option<String>) {
    let mut commit = Commit::default();
    commit.documents.extend(keys.iter().map(|key| DocumentWrite::new("note", *key, Expect::Any, body.clone())));
    store.commit(&commit).await.unwrap();
}

async fn revisions(store: &SqlStore) -> Vec<u64> {
    store.documents(&DocumentQuery::all("note")).await.unwrap().iter().map(|note| note.revision).collect()
}

fn found_in(folder: &Path, text: &str) -> bool {
    let holds = |bytes: Vec<u8>| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    fs::read_dir(folder).unwrap().any(|file| holds(fs::read(file.unwrap().path()).unwrap()))
}

#[tokio::test]
async fn commits_go_to_a_write_ahead_log_that_is_synced_in_full() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path().join("connector.db")).await.unwrap();
    let settings = sqlx::query_as("SELECT journal_mode, synchronous FROM pragma_journal_mode, pragma_synchronous");
    let found: (String, i64) = settings.fetch_one(store.connection().get_sqlite_connection_pool()).await.unwrap();
    assert_eq!(found, ("wal".into(), 2));
}

#[tokio::test]
async fn a_host_that_reads_and_then_writes_on_the_stores_connection_is_never_overtaken() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path().join("connector.db")).await.unwrap();
    store.connection().execute_unprepared("CREATE TABLE visits (id)").await.unwrap();
    let keep_writing = async {
        loop {
            write(&store, &["a"], Some("x".into())).await;
        }
    };
    let host = async {
        for _ in 0..50 {
            let transaction = store.connection().begin().await.unwrap();
            transaction.execute_unprepared("SELECT count(*) FROM visits").await.unwrap();
            transaction.execute_unprepared("INSERT INTO visits VALUES (1)").await.unwrap();
            transaction.commit().await.unwrap();
        }
    };
    tokio::select! { () = keep_writing => {}, () = host => {} }
    assert!(revisions(&store).await[0] > 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_new_database_its_folder_and_its_backup_are_for_their_owner_alone() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let data = folder.path().join("a folder?#%20é");
    let _store = open(data.join("connector.db")).await.unwrap();
    backup(data.join("connector.db"), data.join("copy.db")).await.unwrap();
    let mode = |name| fs::metadata(data.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([".", "connector.db", "connector.db-wal", "copy.db"].map(mode), [0o700, 0o600, 0o600, 0o600]);
}

#[tokio::test]
async fn a_path_that_is_no_database_is_named_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let (sheet, text) = (folder.path().join("people.csv"), "id,name\n".repeat(100));
    fs::write(&sheet, &text).unwrap();
    for path in [&sheet, folder.path(), &sheet.join("below")] {
        let error = open(path).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
        assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    }
    assert_eq!(fs::read_to_string(sheet).unwrap(), text);
}

#[tokio::test]
async fn a_file_of_a_newer_release_keeps_every_byte() {
    let folder = tempfile::tempdir().unwrap();
    let (path, copy) = (folder.path().join("connector.db"), folder.path().join("copy.db"));
    let store = open(&path).await.unwrap();
    store.connection().execute_unprepared("INSERT INTO connector_migrations VALUES (999)").await.unwrap();
    // A backup has no write-ahead log, so even turning that on would show.
    backup(&path, &copy).await.unwrap();
    let before = fs::read(&copy).unwrap();
    assert!(open(&copy).await.unwrap_err().to_string().contains("newer release"));
    assert!(fs::read(&copy).unwrap() == before);
}

#[tokio::test]
async fn a_connection_that_does_not_sync_its_commits_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let options = SqliteConnectOptions::new().filename(folder.path().join("host.db")).create_if_missing(true);
    let pool = SqlitePool::connect_lazy_with(options.synchronous(SqliteSynchronous::Normal));
    assert!(from_connection(pool.into()).await.unwrap_err().to_string().contains("synchronous=FULL"));
}

#[tokio::test]
async fn a_scrub_leaves_no_copy_of_what_was_wiped() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path().join("connector.db")).await.unwrap();
    write(&store, &["short"], Some("CANARY".into())).await;
    write(&store, &["long"], Some("CANARY".repeat(5000))).await;
    store.scrub().await.unwrap();
    write(&store, &["short", "long"], None).await;
    assert!(found_in(folder.path(), "CANARY"));
    store.scrub().await.unwrap();
    assert!(!found_in(folder.path(), "CANARY"));
}

#[tokio::test]
async fn a_backup_of_a_live_database_holds_one_moment_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("connector.db");
    let store = open(&path).await.unwrap();
    let write_both = async || write(&store, &["a", "z"], Some("x".repeat(100_000))).await;
    write_both().await;
    let keep_writing = async {
        loop {
            write_both().await;
        }
    };
    let back_up = async {
        for nth in 0..5 {
            let (before, copy) = (revisions(&store).await, folder.path().join(format!("{nth}.db")));
            backup(&path, &copy).await.unwrap();
            let copied = revisions(&open(&copy).await.unwrap()).await;
            assert!(copied[0] == copied[1] && copied[0] >= before[0]);
        }
    };
    tokio::select! { () = keep_writing => {}, () = back_up => {} }
}

#[tokio::test]
async fn a_backup_overwrites_nothing_and_leaves_nothing_when_it_fails() {
    let folder = tempfile::tempdir().unwrap();
    let [database, other, copy] = ["connector.db", "other.txt", "copy.db"].map(|name| folder.path().join(name));
    assert_eq!(backup(&database, &copy).await.unwrap_err().kind(), ErrorKind::NotFound);
    let _store = open(&database).await.unwrap();
    fs::write(&other, "x".repeat(1000)).unwrap();
    assert!(backup(&database, &other).await.is_err() && backup(&database, &database).await.is_err());
    assert_eq!(fs::read(&other).unwrap().len(), 1000);
    assert!(backup(&other, &copy).await.is_err());
    assert!(!copy.exists());
}
