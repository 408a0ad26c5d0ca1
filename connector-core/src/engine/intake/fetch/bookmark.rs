//! Where the reading of one source stands, and when it is next due.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::record::FetchRun;
use crate::Result;
use crate::engine::base::{DocumentType, Versioned, to_text};
use crate::engine::catalog::PipelineRevision;
use crate::engine::intake::IntakeService;
use crate::model::{Category, Digest, Failure, Fault, PayloadId, RecordId, Timestamp};
use crate::person::ERASED;
use crate::rules::{Now, doubled};
use crate::transport::Memory;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(300);
const DEFAULT_STREAM_INTERVAL: Duration = Duration::from_secs(1);
/// After passing trouble, a source with a long interval is tried again this soon, and then less and less often.
const FIRST_RETRY: Duration = Duration::from_secs(30);
/// How often everything is read where only that shows what is missing or restored, and the pipeline does not say.
const DEFAULT_REREAD: Duration = Duration::from_secs(24 * 3600);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// It is written with every page, under the guard of its revision. So whoever else writes it fences the run.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Bookmark {
    pub(crate) position: Option<String>,
    /// The position names somebody who was erased. It must stay, but no run's record may keep it.
    pub(crate) position_is_erased: bool,
    pub(crate) memory: Memory,
    /// The pipeline's `selection` when those two were earned.
    pub(crate) selection: u32,
    pub(crate) unfinished: Option<Pass>,
    pub(crate) reset: Option<Reset>,
    /// When the run that the schedule counts from began.
    pub(super) ran_at: Option<Timestamp>,
    /// When the last window that was read to its end was opened.
    pub(super) caught_up_at: Option<Timestamp>,
    /// The same, of the last that started with no position.
    pub(super) read_in_full_at: Option<Timestamp>,
    /// The first payload of a complete read, until what that lacked has been withdrawn.
    pub(super) to_compare: Option<PayloadId>,
    /// Since the last read of everything began, the source has told of a deletion that can be undone.
    pub(super) may_be_restored: bool,
    /// Set for a stream: how many runs in a row it has given nothing in.
    pub(super) empty_streams: Option<u32>,
    #[serde(rename = "setback")]
    pub(crate) failure: Option<FetchFailure>,
    /// The run that stored the last page, until it has ended. Its counts lack that page.
    pub(crate) running: Option<FetchRun>,
    pub(crate) last: Option<FetchRun>,
}

impl DocumentType for Bookmark {
    const KIND: &str = "bookmark";
}

/// The reading of one window, which may take several runs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pass {
    /// The transport's place in it. `None` until it has a page.
    pub(crate) resume: Option<String>,
    pub(super) opened_at: Timestamp,
    pub(super) from_the_beginning: bool,
    /// Under `withdraw_missing`, the payload from which on all that the source has is said.
    pub(super) read_from: Option<PayloadId>,
    /// It ignores the position, and leaves it alone.
    pub(super) is_reread: bool,
    /// Its last run stopped at `max_pages`.
    pub(super) at_limit: bool,
    /// It took the place of one that could not go on.
    #[serde(default)]
    pub(super) is_restart: bool,
    /// A place means nothing under other settings.
    source: i64,
}

/// A reset that no complete pass has followed yet.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Reset {
    /// The pipeline's last record at that time.
    pub(super) up_to: RecordId,
    pub(crate) resend: bool,
}

/// Why the last runs failed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FetchFailure {
    pub(crate) fault: Fault,
    pub(crate) failures: u32,
    at: Timestamp,
    /// Until when the source asked us to stay away.
    not_before: Timestamp,
    /// The pipeline's revision. Saving it may be the fix, so that is tried at once.
    revision: u64,
}

impl PipelineRevision {
    pub(crate) fn fetch_interval(&self) -> Duration {
        self.spec.transport.interval.map_or(DEFAULT_INTERVAL, |span| span.0)
    }

    fn source_fingerprint(&self) -> i64 {
        Digest::of(to_text(&self.spec.transport.plugin)).short()
    }
}

