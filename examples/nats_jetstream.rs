//! A transport for a message queue, which acknowledges a message only once it is on our disk.
//!
//! `cargo run --example nats_jetstream`
//!
//! It starts a NATS server of its own, so `nats-server` must be on the `PATH`.

use std::process::Stdio;

use async_nats::jetstream::consumer::{PullConsumer, pull};
use async_nats::jetstream::{self, stream};
use connector_core::model::PluginSpec;
use connector_core::schemars::{self, JsonSchema};
use connector_core::transport::{Page, PageRequest, Parcel};
use connector_core::{Connector, Delivery, Failure, Json, PipelineSpec, Store, Transport, async_trait};
use futures_util::TryStreamExt;
use futures_util::future::try_join_all;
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
    fn fetches(&self) -> bool {
        true
    }

    async fn fetch(&self, _: &PageRequest) -> Result<Page, Failure> {
        let Settings { stream, consumer } = &self.settings;
        let consumer: PullConsumer =
            self.nats.get_consumer_from_stream(consumer, stream).await.map_err(Failure::unavailable)?;
        let batch = consumer.fetch().max_messages(100).messages().await.map_err(Failure::unavailable)?;
        let messages: Vec<_> = batch.try_collect().await.map_err(Failure::unavailable)?;
        if messages.is_empty() {
            return Ok(Page::default());
        }
        let mut parcels = Vec::new();
        for message in &messages {
            // If we crash between the commit and the acknowledgement, the message comes again and adds nothing.
            let sequence = message.info().map_err(Failure::retry)?.stream_sequence;
            let parcel = Parcel::new(format!("nats:{}", message.subject), message.payload.clone());
            parcels.push(parcel.idempotency_key(format!("{stream}/{sequence}")));
        }
        Ok(Page::of(parcels).more().when_stored(async move {
            let acknowledgements = messages.iter().map(|message| message.double_ack());
            try_join_all(acknowledgements).await.map(drop).map_err(Failure::unavailable)
        }))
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

/// A throwaway server on loopback, with three messages in its stream.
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
        for id in 1..=3 {
            nats.publish("people", format!(r#"{{"id":{id}}}"#).into()).await?.await?;
        }
        let durable_name = Some("connector".into());
        let ack_wait = std::time::Duration::from_secs(2);
        let consumer = stream.create_consumer(pull::Config { durable_name, ack_wait, ..Default::default() }).await?;
        Ok(Self { nats, consumer, _server: (server, folder) })
    }

    async fn acknowledged(&mut self) -> Result<u64> {
        Ok(self.consumer.info().await?.ack_floor.stream_sequence)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let mut queue = Queue::start().await?;
    let folder = tempfile::tempdir()?;
    let store = connector_sqlite::open(folder.path().join("connector.db")).await?;
    let connector = people_from(queue.nats.clone(), store).await?;
    // A service has `spawn_workers` do these two, and sets a short `transport.interval`.
    if let Some(error) = connector.fetch("people").await?.error {
        return Err(error.into());
    }
    connector.deliver_due("people").await?;
    println!("acknowledged {} messages", queue.acknowledged().await?);
    Ok(())
}

#[test]
#[ignore = "needs NATS"]
fn the_example_runs() {
    main().unwrap();
}

#[tokio::test]
#[ignore = "needs NATS"]
async fn a_message_is_acknowledged_only_after_our_commit() -> Result<()> {
    use connector_sqlite::sea_orm::ConnectionTrait;

    let mut queue = Queue::start().await?;
    let store = connector_sqlite::open_in_memory().await?;
    let database = store.connection().clone();
    let connector = people_from(queue.nats.clone(), store).await?;

    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON connector_payloads BEGIN SELECT RAISE(ABORT, 'no'); END";
    database.execute_unprepared(refuse).await?;
    assert!(connector.fetch("people").await.map_or(true, |run| run.error.is_some()));
    assert_eq!(queue.consumer.info().await?.num_ack_pending, 3);
    assert_eq!(queue.acknowledged().await?, 0);

    database.execute_unprepared("DROP TRIGGER refuse").await?;
    let redelivery = async {
        while queue.acknowledged().await? < 3 {
            tokio::time::sleep(std::time::Duration::from_millis(200)).await;
            connector.fetch("people").await?;
        }
        Result::<()>::Ok(())
    };
    tokio::time::timeout(std::time::Duration::from_secs(120), redelivery).await??;
    assert_eq!(connector.deliver_due("people").await?.delivered, 3);
    Ok(())
}
