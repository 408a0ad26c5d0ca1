//! Pushes that commit together with the host's own writes.

use bytes::Bytes;
use serde::Serialize;

use super::push::Upload;
use super::{Incoming, IntakeService, is_full};
use crate::engine::access::Caller;
use crate::engine::catalog::PipelineRevision;
use crate::memory::Room;
use crate::model::{Digest, PipelineKey, TraceParent};
use crate::store::{Commit, Staged};
use crate::{Error, ErrorKind, Result};

const ROWS_A_COMMIT: usize = 32;

impl IntakeService {
    pub(crate) fn stage<T: Serialize + ?Sized>(&self, caller: &Caller, slug: &str, values: &T) -> Result<Staged> {
        let pipeline = self.catalog.known_snapshot().find(caller, slug)?;
        pipeline.require_open_to_pushes()?;
        let body = Upload::serialize(values)?.body;
        self.base.require_within_limit(&body)?;
        let traceparent = caller.trace_parent.as_ref().map(|it| it.as_str().to_owned());
        Ok(Staged { pipeline: pipeline.key, body, traceparent })
    }

    /// Accepts a pipeline's rows, before an act that must not leave any behind.
    pub(crate) async fn empty_outbox_of(&self, pipeline: &PipelineRevision) -> Result<()> {
        if self.drain_outbox().await?.contains(&pipeline.key) {
            let slug = &pipeline.spec.slug;
            let hint = "have the program that owns it accept them, then try again";
            let message = format!("`{slug}` has pushes in the outbox that this process cannot read; {hint}");
            return Err(Error::conflict(message));
        }
        Ok(())
    }

    /// Accepts what hosts have committed. Returns the pipelines whose rows stay, since this process cannot read them.
    pub(crate) async fn drain_outbox(&self) -> Result<Vec<PipelineKey>> {
        let mut skipped: Vec<PipelineKey> = Vec::new();
        loop {
            let rows = self.base.store.outbox(&skipped, ROWS_A_COMMIT).await?;
            if rows.is_empty() {
                return Ok(skipped);
            }
            let pipelines = self.catalog.snapshot().await?;
            let mut commit = Commit::default();
            let mut payloads = Vec::new();
            let mut room = self.base.memory.reading.room();
            for (id, Staged { pipeline: key, body, traceparent }) in rows {
                if is_full(&payloads) {
                    break;
                } else if skipped.contains(&key) {
                    continue;
                }
                let read = match pipelines.by_key(key) {
                    Some(pipeline) => self.read_row(pipeline, body, &mut room).await,
                    None => Err(Error::not_found("its pipeline is not in this database")),
                };
                match read {
                    Ok(incoming) if incoming.is_large() && !payloads.is_empty() => break,
                    Ok(mut incoming) => {
                        incoming.pass_on(traceparent.as_deref().and_then(TraceParent::parse));
                        payloads.push(incoming);
                        commit.outbox_taken.push(id);
                    }
                    Err(error) => {
                        tracing::debug!(pipeline = %key, %error, "an outbox row is left for another process");
                        skipped.push(key);
                    }
                }
            }
            if payloads.is_empty() {
                continue;
            }
            match self.commit_intakes(commit, payloads).await {
                // Another process took these rows first.
                Err(error) if error.kind() == ErrorKind::Conflict => {}
                other => drop(other?),
            }
        }
    }

    /// Reading needs neither the deliverer nor a secret, so a row need not wait for a process that has them.
    async fn read_row(&self, pipeline: &PipelineRevision, body: Bytes, room: &mut Room) -> Result<Incoming> {
        self.base.require_within_limit(&body)?;
        let source = Upload::json(body).source(pipeline.origin("push", self.base.now()));
        let reader = self.catalog.runnable(pipeline).await.map(|parts| parts.reader.clone());
        match reader.or_else(|error| self.catalog.bare_reader(pipeline).ok_or(error)) {
            Ok(reader) => self.read_payload(pipeline, &reader, source, room).await,
            // No process will read it, and a row is in no count.
            Err(_) if pipeline.stored.retired => {
                let why = "it came after its pipeline was retired; apply the pipeline again, then replay it";
                let digest = Digest::of(&source.body);
                Ok(self.incoming(pipeline, source, digest, Err(Error::invalid(why))))
            }
            Err(error) => Err(error),
        }
    }
}
