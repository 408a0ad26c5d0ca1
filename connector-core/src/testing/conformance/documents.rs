use futures_util::future::join_all;

use super::support::*;
use crate::store::{Commit, DocumentQuery, DocumentWrite, Expect, LogEntry, LogQuery};

fn put(key: &str, expect: Expect, body: Option<&str>) -> Commit {
    Commit { documents: vec![DocumentWrite::new("kind", key, expect, body.map(Into::into))], ..Commit::default() }
}

async fn read(store: &Subject, key: &str) -> Option<(u64, String)> {
    store.documents(&DocumentQuery::one("kind", key)).await.unwrap().pop().map(|found| (found.revision, found.body))
}

pub async fn a_document_changes_only_at_the_expected_revision(store: Subject) {
    store.refuses(put("k", Expect::Revision(1), Some("a"))).await;
    store.write(put("k", Expect::Revision(0), Some("a"))).await;
    store.refuses(put("k", Expect::Revision(0), Some("b"))).await;
    store.write(put("k", Expect::Revision(1), Some("b"))).await;
    store.write(put("k", Expect::Any, Some("c\0"))).await;
    for stale in [0, 2] {
        store.refuses(put("k", Expect::Revision(stale), None)).await;
    }
    assert_eq!(read(&store, "k").await, Some((3, "c\0".into())));

    for expect in [Expect::Revision(3), Expect::Revision(0), Expect::Any] {
        store.write(put("k", expect, None)).await;
    }
    assert_eq!(read(&store, "k").await, None);
}

pub async fn of_concurrent_writes_to_one_revision_exactly_one_wins(store: Subject) {
    for revision in 0..2 {
        let write = put("k", Expect::Revision(revision), Some("a"));
        assert_eq!(join_all((0..6).map(|_| store.commit(&write))).await.iter().flatten().count(), 1);
    }
    assert_eq!(read(&store, "k").await, Some((2, "a".into())));
}

pub async fn documents_come_in_the_order_of_their_keys_and_a_prefix_is_plain_text(store: Subject) {
    for key in ["b", "a%é", "a_", "B", "a%\0", "a%"] {
        store.write(put(key, Expect::Any, Some(""))).await;
    }
    let keys = async |kind, prefix: Option<&str>| -> Vec<String> {
        let query = DocumentQuery { prefix: prefix.map(Into::into), ..DocumentQuery::all(kind) };
        store.documents(&query).await.unwrap().into_iter().map(|found| found.key).collect()
    };
    assert_eq!(keys("kind", None).await, ["B", "a%", "a%\0", "a%é", "a_", "b"]);
    assert_eq!(keys("kind", Some("a%")).await, ["a%", "a%\0", "a%é"]);
    assert!(keys("other", None).await.is_empty());
}

pub async fn log_entries_are_picked_and_paged_newest_first(store: Subject) {
    let full = LogEntry { tenant: Some("t".into()), subject: Some("s\0".into()), ..entry("log", "1\0") };
    let elsewhere = LogEntry { pipeline: Some(TWO), tenant: Some("u".into()), ..entry("log", "3") };
    store.append([full.clone(), LogEntry { pipeline: None, ..entry("log", "2") }, entry("other", "x")]).await;
    store.append([elsewhere]).await;

    let all = || LogQuery::new("log", 9);
    let found = store.entries(&all()).await.unwrap();
    assert!(found[2] == LogEntry { id: found[2].id, ..full } && found[1].pipeline.is_none());
    assert_eq!(store.logged(LogQuery::new("log", 2)).await, ["3", "2"]);
    assert_eq!(store.logged(LogQuery { before: Some(found[0].id), ..all() }).await, ["2", "1\0"]);
    assert_eq!(store.logged(LogQuery { tenant: Some("t".into()), ..all() }).await, ["1\0"]);
    assert_eq!(store.logged(LogQuery { pipeline: Some(TWO), ..all() }).await, ["3"]);
    assert_eq!(store.logged(LogQuery { subject: Some("s\0".into()), ..all() }).await, ["1\0"]);
    assert!(store.logged(LogQuery { pipeline: Some(TWO), tenant: Some("t".into()), ..all() }).await.is_empty());
}

pub async fn a_log_can_keep_only_its_newest_entries_for_a_pipeline(store: Subject) {
    store.append([LogEntry { pipeline: Some(TWO), ..entry("log", "two") }, entry("other", "x")]).await;
    for body in ["1", "2", "3"] {
        store.append([LogEntry { keep_last: Some(2), ..entry("log", body) }]).await;
    }
    assert_eq!(store.logged(LogQuery::new("log", 9)).await, ["3", "2", "two"]);
    assert_eq!(store.logged(LogQuery::new("other", 9)).await, ["x"]);
}
