//! A pipeline that is implemented in code, with its own validator and a deliverer that takes whole batches.
//!
//! `cargo run --example pipeline_in_code`
//!
//! Operators can pause and tune such a pipeline, but cannot edit it.

use std::sync::Arc;

use connector_core::deliverer::{Call, Reply};
use connector_core::engine::Paging;
use connector_core::model::{Record, RecordFilter};
use connector_core::validator::Validator;
use connector_core::{Connector, Deliverer, Failure, Json, Pipeline, PipelineSpec, Result, async_trait};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Payment {
    household: String,
    cents: u64,
}

/// Stands in for a bank's API.
#[derive(Clone, Default)]
struct Bank {
    paid: Arc<Mutex<Vec<Payment>>>,
}

#[async_trait]
impl Deliverer for Bank {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        // A real bank is given `call.id` as its idempotency key, since a call can come twice.
        let mut paid = self.paid.lock().await;
        let mut reply = Reply::delivered().correlation_id("transfer-1");
        for (place, record) in call.records.iter().enumerate() {
            match record.value.parse::<Payment>() {
                Ok(payment) if payment.household.starts_with("H-") => paid.push(payment),
                _ => reply = reply.reject(place, "there is no such account"),
            }
        }
        Ok(reply)
    }
}

struct AtMost(u64);

impl Validator for AtMost {
    fn validate(&self, record: &Json) -> Result<(), String> {
        let payment: Payment = record.parse().map_err(|_| "it is not a payment")?;
        if payment.cents <= self.0 { Ok(()) } else { Err(format!("`cents` is over {}", self.0)) }
    }
}

struct Payments(Arc<Bank>);

impl Pipeline for Payments {
    fn spec(&self) -> PipelineSpec {
        PipelineSpec::push("payments").id_path("$.household").deliver_with("bank")
    }

    fn deliverer(&self) -> Arc<dyn Deliverer> {
        self.0.clone()
    }

    fn validator(&self) -> Option<Arc<dyn Validator>> {
        Some(Arc::new(AtMost(50_000)))
    }
}

/// Returns what became of each payment.
async fn run(bank: Arc<Bank>) -> Result<Vec<String>> {
    let store = connector_sqlite::open_in_memory().await?;
    let connector = Connector::builder(store).pipeline(Payments(bank)).build().await?;
    let payments = [("H-1", 2_500), ("H-2", 9_000_000), ("X-3", 2_500)];
    connector.push("payments", &payments.map(|(id, cents)| Payment { household: id.into(), cents })).await?;
    connector.deliver_due("payments").await?;

    let records = connector.records("payments", &RecordFilter::all(), Paging::default()).await?;
    let outcome = |it: Record| format!("{}: {}", it.state, it.error.or(it.correlation_id).unwrap_or_default());
    Ok(records.into_iter().map(outcome).collect())
}

#[tokio::main]
async fn main() -> Result<()> {
    println!("{}", run(Arc::default()).await?.join("\n"));
    Ok(())
}

#[tokio::test]
async fn the_pipelines_own_parts_decide_each_outcome() {
    let bank = Arc::new(Bank::default());
    let outcomes = run(bank.clone()).await.unwrap();
    assert_eq!(
        outcomes,
        ["delivered: transfer-1", "failed: `cents` is over 50000", "failed: there is no such account"]
    );
    assert_eq!(*bank.paid.lock().await, [Payment { household: "H-1".into(), cents: 2_500 }]);
}

#[cfg(test)]
mod conformance {
    use connector_core::testing::TestReceiver;

    use super::*;

    #[derive(Default)]
    struct TestBank {
        bank: Bank,
        unknown: String,
    }

    #[async_trait]
    impl TestReceiver for TestBank {
        fn deliverer(&self) -> Box<dyn Deliverer> {
            Box::new(self.bank.clone())
        }

        async fn taken(&self) -> String {
            format!("{:?}", self.bank.paid.lock().await)
        }

        async fn refuse(&mut self, id: &str) -> bool {
            self.unknown = id.into();
            true
        }

        async fn stop(&mut self) -> bool {
            false
        }

        fn record(&self, id: &str) -> Json {
            let household = format!("{}-{id}", if id == self.unknown { "X" } else { "H" });
            Json::from_serialize(&Payment { household, cents: 100 }).unwrap()
        }
    }

    connector_core::deliverer_conformance!(async { TestBank::default() });
}
