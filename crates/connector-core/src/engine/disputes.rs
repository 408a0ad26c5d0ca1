//! Which rejects would be twins, if their payload were read whole under today's settings.
//!
//! A reject is replayed alone, and alone it cannot show that another row or member has its id.

use std::collections::HashMap;

use super::Connector;
use super::catalog::Entry;
use super::guard::compute;
use crate::Result;
use crate::model::{Digest, PayloadId, Record};
use crate::reader::Start;
use crate::store::PayloadQuery;
use crate::verifier::inflate;

/// Those of the payload that was last asked about, since a replay meets rejects in the order received.
#[derive(Default)]
pub(super) struct Disputes {
    payload: Option<PayloadId>,
    /// By row and, as the members of a parent share theirs, by a member's digest.
    reasons: HashMap<(u32, Option<Digest>), String>,
}

impl Disputes {
    /// Why this reject, which first came in `payload`, must stay one.
    pub(super) async fn reason(
        &mut self,
        connector: &Connector,
        entry: &Entry,
        (record, payload): (&Record, PayloadId),
    ) -> Result<Option<&String>> {
        let (parts, has_members) = (connector.runnable(entry).await?, entry.spec.each.is_some());
        if !(parts.reader.may_find_twins() && (has_members || record.traits.is_row())) || record.correction.is_some() {
            return Ok(None);
        }
        if self.payload != Some(payload) {
            let query = PayloadQuery { ids: vec![payload], with_body: true, ..PayloadQuery::new(entry.key, 1) };
            let stored = connector.store().payloads(&query).await?.pop().unwrap_or_default();
            let limit = connector.limits().payload_bytes;
            self.reasons = compute(usize::MAX, move || {
                let body = inflate(&Default::default(), stored.body.unwrap_or_default(), limit).unwrap_or_default();
                let arrivals = parts.reader.read(&body, &stored.origin, Start::default()).arrivals.into_iter();
                let twins = arrivals.filter(|arrival| arrival.traits.disputed_under.is_some());
                twins.filter_map(|it| Some(((it.row, has_members.then_some(it.digest)), it.reject?.1))).collect()
            })
            .await?;
            self.payload = Some(payload);
        }
        Ok(self.reasons.get(&(record.row, has_members.then_some(record.digest))))
    }
}
