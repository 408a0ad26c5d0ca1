//! The keys under which rows are filed. Long or random text is indexed by 64 bits of its digest.

use connector_core::model::{Digest, PipelineKey, Timestamp};
use connector_core::store::Intake;

/// Differs between pipelines, so that a look-up needs no other condition. The reader compares the text.
pub(crate) fn id_key(pipeline: PipelineKey, external_id: &str) -> i64 {
    text_key(external_id).wrapping_add(pipeline.0.into())
}

/// The reader compares the text.
pub(crate) fn text_key(text: &str) -> i64 {
    Digest::of(text).short()
}

/// Stands for a request's pipeline, body and idempotency key, which is itself not kept. The reader compares the first
/// two, so only two keys for one and the same body could collide.
pub(crate) fn request_key(intake: &Intake) -> Option<i64> {
    let key = intake.idempotency_key.as_ref()?;
    Some(Digest::of([&intake.pipeline.0.to_be_bytes()[..], &intake.digest.0, key.as_bytes()].concat()).short())
}

/// The start of this moment's hour.
pub(crate) fn hour_key(moment: Timestamp) -> Timestamp {
    const HOUR_MICROS: i64 = 3_600_000_000;
    Timestamp::from_micros(moment.as_micros().div_euclid(HOUR_MICROS).saturating_mul(HOUR_MICROS))
}
