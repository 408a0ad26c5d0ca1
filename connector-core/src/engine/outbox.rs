//! Pushes that commit together with the host's own writes.

use bytes::Bytes;
use serde::Serialize;

use super::catalog::Entry;
use super::{Connector, Upload};
use crate::model::{Digest, PipelineKey, Stage};
use crate::reader::reject;
use crate::store::{Commit, Intake, Staged};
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

    /// Accepts a pipeline's rows, before an act that must not leave any behind.
    pub(super) async fn empty_outbox_of(&self, entry: &Entry) -> Result<()> {
        if self.drain_outbox().await?.contains(&entry.key) {
            let (slug, mend) = (&entry.spec.slug, "have the program that owns it accept them, then try again");
            let message = format!("`{slug}` has pushes in the outbox that this process cannot read; {mend}");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        Ok(())
    }

    /// Accepts what hosts have committed. Returns the pipelines whose rows stay, since this process cannot read them.
    pub(super) async fn drain_outbox(&self) -> Result<Vec<PipelineKey>> {
        let mut skipped: Vec<PipelineKey> = Vec::new();
        loop {
            let rows = self.store().outbox(&skipped, ROWS_A_COMMIT).await?;
            if rows.is_empty() {
                return Ok(skipped);
            }
            let (pipelines, mut commit) = (self.snapshot().await?, Commit::default());
            for (id, Staged { pipeline, body }) in rows {
                if skipped.contains(&pipeline) {
                    continue;
                }
                let read = match pipelines.by_key(pipeline) {
                    Some(entry) => self.read_row(entry, body).await,
                    None => Err(Error::new(ErrorKind::NotFound, "its pipeline is not in this database")),
                };
                match read {
                    Ok(intake) => {
                        commit.intakes.push(intake);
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

    /// Reading needs neither the deliverer nor a secret, so a row need not wait for a process that has them.
    async fn read_row(&self, entry: &Entry, body: Bytes) -> Result<Intake> {
        let upload = Upload::json(body);
        let (origin, body) = (upload.origin(self.origin(entry, "push")), upload.body);
        let reader = self.runnable(entry).await.map(|parts| parts.reader.clone());
        match reader.or_else(|error| self.bare_reader(entry).ok_or(error)) {
            Ok(reader) => Ok(self.read_payload(entry, &reader, body, origin, Default::default()).await?.intake),
            // No process will read it, and a row is in no count.
            Err(_) if entry.stored.retired => {
                let why = "it came after its pipeline was retired; apply the pipeline again, then replay it".to_owned();
                let (arrivals, digest) = (vec![reject(body.clone(), Stage::Body, why)], Digest::of(&body));
                let (pipeline, received_at, body) = (entry.key, self.now(), Some(body));
                let policy = self.intake_policy(entry);
                Ok(Intake { pipeline, origin, received_at, body, digest, arrivals, policy, ..Intake::default() })
            }
            Err(error) => Err(error),
        }
    }
}
