//! Which rejects would be twins, if their file were read whole under today's settings.
//!
//! A reject is replayed alone, and alone it cannot show that another row or member has its id.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Result;
use crate::encoding::inflate;
use crate::engine::admin::AdminService;
use crate::engine::catalog::PipelineRevision;
use crate::memory::Room;
use crate::model::{Digest, Payload, PayloadId, Record};
use crate::reader::{Census, Reader, Source, Start, Twins};
use crate::store::{Order, PayloadQuery};
use crate::task::compute;

/// The next part of a file is looked for among so many payloads.
const NEIGHBOURS: usize = 200;

/// Those of the payload that was last asked about, since a replay meets rejects in the order received.
#[derive(Default)]
pub(super) struct Disputes {
    payload: Option<PayloadId>,
    /// By row and, as the members of a parent share theirs, by a member's digest.
    reasons: HashMap<(u32, Option<Digest>), String>,
    /// The payloads of its file.
    parts: Vec<PayloadId>,
    /// Across those, if they are several.
    twins: Option<Twins>,
}

impl Disputes {
    /// Why this reject, which first came in the payload `id`, must stay one.
    pub(crate) async fn reason(
        &mut self,
        admin: &AdminService<'_>,
        pipeline: &PipelineRevision,
        (record, id): (&Record, PayloadId),
        room: &mut Room,
    ) -> Result<Option<&String>> {
        let reader = admin.catalog.runnable(pipeline).await?.reader.clone();
        let has_members = pipeline.spec.each.is_some();
        if !(reader.may_find_twins() && (has_members || record.traits.is_row())) || record.correction.is_some() {
            return Ok(None);
        }
        if self.payload != Some(id) {
            let held = room.bytes();
            let limit = admin.base.limits.payload_bytes;
            // The body, and what it inflates to.
            room.grow(limit.saturating_mul(2)).await?;
            let payload = admin.base.stored_payload(id, true).await?.unwrap_or_default();
            if !has_members && !self.parts.contains(&id) {
                let parts = admin.parts_around(&payload).await?;
                self.twins = if parts.len() > 1 { Some(admin.twins_in(&parts, &reader).await?) } else { None };
                self.parts = parts;
            }
            let start = Start { twins: self.twins.clone(), ..Start::default() };
            self.reasons = compute(usize::MAX, move || {
                let body = inflate(&Default::default(), payload.body.unwrap_or_default(), limit).unwrap_or_default();
                let mut reasons = HashMap::new();
                reader.glance(&Source { body, origin: payload.origin, start }, |it| {
                    let why = it.reject.filter(|_| it.traits.disputed_under.is_some());
                    reasons.extend(why.map(|(_, why)| ((it.row, has_members.then_some(it.digest)), why)));
                });
                reasons
            })
            .await?;
            room.settle_at(held);
            self.payload = Some(id);
        }
        Ok(self.reasons.get(&(record.row, has_members.then_some(record.digest))))
    }
}

impl AdminService<'_> {
    /// The parts of one file follow each other under one name, each with more rows before it.
    async fn parts_around(&self, part: &Payload) -> Result<Vec<PayloadId>> {
        let id = part.receipt.payload_id;
        let name = &part.origin.file_name;
        let mut parts = vec![id];
        for order in [Order::NewestFirst, Order::OldestFirst] {
            let mut after = id;
            let mut rows = part.origin.rows_before;
            loop {
                let query = PayloadQuery { order, after: Some(after), ..PayloadQuery::new(id.pipeline(), NEIGHBOURS) };
                let mut near = self.base.store.payloads(&query).await?.into_iter();
                let next = near.find(|it| it.origin.file_name == *name && it.origin.replay_of.is_none());
                let goes_on = |before| if order == Order::OldestFirst { before > rows } else { before < rows };
                let Some(next) = next.filter(|next| goes_on(next.origin.rows_before)) else { break };
                (after, rows) = (next.receipt.payload_id, next.origin.rows_before);
                parts.push(after);
            }
        }
        Ok(parts)
    }

    async fn twins_in(&self, parts: &[PayloadId], reader: &Arc<Reader>) -> Result<Twins> {
        let mut census = Census::default();
        for id in parts {
            let part = self.base.stored_payload(*id, true).await?.unwrap_or_default();
            let reader = reader.clone();
            census = compute(usize::MAX, move || {
                census.add(&reader, &part.body.unwrap_or_default(), &part.origin);
                census
            })
            .await?;
        }
        Ok(census.twins())
    }
}
