//! A transport that streams from a message queue, and acknowledges a message only once it is on our disk.
//!
//! `cargo run --example nats_jetstream`
//!
//! It starts a NATS server of its own, so `nats-server` must be on the `PATH`.

use std::process::Stdio;
use std::time::Duration;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, stream};
use connector_core::model::PluginSpec;
use connector_core::schemars::{self, JsonSchema};
use connector_core::transport::{Page, PageRequest, PageStream, Parcel};
use connector_core::{Connector, Delivery, Failure, Json, PipelineSpec, Store, Transport, async_trait};
use futures_util::StreamExt;
use serde::Deserialize;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// The stream to read.
    stream: String,
    /// Its durable pull consumer, with explicit acknowledgements.
    consumer: String,
}

struct JetStream {
    nats: jetstream::Context,
    settings: Settings,
}

#[async_trait]
impl Transport for JetStream {
    async fn stream(&self, _: &PageRequest) -> Result<PageStream<'_>, Failure> {
        let Settings { stream, consumer } = &self.settings;
        let consumer: PullConsumer =
            self.nats.get_consumer_from_stream(consumer, stream).await.map_err(Failure::unavailable)?;
        let messages = consumer.messages().await.map_err(Failure::unavailable)?;
        let pages = messages.map(move |message| {
            let message = message.map_err(Failure::unavailable)?;
            // If we crash between the commit and the acknowledgement, the message comes again and adds nothing.
            let key = format!("{stream}/{}", message.info().map_err(Failure::retry)?.stream_sequence);
            let parcel = Parcel::new(format!("nats:{}", message.subject), message.payload.clone()).idempotency_key(key);
            Ok(Page::of([parcel]).when_stored(async move { message.double_ack().await.map_err(Failure::unavailable) }))
        });
        Ok(pages.boxed())
    }
}

async fn people_from(nats: jetstream::Context, store: impl Store) -> Result<Connector> {
    let connector = Connector::builder(store)
        .transport("jetstream", move |settings, _| Ok(JetStream { nats: nats.clone(), settings }))
        .deliver_fn("print", async |person: Delivery<Json>| {
            println!("delivered {}", person.value().as_str());
            Ok(())
        })
        .build()
        .await?;
    let source = PluginSpec::new("jetstream").with("stream", "people").with("consumer", "connector");
    connector.apply(PipelineSpec::new("people", source).id_path("$.id").deliver_with("print")).await?;
    Ok(connector)
}

/// A throwaway server on loopback, with one stream.
struct Queue {
    nats: jetstream::Context,
    consumer: PullConsumer,
    _server: (Child, TempDir),
}

impl Queue {
    async fn start() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let mut command = Command::new("nats-server");
        command.args(["--jetstream", "--addr=127.0.0.1", "--port=-1", "--store_dir"]).arg(folder.path());
        let server = command.stderr(Stdio::piped()).kill_on_drop(true).spawn();
        let mut server = server.map_err(|error| format!("nats-server did not start: {error}; install it"))?;
        let mut log = BufReader::new(server.stderr.as_mut().ok_or("nats-server has no log")?).lines();
        let address = loop {
            let line = log.next_line().await?.ok_or("nats-server stopped")?;
            if let Some((_, address)) = line.split_once("Listening for client connections on ") {
                break address.to_owned();
            }
        };

        let nats = jetstream::new(async_nats::connect(address).await?);
        let stream = nats.create_stream(stream::Config::from("people")).await?;
        let durable_name = Some("connector".into());
        let ack_wait = Duration::from_secs(1);
        let consumer = stream.create_consumer(pull::Config { durable_name, ack_wait, ..Default::default() }).await?;
        Ok(Self { nats, consumer, _server: (server, folder) })
    }

    async fn publish(&self, body: String) -> Result<()> {
        Ok(self.nats.publish("people", body.into()).await?.await.map(drop)?)
    }

    /// Waits until the server's count of messages that are acknowledged, and of those that are out, is this.
    async fn reaches(&mut self, counts: (u64, usize)) -> Result<()> {
        for _ in 0..6000 {
            let info = self.consumer.info().await?;
            if (info.ack_floor.stream_sequence, info.num_ack_pending) == counts {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Err(format!("the queue never came to {counts:?}").into())
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut queue = Queue::start().await?;
    let folder = tempfile::tempdir()?;
    let store = connector_sqlite::open(folder.path().join("connector.db")).await?;
    let connector = people_from(queue.nats.clone(), store).await?;
    let workers = connector.spawn_workers();
    for id in 1..=3 {
        queue.publish(format!(r#"{{"id":{id}}}"#)).await?;
    }
    queue.reaches((3, 0)).await?;
    println!("all are acknowledged, and {}", connector.drain().await?);
    workers.shutdown().await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use connector_core::State;
    use connector_core::testing::TestSource;
    use connector_sqlite::sea_orm::ConnectionTrait;

    use super::*;

    #[async_trait]
    impl TestSource for Queue {
        fn transport(&self) -> Box<dyn Transport> {
            let settings = Settings { stream: "people".into(), consumer: "connector".into() };
            Box::new(JetStream { nats: self.nats.clone(), settings })
        }

        async fn add(&self, record: Json) {
            self.publish(record.into()).await.unwrap();
        }

        async fn stop(&mut self) -> bool {
            self.nats.delete_stream("people").await.unwrap().success
        }
    }

    connector_core::transport_conformance!(
        #[ignore = "needs NATS"]
        async {
            Queue::start().await.unwrap()
        }
    );

    #[test]
    #[ignore = "needs NATS"]
    fn the_example_runs() {
        main().unwrap();
    }

    #[tokio::test]
    #[ignore = "needs NATS"]
    async fn a_message_is_acknowledged_only_after_our_commit() -> Result<()> {
        let mut queue = Queue::start().await?;
        let store = connector_sqlite::open_in_memory().await?;
        let database = store.connection().clone();
        let connector = people_from(queue.nats.clone(), store).await?;
        let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON connector_payloads BEGIN SELECT RAISE(ABORT, 'no'); END";
        database.execute_unprepared(refuse).await?;

        let workers = connector.spawn_workers();
        queue.publish(r#"{"id":1}"#.into()).await?;
        while connector.ready().await.is_ok() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        queue.reaches((0, 1)).await?;

        database.execute_unprepared("DROP TRIGGER refuse").await?;
        queue.reaches((1, 0)).await?;
        connector.drain().await?;
        assert_eq!(connector.status("people").await?.count(State::Delivered), 1);
        workers.shutdown().await;
        Ok(())
    }
}
