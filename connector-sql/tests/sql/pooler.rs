//! The store and the `sql` source behind PgBouncer, in transaction mode and otherwise as it comes.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command};
use std::time::Duration;

use connector_core::{Connector, Delivery, Json, PipelineSpec, State, Store};
use serde_json::json;
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Executor, Row};

use crate::cluster::Cluster;
use crate::source::Host;

/// Every client shares its one connection to the server.
struct Pooler {
    process: Child,
    url: String,
}

impl Pooler {
    fn before(cluster: &Cluster) -> Self {
        let server: PgConnectOptions = cluster.url.parse().unwrap();
        let password = std::fs::read_to_string(cluster.folder.join("password")).unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={} user=connector password={password}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = transaction\ndefault_pool_size = 1\n",
            server.get_port()
        );
        let file = cluster.folder.join("data/pooler.ini");
        std::fs::write(&file, settings).unwrap();
        // It refuses to run as root.
        let user = (file.metadata().unwrap().uid() == 0).then_some("--user=postgres");
        let process = Command::new("pgbouncer").arg("--quiet").args(user).arg(file).spawn().unwrap();
        let mut pooler = Self { process, url: format!("postgres://connector@127.0.0.1:{port}/postgres") };
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert_eq!(pooler.process.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(20));
        }
        pooler
    }

    /// What the next client finds on the connection, beside the settings that PgBouncer itself keeps apart.
    async fn left_behind(&self) -> Vec<String> {
        let options = self.url.parse::<PgConnectOptions>().unwrap().extra_float_digits(None);
        let left = "SELECT name FROM pg_settings WHERE source = 'session' AND setting <> reset_val
                    AND name NOT IN ('application_name', 'TimeZone')
                    UNION ALL SELECT name FROM pg_prepared_statements UNION ALL SELECT pg_listening_channels()";
        options.connect().await.unwrap().fetch_all(left).await.unwrap().iter().map(|row| row.get(0)).collect()
    }
}

impl Drop for Pooler {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_source_reads_through_it_and_leaves_nothing() {
    let cluster = Cluster::new();
    let (pooler, mut host) = (Pooler::before(&cluster), Host::at(cluster.url.clone()).await);
    host.read_at(pooler.url.clone());
    for (ids, time) in [("A B C", "08:00:00"), ("D", "09:00:00")] {
        host.touch(ids, time).await;
        assert_eq!(host.news(json!({})).await, ids);
        assert_eq!(pooler.left_behind().await, [""; 0]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_processes_share_a_store_through_it_and_leave_nothing() {
    let cluster = Cluster::new();
    let pooler = Pooler::before(&cluster);
    for process in 1..=2 {
        let store = connector_postgres::open(&pooler.url).await.unwrap();
        let builder = Connector::builder(store.clone()).deliver_fn("inbox", |_: Delivery<Json>| async { Ok(()) });
        let connector = builder.build().await.unwrap();
        connector.apply(PipelineSpec::push("people").deliver_with("inbox")).await.unwrap();
        connector.push("people", &json!({ "process": process })).await.unwrap();
        connector.deliver_due("people").await.unwrap();
        assert_eq!(connector.status("people").await.unwrap().count(State::Delivered), process);
        assert!(tokio::time::timeout(Duration::from_millis(500), store.changed()).await.is_err());
        assert_eq!(pooler.left_behind().await, [""; 0]);
    }
}
