//! Pushes typed records from code to a function of your own, with no HTTP at all.
//!
//! `cargo run --example typed_push`
//!
//! The tests show how to check such code with no worker, file or sleep.

use connector_core::{Builder, Connector, Delivery, Failure, PipelineSpec, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Finding {
    id: u32,
    note: String,
}

/// Sets up the pipeline `findings`. The channel stands in for whatever your program does with a record.
async fn findings(builder: Builder, archive: mpsc::Sender<Finding>) -> Result<Connector> {
    let deliver = async move |delivery: Delivery<Finding>| {
        if delivery.value().note.is_empty() {
            return Err(Failure::reject("`note` is empty"));
        }
        archive.try_send(delivery.into_value()).map_err(Failure::unavailable)
    };
    let connector = builder.deliver_fn("archive", deliver).build().await?;
    connector.apply(PipelineSpec::push("findings").id_path("$.id").deliver_with("archive")).await?;
    Ok(connector)
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let store = connector_sqlite::open(folder.path().join("connector.db")).await?;
    let (archive, mut archived) = mpsc::channel(16);
    let connector = findings(Connector::builder(store), archive).await?;
    let workers = connector.spawn_workers();

    let receipt = connector.push("findings", &[Finding { id: 1, note: "the well is dry".into() }]).await?;
    println!("on disk as payload {}", receipt.payload_id);
    println!("archived {:?}", archived.recv().await.ok_or("the archive is closed")?);

    workers.shutdown().await;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use connector_core::testing::TestClock;

    use super::*;

    fn finding(id: u32, note: &str) -> Finding {
        Finding { id, note: note.into() }
    }

    #[test]
    fn the_example_runs() {
        main().unwrap();
    }

    #[tokio::test]
    async fn a_finding_waits_while_the_archive_is_full_and_an_empty_one_fails_alone() -> Result<()> {
        let clock = TestClock::default();
        let (archive, mut archived) = mpsc::channel(1);
        let builder = Connector::builder(connector_sqlite::open_in_memory().await?).clock(clock.clone());
        let connector = findings(builder, archive).await?;
        connector.push("findings", &[finding(1, "first"), finding(2, ""), finding(3, "third")]).await?;

        let report = connector.deliver_due("findings").await?;
        assert_eq!((report.delivered, report.failed), (1, 1));
        assert_eq!(archived.try_recv(), Ok(finding(1, "first")));

        clock.advance(Duration::from_secs(60));
        connector.deliver_due("findings").await?;
        assert_eq!(archived.try_recv(), Ok(finding(3, "third")));
        Ok(())
    }
}