impl Bookmark {
    /// Forgets what was earned on other records than the pipeline now reads.
    pub(crate) fn under(self, pipeline: &PipelineRevision) -> Self {
        let selection = pipeline.stored.selection;
        if self.selection == selection {
            return self;
        }
        let (position, position_is_erased, memory, unfinished, to_compare) = Default::default();
        Self { position, position_is_erased, memory, unfinished, to_compare, selection, ..self }
    }

    pub(super) fn move_to(&mut self, position: Option<String>) {
        self.position_is_erased &= self.position == position;
        self.position = position;
    }

    pub(super) fn position_to_log(&self) -> Option<String> {
        if self.position_is_erased { Some(ERASED.to_owned()) } else { self.position.clone() }
    }

    pub(crate) fn due_at(&self, pipeline: &PipelineRevision, now: Now) -> Timestamp {
        let waits_since = self.failure.as_ref().map(|failure| failure.at).or(self.ran_at);
        if waits_since.is_some_and(|began| now.stepped_since(began)) {
            return Timestamp::default();
        }
        let reopen_after = pipeline.spec.transport.interval.map_or(DEFAULT_STREAM_INTERVAL, |span| span.0);
        let interval = self.empty_streams.map_or(pipeline.fetch_interval(), |runs| doubled(reopen_after, runs));
        let scheduled = self.ran_at.map_or_else(Timestamp::default, |at| at + interval);
        let Some(failure) = &self.failure else { return scheduled };
        let retry = match failure.fault.category {
            _ if failure.revision != pipeline.revision => failure.at,
            Category::Transient => failure.at + doubled(FIRST_RETRY, failure.failures.saturating_sub(1)),
            _ => scheduled,
        };
        scheduled.min(retry).max(failure.not_before)
    }

    /// The pass that an earlier run left, if it can be taken up.
    pub(super) fn pass_to_resume(&self, pipeline: &PipelineRevision) -> Option<Pass> {
        self.unfinished.clone().filter(|pass| pass.source == pipeline.source_fingerprint())
    }

    pub(super) fn open_pass(&self, pipeline: &PipelineRevision, now: Now) -> Pass {
        let usual = (pipeline.spec.withdraw_missing || self.may_be_restored).then_some(DEFAULT_REREAD);
        let every = pipeline.spec.transport.reread_every.map(|span| span.0).or(usual);
        let is_due = |every| self.read_in_full_at.is_none_or(|at| now.is_past(at, every));
        let is_reread = self.position.is_some() && every.is_some_and(is_due);
        let from_the_beginning = is_reread || self.position.is_none();
        let source = pipeline.source_fingerprint();
        Pass { opened_at: now.at, from_the_beginning, is_reread, source, ..Pass::default() }
    }

    /// Takes in a page of this pass, whose `resume` is already the page's `next`.
    pub(super) fn turn_page(&mut self, pass: &Pass, position: Option<String>, memory: Memory) {
        self.memory.extend(memory);
        if position.is_some() && !pass.is_reread {
            self.move_to(position);
        }
        self.unfinished = pass.resume.is_some().then(|| pass.clone());
        if self.unfinished.is_none() {
            self.reset = None;
            self.to_compare = pass.read_from.or(self.to_compare);
            self.caught_up_at = Some(pass.opened_at);
            self.read_in_full_at = pass.from_the_beginning.then_some(pass.opened_at).or(self.read_in_full_at);
        }
    }

    pub(super) fn note_failure(&mut self, pipeline: &PipelineRevision, failure: &Failure, now: Timestamp) {
        let (since, failures) = self.failure.as_ref().map_or((now, 0), |it| (it.fault.since, it.failures));
        self.failure = Some(FetchFailure {
            fault: Fault::new(failure.category(), &failure.reason, since),
            failures: failures.saturating_add(1),
            at: now,
            not_before: now + failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER),
            revision: pipeline.revision,
        });
    }
}

impl IntakeService {
    /// A source that was never read has an empty one, at revision 0.
    pub(crate) async fn bookmark(&self, pipeline: &PipelineRevision) -> Result<Versioned<Bookmark>> {
        let blank = || Versioned { key: pipeline.key.to_string(), revision: 0, value: Bookmark::default() };
        let stored = self.base.document(pipeline.key).await?.unwrap_or_else(blank);
        Ok(Versioned { value: stored.value.under(pipeline), ..stored })
    }
}
