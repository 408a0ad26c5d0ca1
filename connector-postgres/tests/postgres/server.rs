//! What needs a server of its own: wake-ups, TLS and outages.

use std::time::Duration;

use connector_core::model::PipelineKey;
use connector_core::store::{Commit, DocumentQuery, DocumentWrite, Expect, Staged};
use connector_core::{ErrorKind, Result, Store};
use connector_postgres::sea_orm::TransactionTrait;
use connector_postgres::{SqlStore, open, push_in};
use tokio::time::timeout;

use crate::cluster::Cluster;

async fn write(store: &SqlStore, key: &str) -> Result<()> {
    let mut commit = Commit::default();
    commit.documents.push(DocumentWrite::new("note", key, Expect::Any, Some(String::new())));
    store.commit(&commit).await.map(drop)
}

async fn hears(store: &SqlStore) {
    timeout(Duration::from_secs(60), store.changed()).await.expect("a wake-up");
}

async fn hears_nothing(store: &SqlStore) -> bool {
    timeout(Duration::from_millis(300), store.changed()).await.is_err()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_wakes_other_processes_but_not_its_own() {
    let cluster = Cluster::new();
    let (listening, other) = (open(&cluster.url).await.unwrap(), open(&cluster.url).await.unwrap());
    // The first wake-up says that the listening has begun.
    hears(&listening).await;
    write(&listening, "own").await.unwrap();
    assert!(hears_nothing(&listening).await);
    write(&other, "other").await.unwrap();
    hears(&listening).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_push_in_the_outbox_wakes_workers_when_its_transaction_commits() {
    let cluster = Cluster::new();
    let store = open(&cluster.url).await.unwrap();
    hears(&store).await;
    let transaction = store.connection().begin().await.unwrap();
    push_in(&transaction, &Staged::new(PipelineKey(1), "[]".into())).await.unwrap();
    assert!(hears_nothing(&store).await);
    transaction.commit().await.unwrap();
    hears(&store).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_store_outlasts_a_crash_of_its_server_and_listens_again() {
    let cluster = Cluster::new();
    let (listening, other) = (open(&cluster.url).await.unwrap(), open(&cluster.url).await.unwrap());
    hears(&listening).await;
    write(&listening, "before").await.unwrap();

    cluster.run("crash");
    assert_eq!(write(&other, "during").await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(open(&cluster.url).await.unwrap_err().kind(), ErrorKind::Unavailable);

    cluster.run("start");
    hears(&listening).await;
    write(&other, "since").await.unwrap();
    hears(&listening).await;
    let notes = listening.documents(&DocumentQuery::all("note")).await.unwrap();
    assert_eq!(notes.iter().map(|note| note.key.as_str()).collect::<Vec<_>>(), ["before", "since"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_is_used_when_the_url_asks_and_the_certificate_is_checked() {
    let cluster = Cluster::new();
    let refusal = async |url: String| open(url).await.unwrap_err().to_string();
    assert!(refusal(format!("{}?sslmode=require", cluster.url)).await.contains("TLS"));

    cluster.run("secure");
    let by_name = cluster.url.replace("127.0.0.1", "localhost");
    let trusting = format!("sslmode=verify-full&sslrootcert={}/data/server.crt", cluster.folder.display());
    assert!(refusal(format!("{by_name}?sslmode=verify-full")).await.contains("UnknownIssuer"));
    assert!(refusal(format!("{}?{trusting}", cluster.url)).await.contains("not valid for name"));

    let store = open(format!("{by_name}?{trusting}")).await.unwrap();
    let encrypted = sqlx::query_scalar::<_, bool>("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()");
    assert!(encrypted.fetch_one(store.connection().get_postgres_connection_pool()).await.unwrap());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_wrong_password_or_database_is_named_as_a_setting_to_fix() {
    let cluster = Cluster::new();
    let wrong_password = cluster.url.replacen("connector:", "connector:CANARY", 1);
    for (url, cause) in [(wrong_password, "password authentication failed"), (format!("{}x", cluster.url), "postgresx")]
    {
        let error = open(url).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert!(error.to_string().contains(cause) && !format!("{error:?}").contains("CANARY"), "{error}");
    }
}

#[tokio::test]
async fn a_url_that_cannot_be_read_is_refused_without_quoting_it() {
    let error = open("postgres://user:CANARY/@127.0.0.1:port/db").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert!(!format!("{error:?}").contains("CANARY"));
}
