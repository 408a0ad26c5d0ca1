//! Rows that PostgreSQL commits after others with higher cursor values.

use std::collections::BTreeMap;

use futures_util::StreamExt;
use sea_orm::{ConnectionTrait, DatabaseTransaction, TransactionTrait};
use serde_json::{Value, json};

use super::Host;
use crate::cluster::Cluster;
use crate::support::{Place, column, seeds};

const STAMPED: &str = "ALTER TABLE people ALTER n SET DEFAULT nextval('numbers'), ALTER changed SET DEFAULT now()";

fn cursors() -> [Value; 2] {
    [json!({ "kind": "sequence", "path": "n" }), json!({ "kind": "time", "path": "changed", "overlap": "0s" })]
        .map(|cursor| json!({ "cursor": cursor }))
}

async fn stamp(host: &Host) {
    host.run(&format!("CREATE SEQUENCE numbers; {STAMPED}")).await;
}

fn insert(id: &str) -> String {
    format!("INSERT INTO people (id) VALUES ('{id}')")
}

impl Host {
    async fn begin(&self, statement: &str) -> DatabaseTransaction {
        let transaction = self.database.begin().await.unwrap();
        transaction.execute_unprepared(statement).await.unwrap();
        transaction
    }

    async fn position(&self) -> Option<String> {
        self.connector.status("people").await.unwrap().position
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_reader_with_no_other_rights_waits_for_what_a_snapshot_does_not_show() {
    let cluster = Cluster::new();
    let mut host = Host::at(cluster.url.clone()).await;
    stamp(&host).await;
    host.run("CREATE ROLE reader LOGIN PASSWORD 'p'; GRANT SELECT ON people TO reader").await;
    host.read_at(format!("{}?user=reader&password=p", cluster.url));
    for (nth, settings) in cursors().into_iter().enumerate() {
        // The quick one has the lower id, so the slow one lies beyond the snapshot.
        let quick = host.begin("SELECT txid_current()").await;
        let slow =
            host.begin(&format!("INSERT INTO people (id, changed) VALUES ('slow{nth}', clock_timestamp())")).await;
        let stamped_later = format!("INSERT INTO people (id, changed) VALUES ('quick{nth}', clock_timestamp())");
        quick.execute_unprepared(&stamped_later).await.unwrap();
        quick.commit().await.unwrap();
        assert_eq!(host.news(settings.clone()).await, format!("quick{nth}"));
        slow.commit().await.unwrap();
        assert_eq!(host.news(settings.clone()).await, format!("slow{nth}"));

        // It has taken its number or its time, and has yet to write.
        let silent = host.begin(["SELECT nextval('numbers')", "SELECT 1"][nth]).await;
        host.run(&insert(&format!("next{nth}"))).await;
        assert_eq!(host.news(settings.clone()).await, format!("next{nth}"));
        let number = ["currval('numbers')", "DEFAULT"][nth];
        silent
            .execute_unprepared(&format!("INSERT INTO people (id, n) VALUES ('silent{nth}', {number})"))
            .await
            .unwrap();
        silent.commit().await.unwrap();
        assert_eq!(host.news(settings).await, format!("silent{nth}"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_position_moves_on_though_some_transaction_is_always_open() {
    let host = Host::new(&Place::postgres().await).await;
    stamp(&host).await;
    let [settings, _] = cursors();
    let _reader = host.begin("SELECT * FROM people").await;
    let mut open = host.begin(&insert("0")).await;
    let mut positions = Vec::new();
    for id in ["1", "2", "3"] {
        std::mem::replace(&mut open, host.begin(&insert(id)).await).commit().await.unwrap();
        host.news(settings.clone()).await;
        positions.push(host.position().await);
    }
    open.rollback().await.unwrap();
    host.news(settings).await;
    positions.push(host.position().await);
    assert_eq!(positions, [None, Some("1".into()), Some("2".into()), Some("3".into())]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_standby_waits_for_the_transactions_of_its_primary() {
    let primary = Cluster::new();
    let mut host = Host::at(primary.url.clone()).await;
    stamp(&host).await;
    let standby = Cluster::made_by(&format!("follow {}", primary.url));
    host.read_at(standby.url.clone());
    // From now on, a commit returns once the standby shows it.
    host.run("ALTER SYSTEM SET synchronous_standby_names = '*'").await;
    host.run("SELECT pg_reload_conf()").await;
    let is_in_step = "SELECT pid::int8 FROM pg_stat_replication WHERE sync_state = 'sync'";
    while column::<i64>(&host.database, is_in_step).await.is_empty() {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
    let applied = "SET LOCAL synchronous_commit = remote_apply";
    let [settings, _] = cursors();
    let quick = host.begin(&format!("{applied}; SELECT txid_current()")).await;
    let slow = host.begin(&format!("{applied}; {}", insert("slow"))).await;
    quick.execute_unprepared(&insert("quick")).await.unwrap();
    quick.commit().await.unwrap();
    assert_eq!((host.news(settings.clone()).await, host.position().await), ("quick".into(), None));
    slow.commit().await.unwrap();
    assert_eq!((host.news(settings).await, host.position().await), ("slow".into(), Some("2".into())));
}

/// Writers insert, edit and delete, and commit in any order, between the pages of a window.
#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_receiver_ends_with_what_a_table_holds() {
    // Each history has a database of its own, and spends most of its time waiting for open transactions.
    let history = |seed| async move {
        let (host, mut random) = (Host::new(&Place::postgres().await).await, fastrand::Rng::with_seed(seed));
        stamp(&host).await;
        let mut settings = cursors()[seed as usize % 2].clone();
        settings["max_pages"] = 1.into();
        let mut open: Vec<(u8, DatabaseTransaction)> = Vec::new();
        for step in 0..40 {
            let id = random.u8(..12);
            match (open.iter().position(|(locked, _)| *locked == id), random.u8(..8)) {
                (_, 0..=1) => drop(host.fetch_with(settings.clone()).await),
                (Some(nth), _) => open.remove(nth).1.commit().await.unwrap(),
                (None, 2) => host.run(&format!("DELETE FROM people WHERE id = '{id}'")).await,
                (None, choice) => {
                    let edit =
                        format!("ON CONFLICT (id) DO UPDATE SET n = DEFAULT, changed = DEFAULT, name = '{step}'");
                    open.push((id, host.begin(&format!("{} {edit}", insert(&id.to_string()))).await));
                    if choice > 4 || open.len() > 3 {
                        open.swap_remove(random.usize(..open.len())).1.commit().await.unwrap();
                    }
                }
            }
        }
        for (_, transaction) in open {
            transaction.commit().await.unwrap();
        }
        // The first may only finish a window that was opened earlier.
        for _ in 0..2 {
            while host.fetch_with(settings.clone()).await.outcome.as_str() == "partial" {}
        }
        let by_id = |row: Value| (row["id"].to_string(), row);
        let got = BTreeMap::from_iter(host.delivered().await.iter().map(|row| by_id(row.parse().unwrap())));
        for row in column::<String>(&host.database, "SELECT row_to_json(people)::text FROM people").await {
            let (id, row) = by_id(row.parse().unwrap());
            assert_eq!(got.get(&id), Some(&row), "seed {seed}");
        }
    };
    futures_util::stream::iter(seeds(0..4)).for_each_concurrent(4, history).await;
}
