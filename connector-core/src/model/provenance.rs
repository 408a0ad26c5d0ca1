use schemars::JsonSchema;
use serde::Serialize;

use super::{Digest, Payload, PayloadId, Record, RecordId, Timestamp};

/// Where a record came from. It holds no credential.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Provenance {
    /// Our id of the record.
    pub record: RecordId,
    /// Whose it is.
    pub tenant: String,
    /// The source system.
    pub source: String,
    /// The endpoint, query or file.
    pub endpoint: String,
    /// The source's id of the record.
    pub external_id: Option<String>,
    /// When we got it.
    pub retrieved_at: Timestamp,
    /// The payload that brought it. For a replay, that of the original.
    pub payload: PayloadId,
    /// The digest of that payload's body.
    pub payload_digest: Digest,
    /// Its item, line or row there, from 1.
    pub row: u32,
    /// The fetch run that collected it.
    pub run: Option<String>,
    /// The named profile that mapped it.
    pub mapping_profile: Option<String>,
    /// The version of its mapping.
    pub mapping_version: Option<u32>,
    /// The stamps of all that handled it, ours last.
    pub lineage: Vec<String>,
}

impl Provenance {
    pub(crate) fn of(record: &Record, payload: &Payload, tenant: &str) -> Self {
        let origin = &payload.origin;
        Self {
            record: record.id,
            tenant: tenant.to_owned(),
            source: origin.source.clone(),
            endpoint: origin.endpoint.clone(),
            external_id: record.external_id.clone(),
            retrieved_at: origin.retrieved_at,
            payload: origin.replay_of.unwrap_or(record.payload),
            payload_digest: payload.digest,
            row: record.row,
            run: origin.run.clone(),
            mapping_profile: record.mapping.as_ref().and_then(|stamp| stamp.profile.clone()),
            mapping_version: record.mapping.as_ref().map(|stamp| stamp.version),
            lineage: origin.lineage.clone(),
        }
    }
}
