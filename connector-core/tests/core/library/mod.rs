//! What a host program does with its records: handing them over, following them, and plugins of its own.

mod closures;
mod events;
mod http_client;
mod outcomes;
mod push_stream;
mod stopping;
mod streams;
mod suites;
mod traces;
mod tuning;

use std::time::Duration;

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.expect("it never came to pass");
}
