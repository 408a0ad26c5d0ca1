//! Keeping a record's text once: a stored body leaves out what its records hold, and is put together when it is read.
//!
//! So a body is gone once one of those records is wiped. An erasure and retention both mean that, but for a body with
//! a reject, which is therefore kept whole.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;

use connector_core::model::{Arrival, Payload, PayloadId, RecordId};
use connector_core::{Receipt, Result};

use crate::db::Session;

const RECORDS_A_READ: usize = 4096;

/// Where an arrival's text lies in the body, if it was cut from that.
pub(super) fn span_of(arrival: &Arrival, body: &Bytes) -> Option<Range<usize>> {
    let start = arrival.original.as_ptr().addr().checked_sub(body.as_ptr().addr())?;
    Some(start..start + arrival.original.len()).filter(|span| span.end <= body.len() && !span.is_empty())
}

/// The spans of the records that earlier installments have written.
pub(super) async fn spans_so_far(session: &Session<'_>, so_far: &Receipt) -> Result<Vec<Range<usize>>> {
    let Some(last) = so_far.record_ids().last() else { return Ok(Vec::new()) };
    let sql = session.sql(
        "SELECT body_at, body_at + length(original) FROM connector_arrivals
         WHERE id BETWEEN ? AND ? AND body_at IS NOT NULL ORDER BY id",
    );
    let spans: Vec<(usize, usize)> = session.all(sql.bind(so_far.first_record).bind(last)).await?;
    Ok(spans.into_iter().map(|(start, end)| start..end).collect())
}

/// What is to be stored of a body whose records hold these spans.
pub(super) fn remainder(body: &Bytes, spans: &[Range<usize>], receipt: &Receipt) -> Vec<u8> {
    if receipt.rejects > 0 || !spans.is_sorted_by(|earlier, later| earlier.end <= later.start) {
        return body.to_vec();
    }
    let mut rest = Vec::with_capacity(body.len() - spans.iter().map(Range::len).sum::<usize>());
    let mut from = 0;
    for span in spans.iter().chain([&(body.len()..0)]) {
        rest.extend_from_slice(&body[from..span.start]);
        from = span.end;
    }
    rest
}

/// A body that is being put together.
struct Whole {
    bytes: Vec<u8>,
    rest: Bytes,
}

/// Gives these payloads, as they were read, the bodies that they came with.
pub(crate) async fn restore(session: &Session<'_>, payloads: &mut [Payload]) -> Result<()> {
    let mut wholes = HashMap::new();
    let mut ids: Vec<RecordId> = Vec::new();
    for Payload { receipt, size, body, .. } in &mut *payloads {
        if let Some(rest) = body.take_if(|body| (body.len() as u64) < *size) {
            wholes.insert(receipt.payload_id, Whole { bytes: Vec::with_capacity(*size as usize), rest });
            ids.extend(receipt.record_ids());
        }
    }
    ids.sort_unstable();
    for some in ids.chunks(RECORDS_A_READ) {
        let sql = session.sql("SELECT payload, body_at, original FROM connector_arrivals WHERE id").among(some);
        let texts = sql.push("AND body_at IS NOT NULL ORDER BY id");
        for (payload, at, text) in session.all::<(PayloadId, usize, Option<Bytes>)>(texts).await? {
            let Some(Whole { bytes, rest }) = wholes.get_mut(&payload) else { continue };
            match text.zip(at.checked_sub(bytes.len()).filter(|gap| *gap <= rest.len())) {
                Some((text, gap)) => [rest.split_to(gap), text].iter().for_each(|part| bytes.extend_from_slice(part)),
                None => drop(wholes.remove(&payload)),
            }
        }
    }
    for payload in payloads {
        if let Some(Whole { mut bytes, rest }) = wholes.remove(&payload.receipt.payload_id) {
            bytes.extend_from_slice(&rest);
            payload.body = (bytes.len() as u64 == payload.size).then(|| bytes.into());
        }
    }
    Ok(())
}
