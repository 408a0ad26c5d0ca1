//! The `tracing` spans in which records were pushed, for their calls to link to.
//!
//! A link needs an open span, and a subscriber reports a span only when it closes, so none is kept for long.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Once, Weak};
use std::time::Duration;

use tokio::time::Instant;
use tracing::Span;

use crate::model::{PayloadId, Receipt, Record};
use crate::task::lock;

const KEPT_FOR: Duration = Duration::from_secs(10);
const MOST_KEPT: usize = 10_000;

struct Kept {
    span: Span,
    /// How many of the payload's records have yet to be in a call.
    unsent: u64,
    since: Instant,
}

pub(crate) struct PushSpans {
    kept: Arc<Mutex<HashMap<PayloadId, Kept>>>,
    expiry: Once,
}

impl Default for PushSpans {
    fn default() -> Self {
        Self { kept: Arc::default(), expiry: Once::new() }
    }
}

impl PushSpans {
    pub(crate) fn keep(&self, receipt: &Receipt, span: Span) {
        if span.is_disabled() || receipt.records == 0 || receipt.repeat {
            return;
        }
        self.expiry.call_once(|| drop(tokio::spawn(expire(Arc::downgrade(&self.kept)))));
        let mut kept = lock(&self.kept);
        if kept.len() < MOST_KEPT {
            kept.insert(receipt.payload_id, Kept { span, unsent: receipt.records, since: Instant::now() });
        }
    }

    /// The spans of the pushes that brought these records, which are about to be sent.
    pub(crate) fn of<'a>(&self, records: impl Iterator<Item = &'a Record>) -> Vec<Span> {
        let mut kept = lock(&self.kept);
        let mut spans = HashMap::new();
        for record in records {
            let Some(push) = kept.get_mut(&record.payload) else { continue };
            spans.entry(record.payload).or_insert_with(|| push.span.clone());
            push.unsent -= u64::from(record.call.is_none());
            if push.unsent == 0 {
                kept.remove(&record.payload);
            }
        }
        spans.into_values().collect()
    }
}

async fn expire(spans: Weak<Mutex<HashMap<PayloadId, Kept>>>) {
    while let Some(kept) = spans.upgrade() {
        // They close outside the lock, since that runs the host's subscriber.
        let old = Vec::from_iter(lock(&kept).extract_if(|_, push| push.since.elapsed() >= KEPT_FOR));
        drop((old, kept));
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
