//! A transport that streams from a channel, and tells each sender once its message is on disk.
//!
//! `cargo run --example channel_source`
//!
//! One process at a time reads a pipeline's source. Where each process has a channel of its own, use `push_stream`.

use std::sync::Arc;

use connector_core::plugin::NoSettings;
use connector_core::transport::{Page, PageRequest, PageStream, Parcel};
use connector_core::{Connector, Delivery, Failure, Json, PipelineSpec, Transport, async_trait};
use futures_util::{StreamExt, stream};
use tokio::sync::{Mutex, mpsc, oneshot};

/// A body, and where to say that it is stored. If that is dropped unanswered, the sender must send it again.
type Message = (String, oneshot::Sender<()>);

/// The receiver outlives each stream, so what is in the channel waits through a pause or an edit.
#[derive(Clone)]
struct Channel(Arc<Mutex<mpsc::Receiver<Message>>>);

#[async_trait]
impl Transport for Channel {
    async fn stream(&self, _: &PageRequest) -> Result<PageStream<'_>, Failure> {
        let mut receiver = self.0.lock().await;
        let page = |(body, stored): Message| {
            let tell = async move {
                stored.send(()).ok();
                Ok(())
            };
            Ok(Page::of([Parcel::new("channel", body)]).when_stored(tell))
        };
        Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).map(page).boxed())
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (sender, receiver) = mpsc::channel(100);
    let channel = Channel(Arc::new(Mutex::new(receiver)));
    let (delivered, mut deliveries) = mpsc::channel(1);
    let connector = Connector::builder(connector_sqlite::open_in_memory().await?)
        .transport("channel", move |_: NoSettings, _| Ok(channel.clone()))
        .deliver_fn("onward", async move |person: Delivery<Json>| {
            delivered.send(person.into_value()).await.map_err(Failure::unavailable)
        })
        .build()
        .await?;
    connector.apply(PipelineSpec::new("people", "channel").id_path("$.id").deliver_with("onward")).await?;
    let workers = connector.spawn_workers();

    let (stored, is_stored) = oneshot::channel();
    sender.send((r#"{"id":1}"#.to_owned(), stored)).await?;
    is_stored.await?;
    assert_eq!(connector.status("people").await?.received, 1);
    println!("delivered {}", deliveries.recv().await.ok_or("the deliverer is gone")?.as_str());
    workers.shutdown().await;
    Ok(())
}

#[test]
fn the_example_runs() {
    main().unwrap();
}
