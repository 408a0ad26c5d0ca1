//! Letting the held records of an export leave.

use super::DeliveryService;
use super::decision::{Decision, document_key, held_among};
use super::moves::Moves;
use super::redaction::ReleasePreview;
use crate::engine::access::Caller;
use crate::engine::base::{DocumentType, LARGEST_READ_BYTES};
use crate::engine::catalog::PipelineRevision;
use crate::model::{Record, RecordFilter};
use crate::rules::Event;
use crate::store::{Expect, Patch, RecordQuery, Update};
use crate::task::compute;
use crate::{Error, Result};

const SAMPLES: usize = 3;
/// How many of an export's newest records can show that a policy's path is no slip.
const WITNESSES: usize = 1000;

/// One decision, in one export, by one caller.
pub(crate) struct Release<'a> {
    pub(crate) service: &'a DeliveryService,
    pub(crate) caller: &'a Caller,
    pub(crate) pipeline: &'a PipelineRevision,
    pub(crate) decision: &'a Decision,
}

impl Release<'_> {
    pub(crate) async fn carry_out(&self, filter: &RecordFilter) -> Result<u64> {
        self.decision.check()?;
        let Some(mut held) = held_among(filter) else { return Ok(0) };
        // A record that arrives after the check has had no part in it.
        held.as_of.get_or_insert(self.service.base.moment_of(self.pipeline.key).await?);
        self.try_redactions(&held, true).await?.require_matches()?;
        let mut walk = self.service.base.walk(self.pipeline.key, held).await?;
        let mut released = 0;
        while let Some(page) = walk.page().await? {
            released += walk.advance(self.release_records(&page).await).await?;
        }
        Ok(released)
    }

    pub(super) async fn release_records(&self, records: &[Record]) -> Result<u64> {
        let mut moves = Moves::new(&self.service.base, self.caller, self.pipeline);
        let note = format!("by decision {} of {}", self.decision.id, self.decision.author);
        let also = Update { release: Patch::Set(self.decision.id.clone()), ..Update::default() };
        let count =
            moves.add(records.iter().filter(|record| record.awaits_decision()), Event::Release, Some(&note), also);
        let write = self.decision.write(document_key(self.pipeline.key, &self.decision.id), Expect::Revision(0));
        let is_new = !self.is_on_record().await?;
        moves.commit_act("release", count, &note, is_new.then_some(write)).await
    }

    /// Fails if another decision has its id.
    async fn is_on_record(&self) -> Result<bool> {
        match self.service.decision(self.pipeline.key, &self.decision.id).await? {
            Some(stored) if stored != *self.decision => {
                let message = "a decision with this id has another author or other redactions; give this one a new id";
                Err(Error::setting("id", message))
            }
            stored => Ok(stored.is_some()),
        }
    }

    pub(crate) async fn preview(&self, filter: &RecordFilter) -> Result<ReleasePreview> {
        self.is_on_record().await?;
        let mut preview = self.try_redactions(filter, false).await?;
        let paths = self.decision.paths()?;
        let Some(held) = held_among(filter) else { return Ok(preview) };
        let transformer = self.service.catalog.bare_transformer(&self.pipeline.spec).await?;
        let first = RecordQuery::new(held.pipeline(self.pipeline.key), SAMPLES).with_content(LARGEST_READ_BYTES);
        for record in self.service.base.store.records(&first).await? {
            let sent = record.content().and_then(|it| transformer.transform(it, &record.traits, &paths).ok());
            preview.sample.extend(sent);
        }
        self.service.catalog.audit_view(self.caller, self.pipeline, "what a release would let leave").await?;
        Ok(preview)
    }

    /// `until_matched` stops at the page in which the last path finds its first match.
    async fn try_redactions(&self, filter: &RecordFilter, until_matched: bool) -> Result<ReleasePreview> {
        let mut preview = ReleasePreview::of(self.decision);
        let paths = self.decision.paths()?;
        let Some(held) = held_among(filter) else { return Ok(preview) };
        let mut walk = self.service.base.walk(self.pipeline.key, held).await?.with_content();
        while (!until_matched || preview.unmatched().next().is_some())
            && let Some(page) = walk.page().await?
        {
            let paths = paths.clone();
            preview = compute(usize::MAX, move || {
                page.iter().filter(|record| record.awaits_decision()).for_each(|record| preview.see(&paths, record));
                preview
            })
            .await?;
            walk.advance(Ok(())).await?;
        }
        Ok(preview)
    }

    /// A policy decides record by record, and one that lacks a field proves nothing. So the newest records count too.
    pub(super) async fn check_policy_redactions(&self, records: &[Record]) -> Result<()> {
        let mut preview = ReleasePreview::of(self.decision);
        let paths = self.decision.paths()?;
        records.iter().filter(|_| !paths.is_empty()).for_each(|record| preview.see(&paths, record));
        if preview.unmatched().next().is_some() {
            let all = RecordQuery::new(RecordFilter::all().pipeline(self.pipeline.key), WITNESSES);
            for record in self.service.base.store.records(&all.newest_first().with_content(LARGEST_READ_BYTES)).await? {
                preview.see(&paths, &record);
                if preview.unmatched().next().is_none() {
                    break;
                }
            }
        }
        preview.require_matches()
    }
}
