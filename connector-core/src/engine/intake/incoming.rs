//! From a body to what is to be stored, within the memory budget and outside any transaction.

use std::sync::Arc;

use tracing::Span;

use super::IntakeService;
use super::unread::{LARGEST_COMMIT, Unread};
use crate::encoding::is_zip;
use crate::engine::catalog::PipelineRevision;
use crate::memory::Room;
use crate::model::{Arrival, Digest, Direction, Origin, Parents, TraceParent};
use crate::reader::{Reader, Reading, Source};
use crate::rules::IntakePolicy;
use crate::store::Intake;
use crate::task::compute;
use crate::{Error, ErrorKind, Result};

/// A payload that has been read, and is not yet stored.
pub(crate) struct Incoming {
    pub(crate) intake: Intake,
    /// Why the body as a whole could not be read. The intake then holds it as one reject.
    pub(crate) unreadable: Option<Error>,
    /// Set if its arrivals are too many to hold. The intake then has none, and they are read as they are stored.
    pub(super) unread: Option<Unread>,
    /// The `tracing` span in which it was handed over.
    pub(super) span: Span,
}

impl From<Intake> for Incoming {
    fn from(intake: Intake) -> Self {
        Self { intake, unreadable: None, unread: None, span: Span::none() }
    }
}

impl Incoming {
    /// Whether it takes several commits. Nothing of its pipeline may come before it in the last of them.
    pub(crate) fn is_large(&self) -> bool {
        self.unread.is_some()
    }

    /// How many items it holds.
    pub(crate) fn items(&self) -> usize {
        self.unread.as_ref().map_or(self.intake.arrivals.len(), Unread::items)
    }

    /// Changes each of its arrivals, now or when that is read.
    pub(crate) fn edit(&mut self, edit: impl Fn(&mut Arrival) + Send + Sync + 'static) {
        match &mut self.unread {
            Some(unread) => unread.edits.push(Box::new(edit)),
            None => self.intake.arrivals.iter_mut().for_each(edit),
        }
    }

    /// Has its records carry this to the receiver.
    pub(super) fn pass_on(&mut self, trace_parent: Option<TraceParent>) {
        if trace_parent.is_some() {
            self.edit(move |arrival| arrival.traits.trace_parent.clone_from(&trace_parent));
        }
    }

    /// For a sender who can be told: a payload that is past a limit is refused, and not kept as a reject.
    pub(super) fn within_limits(self) -> Result<Self> {
        match self.unreadable {
            Some(error) if error.kind() == ErrorKind::TooLarge => Err(error),
            _ => Ok(self),
        }
    }

    pub(super) fn weight(&self) -> usize {
        if self.is_large() { LARGEST_COMMIT } else { self.intake.weight() }
    }
}

/// Whether a commit of these should take no more.
pub(crate) fn is_full(gathered: &[Incoming]) -> bool {
    gathered.iter().map(Incoming::weight).sum::<usize>() >= LARGEST_COMMIT
}

impl IntakeService {
    pub(crate) fn intake_policy(&self, pipeline: &PipelineRevision) -> IntakePolicy {
        let hold = pipeline.spec.direction == Direction::Export;
        IntakePolicy { hold, keys: self.catalog.keys.tombstone_keys(), ..IntakePolicy::default() }
    }

    /// A payload that arrives now, and holds nothing yet.
    pub(crate) fn blank_intake(&self, pipeline: &PipelineRevision, origin: Origin) -> Intake {
        let policy = self.intake_policy(pipeline);
        Intake { pipeline: pipeline.key, origin, received_at: self.base.now(), policy, ..Intake::default() }
    }

    /// Splits and identifies a body. `room` grows by what that holds, and must last until it is stored.
    pub(crate) async fn read_payload(
        &self,
        pipeline: &PipelineRevision,
        reader: &Arc<Reader>,
        source: Source,
        room: &mut Room,
    ) -> Result<Incoming> {
        let held = room.bytes();
        let size = source.body.len();
        let source = Arc::new(source);
        // What a body expands to shows only as it is read, so room is made for the likely case first.
        let likely = size.saturating_mul(4).saturating_add(64 << 10).min(LARGEST_COMMIT);
        let tries = [(likely, size), (LARGEST_COMMIT, usize::MAX)].into_iter();
        for (most, work) in tries.take(if likely < LARGEST_COMMIT { 2 } else { 1 }).filter(|_| size <= LARGEST_COMMIT) {
            room.resize(held + size + most).await?;
            let (reader, read) = (reader.clone(), source.clone());
            let attempt = move || Some((reader.read_within(&read, most)?, Digest::of(&read.body)));
            if let Some((reading, digest)) = compute(work, attempt).await? {
                let incoming = self.incoming(pipeline, Arc::unwrap_or_clone(source), digest, reading);
                room.settle_at(held + size + incoming.weight());
                return Ok(incoming);
            }
        }
        room.settle_at(held);
        room.grow(self.room_for_large(&source.body)).await?;
        Box::pin(self.read_large(pipeline, reader.clone(), source)).await
    }

    /// For a body as text and as it is written, its survey, and the installments that are under way.
    pub(crate) fn room_for_large(&self, body: &[u8]) -> usize {
        // A workbook's strings are held whole, and its size tells nothing of theirs.
        let size = if is_zip(body) { self.base.limits.payload_bytes } else { body.len() };
        size.saturating_mul(3).saturating_add(4 * LARGEST_COMMIT)
    }

    async fn read_large(
        &self,
        pipeline: &PipelineRevision,
        reader: Arc<Reader>,
        source: Arc<Source>,
    ) -> Result<Incoming> {
        let read = source.clone();
        let (reading, unread, digest) = compute(usize::MAX, move || {
            let digest = Digest::of(&read.body);
            match reader.survey(&read) {
                Ok(survey) if survey.items > 1 => {
                    let parents = Parents { matched: survey.matched, ..Parents::default() };
                    (Ok(Reading { parents, ..Reading::default() }), Some(Unread::new(reader, read, survey)), digest)
                }
                Ok(_) => (reader.gather(&read, usize::MAX), None, digest),
                Err(error) => (Err(error), None, digest),
            }
        })
        .await?;
        Ok(Incoming { unread, ..self.incoming(pipeline, Arc::unwrap_or_clone(source), digest, reading) })
    }

    /// A body that could not be read is kept as one reject.
    pub(super) fn incoming(
        &self,
        pipeline: &PipelineRevision,
        source: Source,
        digest: Digest,
        reading: Result<Reading>,
    ) -> Incoming {
        let (arrivals, parents, unreadable) = match reading {
            Ok(Reading { arrivals, parents, .. }) => (arrivals, parents, None),
            Err(why) => (vec![source.as_reject(&why)], Parents::default(), Some(why)),
        };
        let blank = self.blank_intake(pipeline, source.origin);
        // Nothing is kept of what its source has taken back.
        let body = source.start.traits.withdrawal.is_none().then_some(source.body);
        Incoming { unreadable, ..Intake { digest, body, arrivals, parents, ..blank }.into() }
    }
}
