use std::sync::{Arc, Mutex};
use std::time::Duration;

use connector_core::{Connector, Delivery, Json, PipelineSpec};

#[tokio::main]
async fn main() -> connector_core::Result<()> {
    let registry = Arc::new(Mutex::new(Vec::new())); // stands in for your pool or client
    let connector = Connector::builder(connector_sqlite::open_in_memory().await?) // or open("connector.db")
        .deliver_fn("enrol", async move |household: Delivery<Json>| {
            registry.lock().unwrap().push(household.into_value());
            Ok(())
        })
        .build()
        .await?;
    connector.apply(PipelineSpec::push("households").id_path("$.id").deliver_with("enrol")).await?;
    let workers = connector.spawn_workers();

    let receipt = connector.push("households", &serde_json::json!([{ "id": "H-1", "size": 4 }])).await?; // now stored
    for outcome in connector.outcomes(&receipt, Duration::from_secs(10)).await? {
        println!("{:?} is {}; a duplicate: {}", outcome.external_id, outcome.state, outcome.duplicate);
    }
    workers.shutdown().await;
    Ok(())
}
