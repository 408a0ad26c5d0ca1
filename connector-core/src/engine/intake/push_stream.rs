//! A push of any length, stored a payload at a time.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{Stream, StreamExt};
use serde::Serialize;
use tokio::time::{Instant, timeout_at};

use super::IntakeService;
use super::push::Upload;
use super::values::refuse_text;
use crate::Result;
use crate::engine::access::Caller;

const PAYLOAD_BYTES: usize = 512 << 10;
/// How long a value waits for others to share its commit.
const GATHER: Duration = Duration::from_millis(20);

/// The sum of the receipts of a [`push_stream`](crate::Connector::push_stream). All that it counts is on disk.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StreamReceipt {
    /// The values that were pushed. A list counts as one.
    pub values: u64,
    /// New records, not counting rejects.
    pub records: u64,
    /// Items that we already had.
    pub duplicates: u64,
    /// Items that could not be read, now in the dead letter queue.
    pub rejects: u64,
    /// New parents in which `each` found no member.
    pub childless: u64,
    /// How many of the new records take back an id that the pipeline had.
    pub withdrawals: u64,
}

/// The JSON list that is being gathered.
#[derive(Default)]
struct List {
    json: Vec<u8>,
    values: u64,
    due: Option<Instant>,
}

impl IntakeService {
    pub(crate) async fn push_stream(
        self: &Arc<Self>,
        caller: &Caller,
        slug: &str,
        values: impl Stream<Item = Result<Vec<u8>>>,
        stored: &mut StreamReceipt,
    ) -> Result<()> {
        self.accepting(caller, slug).await?;
        let most = PAYLOAD_BYTES.min(self.base.limits.payload_bytes);
        let mut values = pin!(values);
        let mut list = List::default();
        let ended = loop {
            let next = match list.due {
                Some(due) => timeout_at(due, values.next()).await,
                None => Ok(values.next().await),
            };
            let value = match next {
                Ok(Some(Ok(value))) => Some(value),
                Ok(Some(Err(error))) => break Err(error),
                Ok(None) => break Ok(()),
                Err(_) => None,
            };
            // An iterator that blocks never lets the timer fire.
            let is_due = list.due.is_some_and(|due| due <= Instant::now());
            if value.as_ref().is_none_or(|value| is_due || list.json.len() + value.len() + ",]".len() > most) {
                self.store_list(caller, slug, std::mem::take(&mut list), stored).await?;
            }
            let Some(value) = value else { continue };
            // The first shows what type they are. A stray one after it is a reject, as in any list.
            if stored.values + list.values == 0 {
                refuse_text(&value)?;
            }
            let records = records_in(&value);
            if !records.is_empty() {
                list.json.push(if list.json.is_empty() { b'[' } else { b',' });
                list.json.extend(records);
            }
            list.values += 1;
            list.due.get_or_insert_with(|| Instant::now() + GATHER);
        };
        self.store_list(caller, slug, list, stored).await.and(ended)
    }

    async fn store_list(
        self: &Arc<Self>,
        caller: &Caller,
        slug: &str,
        mut list: List,
        sum: &mut StreamReceipt,
    ) -> Result<()> {
        if !list.json.is_empty() {
            list.json.push(b']');
            let receipt = self.push_bytes(caller, slug, Upload::json(list.json)).await?;
            sum.records += receipt.records;
            sum.duplicates += receipt.duplicates;
            sum.rejects += receipt.rejects;
            sum.childless += receipt.childless;
            sum.withdrawals += receipt.withdrawals;
        }
        sum.values += list.values;
        Ok(())
    }
}

/// A value as `push` would take it: itself, or the items of a list.
fn records_in(json: &[u8]) -> &[u8] {
    match json.trim_ascii() {
        [b'[', items @ .., b']'] => items.trim_ascii(),
        record => record,
    }
}
