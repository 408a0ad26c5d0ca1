//! Trying both ends of a pipeline.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::Connector;
use crate::task::contained_future;
use crate::{Failure, Result};

/// What [`Connector::check`] found at each end.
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
    /// What answered, or else the cause and the mend.
    pub detail: String,
}

impl Connector {
    /// Tries the source's login and the receiver. It takes no record, and sends none.
    pub async fn check(&self, slug: &str) -> Result<Checked> {
        let entry = self.entry(slug).await?;
        let parts = self.runnable(&entry).await?;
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
            within(entry.source_patience(), "transport", source),
            within(entry.spec.delivery.timeout.0 * 2, "deliverer", parts.deliverer.check()),
        );
        self.note_check(entry.key, registry.is_ok()).await?;
        let finding = |found: Result<String, Failure>| Finding {
            ok: found.is_ok(),
            detail: found.unwrap_or_else(|failure| failure.reason),
        };
        Ok(Checked { source: finding(source), registry: finding(registry) })
    }
}

/// Turns a plugin's panic, or its never answering, into a failure.
pub(super) async fn within<T>(
    patience: Duration,
    plugin: &str,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    match tokio::time::timeout(patience, contained_future(work)).await {
        Ok(Some(done)) => done,
        Ok(None) => Err(Failure::retry(format!("the {plugin} panicked; report that to its author"))),
        Err(_) => Err(Failure::retry(format!("the {plugin} gave no answer in time; if it is slow, raise `timeout`"))),
    }
}
