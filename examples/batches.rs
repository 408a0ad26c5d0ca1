//! A job that streams a long list in, maps it with a function, and pays it out in batches.
//!
//! `cargo run --example batches`

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use connector_core::{Connector, Delivery, Failure, Left, PipelineSpec, Result};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Household {
    id: u32,
    size: u64,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    account: u32,
    cents: u64,
}

/// Stands in for a bank's client, which is cheap to clone.
#[derive(Clone, Default)]
struct Bank {
    paid: Arc<AtomicU64>,
}

impl Bank {
    /// Gives the id of each transfer, or `None` for an account that is closed.
    async fn pay(&self, payments: Vec<&Payment>) -> std::io::Result<Vec<Option<String>>> {
        let transfer = |payment: &Payment| {
            let is_open = payment.account != 13;
            is_open.then(|| format!("transfer-{}", self.paid.fetch_add(payment.cents, Ordering::Relaxed)))
        };
        Ok(payments.into_iter().map(transfer).collect())
    }
}

async fn run(bank: Bank) -> Result<Left> {
    let connector = Connector::builder(connector_sqlite::open_in_memory().await?)
        .map_fn("payment", |household: Household| Ok(Payment { account: household.id, cents: household.size * 500 }))
        .deliver_batch_fn("bank", async move |batch: Vec<Delivery<Payment>>| {
            let transfers = bank.pay(batch.iter().map(Delivery::value).collect()).await.map_err(Failure::retry)?;
            Ok(transfers.into_iter().map(|id| id.ok_or(Failure::dead("the account is closed"))).collect())
        })
        .build()
        .await?;
    connector.apply(PipelineSpec::push("payments").id_path("$.id").mapping("payment").deliver_with("bank")).await?;

    // It could as well be a file's lines or a query's rows, as `Result`s.
    let receipt = connector.push_stream("payments", (1..=2_000).map(|id| Household { id, size: 4 })).await?;
    println!("stored {} households", receipt.records);
    connector.drain().await
}

#[tokio::main]
async fn main() -> Result<()> {
    println!("{}", run(Bank::default()).await?);
    Ok(())
}

#[tokio::test]
async fn everybody_is_paid_but_for_the_closed_account_which_is_not_tried_again() {
    let bank = Bank::default();
    let left = run(bank.clone()).await.unwrap();
    assert_eq!((bank.paid.load(Ordering::Relaxed), left.backlog, left.dead), (1_999 * 2_000, 0, 1));
}
