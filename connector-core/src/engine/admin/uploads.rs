//! The files that one caller has sent.

use schemars::JsonSchema;
use serde::Serialize;

use super::AdminService;
use crate::engine::access::AuditEntry;
use crate::model::{Payload, PayloadId, PipelineKey, Timestamp};
use crate::store::{Order, PayloadQuery};
use crate::{Error, Result};

const UPLOADS_LISTED: usize = 50;

/// A file that the caller sent.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Uploaded {
    /// What was new in it.
    #[serde(flatten)]
    pub receipt: crate::Receipt,
    /// Its name.
    pub file_name: Option<String>,
    /// When it was accepted.
    pub received_at: Timestamp,
}

impl AdminService<'_> {
    /// Newest first.
    pub(crate) async fn own_uploads(&self, slug: &str) -> Result<Vec<Uploaded>> {
        let key = self.find(slug).await?.key;
        let ids = self.own_payloads(key).await?;
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let query = PayloadQuery { ids, order: Order::NewestFirst, ..PayloadQuery::new(key, UPLOADS_LISTED) };
        let listed = |Payload { receipt, origin, received_at, .. }| Uploaded {
            receipt,
            file_name: origin.file_name,
            received_at,
        };
        Ok(self.base.store.payloads(&query).await?.into_iter().map(listed).collect())
    }

    pub(crate) async fn require_own_upload(&self, slug: &str, id: PayloadId) -> Result<()> {
        let is_own = self.own_payloads(self.find(slug).await?.key).await?.contains(&id);
        is_own.then_some(()).ok_or_else(|| Error::not_found(format!("`{id}` is none of your uploads; check the id")))
    }

    async fn own_payloads(&self, key: PipelineKey) -> Result<Vec<PayloadId>> {
        let acts = self.catalog.log_about::<AuditEntry>(key, self.caller.uploads_subject()).await?;
        Ok(acts.iter().filter_map(|act| act.what.detail.parse().ok()).collect())
    }
}
