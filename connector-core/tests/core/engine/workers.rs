//! Real workers, held still by a receiver that answers only when it is let.

use std::sync::Arc;

use connector_core::{Connector, Delivery, Json, PipelineSpec, State};
use tokio::sync::{Semaphore, mpsc};

use crate::support::with_ids;

struct Gated {
    connector: Connector,
    /// The record in each call, as the call begins.
    begun: mpsc::UnboundedReceiver<String>,
    /// A permit lets one call of a record named `slow` end.
    gate: Arc<Semaphore>,
}

async fn gated(pipelines: &[(&str, usize)]) -> Gated {
    let (begin, begun) = mpsc::unbounded_channel();
    let gate = Arc::new(Semaphore::new(0));
    let held = gate.clone();
    let builder = Connector::builder(connector_sqlite::open_in_memory().await.unwrap());
    let builder = builder.deliver_fn("gated", move |delivery: Delivery<Json>| {
        let record = delivery.value().as_str().to_owned();
        let gate = held.clone();
        begin.send(record.clone()).ok();
        async move {
            if record.contains("slow") {
                gate.acquire().await.unwrap().forget();
            }
            Ok(())
        }
    });
    let connector = builder.build().await.unwrap();
    for (slug, concurrency) in pipelines {
        let mut spec = PipelineSpec::push(*slug).id_path("$.id").deliver_with("gated");
        spec.delivery.concurrency = *concurrency;
        connector.apply(spec).await.unwrap();
    }
    Gated { connector, begun, gate }
}

#[tokio::test]
async fn a_slow_pipeline_delays_no_other_and_a_shutdown_settles_what_is_in_flight() {
    let Gated { connector, mut begun, gate } = gated(&[("one", 1), ("two", 1)]).await;
    let workers = connector.spawn_workers();
    connector.push("one", &with_ids(&["slow", "behind"])).await.unwrap();
    assert!(begun.recv().await.unwrap().contains("slow"));
    connector.push("two", &with_ids(&["quick"])).await.unwrap();
    assert!(begun.recv().await.unwrap().contains("quick"));
    assert!(connector.deliver_due("one").await.unwrap().busy);

    tokio::join!(biased; workers.shutdown(), async { gate.add_permits(1) });
    let status = connector.status("one").await.unwrap();
    assert_eq!([State::Delivered, State::Sending, State::Waiting].map(|state| status.count(state)), [1, 0, 1]);
}

#[tokio::test]
async fn as_many_calls_as_the_concurrency_are_in_flight_together() {
    let Gated { connector, mut begun, gate } = gated(&[("wide", 3)]).await;
    let workers = connector.spawn_workers();
    for id in ["slow-1", "slow-2", "slow-3"] {
        connector.push("wide", &with_ids(&[id])).await.unwrap();
        assert!(begun.recv().await.unwrap().contains(id));
    }
    assert_eq!(connector.status("wide").await.unwrap().count(State::Sending), 3);
    gate.add_permits(3);
    workers.shutdown().await;
    assert_eq!(connector.status("wide").await.unwrap().count(State::Delivered), 3);
}
