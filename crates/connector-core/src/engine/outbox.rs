//! Pushes that commit together with the host's own writes.

use serde::Serialize;

use super::{Connector, Upload};
use crate::model::PipelineKey;
use crate::store::{Commit, Staged};
use crate::{Error, ErrorKind, Result};

const ROWS_A_COMMIT: usize = 32;

impl Connector {
    /// Prepares a push for a store crate's `push_in`, which writes it inside your own transaction.
    ///
    /// It does no I/O, so it is safe while that transaction holds the only connection. The pipeline must be one that
    /// this process has seen. After your commit, a push worker or [`deliver_due`](Self::deliver_due) accepts it.
    pub fn stage<T: Serialize + ?Sized>(&self, slug: &str, values: &T) -> Result<Staged> {
        let entry = self.find(&self.known_snapshot(), slug)?;
        entry.require_enabled()?;
        let body = Upload::serialize(values)?.body;
        self.require_within_limit(&body)?;
        Ok(Staged::new(entry.key, body))
    }

    /// Accepts what hosts have committed. Rows stay where they are while this process cannot read them.
    pub(super) async fn drain_outbox(&self) -> Result<()> {
        let mut skipped: Vec<PipelineKey> = Vec::new();
        loop {
            let rows = self.store().outbox(&skipped, ROWS_A_COMMIT).await?;
            if rows.is_empty() {
                return Ok(());
            }
            let (pipelines, mut commit) = (self.snapshot().await?, Commit::default());
            for (id, Staged { pipeline, body }) in rows {
                if skipped.contains(&pipeline) {
                    continue;
                }
                let read = match pipelines.by_key(pipeline) {
                    Some(entry) => self.read_upload(entry, Upload::json(body)).await,
                    None => Err(Error::new(ErrorKind::NotFound, "its pipeline is not in this database")),
                };
                match read {
                    Ok(incoming) => {
                        commit.intakes.push(incoming.intake);
                        commit.outbox_taken.push(id);
                    }
                    Err(error) => {
                        tracing::debug!(%pipeline, %error, "an outbox row is left for another process");
                        skipped.push(pipeline);
                    }
                }
            }
            if commit.intakes.is_empty() {
                continue;
            }
            match self.commit_intakes(&commit).await {
                // Another process took these rows first.
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                other => drop(other?),
            }
        }
    }
}
