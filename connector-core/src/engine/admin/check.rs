//! Trying both ends of a pipeline.

use schemars::JsonSchema;
use serde::Serialize;

use super::AdminService;
use crate::task::within;
use crate::{Failure, Result};

/// What `Connector::check` found at each end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Checked {
    /// The source's address and login.
    pub source: Finding,
    /// The receiver's.
    pub registry: Finding,
}

/// The result of trying one end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// Nothing was found wrong.
    pub ok: bool,
    /// What answered, or else the cause and the fix.
    pub detail: String,
}

impl From<Result<String, Failure>> for Finding {
    fn from(found: Result<String, Failure>) -> Self {
        Self { ok: found.is_ok(), detail: found.unwrap_or_else(|failure| failure.reason) }
    }
}

impl AdminService<'_> {
    pub(crate) async fn check(&self, slug: &str) -> Result<Checked> {
        let pipeline = self.find(slug).await?;
        let parts = self.catalog.runnable(&pipeline).await?;
        let mut lacking = parts.lacking.iter().flat_map(|error| error.problems());
        let no_webhook_secret = lacking.find(|problem| problem.key.starts_with("transport.verify"));
        let source = async {
            match no_webhook_secret {
                Some(problem) => Err(Failure::blocked(problem)),
                None if parts.transport.fetches() => parts.transport.check().await,
                None => Ok("records are pushed to this pipeline, so there is no source to try".to_owned()),
            }
        };
        let (source, registry) = tokio::join!(
            within(pipeline.source_patience(), "transport", source),
            within(pipeline.spec.delivery.timeout.0 * 2, "deliverer", parts.deliverer.check()),
        );
        self.delivery.note_check(pipeline.key, registry.is_ok()).await?;
        Ok(Checked { source: source.into(), registry: registry.into() })
    }
}
