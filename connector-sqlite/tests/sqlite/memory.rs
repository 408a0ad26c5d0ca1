//! A database in memory has two connections: the store's own, and the host's.

use connector_core::Store;
use connector_core::model::PipelineKey;
use connector_core::store::{Commit, DocumentQuery, DocumentWrite, Expect, Staged};
use connector_sqlite::sea_orm::TransactionTrait;
use connector_sqlite::{open_in_memory, push_in};

#[tokio::test]
async fn the_hosts_connection_is_to_the_same_database_and_no_other_store_sees_it() {
    let store = open_in_memory().await.unwrap();
    let other = open_in_memory().await.unwrap();
    let mut commit = Commit::default();
    commit.documents.push(DocumentWrite::new("note", "a", Expect::Any, Some("x".into())));
    store.commit(&commit).await.unwrap();

    let transaction = store.connection().begin().await.unwrap();
    push_in(&transaction, &Staged::new(PipelineKey(1), "[]".into())).await.unwrap();
    transaction.commit().await.unwrap();
    for (store, rows) in [(store, 1), (other, 0)] {
        assert_eq!(store.documents(&DocumentQuery::all("note")).await.unwrap().len(), rows);
        assert_eq!(store.outbox(&[], 9).await.unwrap().len(), rows);
    }
}
