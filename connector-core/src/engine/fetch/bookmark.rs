//! Where the reading of one source stands, and when it is next due.

use std::collections::HashMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::FetchRun;
use crate::Result;
use crate::engine::Connector;
use crate::engine::catalog::Entry;
use crate::engine::documents::{Kept, Revised, to_text};
use crate::model::{Category, Digest, Failure, Fault, PipelineKey, RecordId, Timestamp};
use crate::person::ERASED;
use crate::rules::{Now, doubled};
use crate::transport::Memory;

const DEFAULT_INTERVAL: Duration = Duration::from_secs(300);
/// After passing trouble, a source with a long interval is tried again this soon, and then less and less often.
const FIRST_RETRY: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// It is written with every page, under the guard of its revision. So whoever else writes it fences the run.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Bookmark {
    pub(super) position: Option<String>,
    /// The position names somebody who was erased. It must stay, but no run's record may keep it.
    pub(super) position_is_erased: bool,
    pub(super) memory: Memory,
    /// The pipeline's `selection` when those two were earned.
    pub(super) selection: u32,
    pub(super) unfinished: Option<Pass>,
    pub(super) reset: Option<Reset>,
    /// When the run that the schedule counts from began.
    pub(super) ran_at: Option<Timestamp>,
    /// When the last window that was read to its end was opened.
    pub(super) caught_up_at: Option<Timestamp>,
    /// The same, of the last that started with no position.
    pub(super) read_in_full_at: Option<Timestamp>,
    pub(super) setback: Option<Setback>,
    /// The run that stored the last page, until it has ended. Its counts lack that page.
    pub(super) running: Option<FetchRun>,
    pub(super) last: Option<FetchRun>,
}

impl Kept for Bookmark {
    const KIND: &str = "bookmark";
}

/// The reading of one window, which may take several runs.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pass {
    /// The transport's place in it. `None` until it has a page.
    pub(super) resume: Option<String>,
    pub(super) opened_at: Timestamp,
    pub(super) from_the_beginning: bool,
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
pub(super) struct Reset {
    /// The pipeline's last record at that time.
    pub(super) up_to: RecordId,
    pub(super) resend: bool,
}

/// Why the last runs failed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Setback {
    pub(super) fault: Fault,
    pub(super) failures: u32,
    at: Timestamp,
    /// Until when the source asked us to stay away.
    not_before: Timestamp,
    /// The pipeline's revision. Saving it may be the mend, so that is tried at once.
    revision: u64,
}

impl Entry {
    pub(super) fn fetch_interval(&self) -> Duration {
        self.spec.transport.interval.map_or(DEFAULT_INTERVAL, |span| span.0)
    }

    fn source_fingerprint(&self) -> i64 {
        Digest::of(to_text(&self.spec.transport.plugin)).short()
    }
}

impl Bookmark {
    /// Forgets what was earned on other records than the pipeline now reads.
    pub(super) fn under(self, entry: &Entry) -> Self {
        let selection = entry.stored.selection;
        if self.selection == selection {
            return self;
        }
        Self { position: None, position_is_erased: false, memory: Memory::new(), unfinished: None, selection, ..self }
    }

    pub(super) fn move_to(&mut self, position: Option<String>) {
        self.position_is_erased &= self.position == position;
        self.position = position;
    }

    pub(super) fn position_to_log(&self) -> Option<String> {
        if self.position_is_erased { Some(ERASED.to_owned()) } else { self.position.clone() }
    }

    pub(super) fn due_at(&self, entry: &Entry, now: Now) -> Timestamp {
        let waits_since = self.setback.as_ref().map(|setback| setback.at).or(self.ran_at);
        if waits_since.is_some_and(|began| now.stepped_since(began)) {
            return Timestamp::default();
        }
        let scheduled = self.ran_at.map_or_else(Timestamp::default, |at| at + entry.fetch_interval());
        let Some(setback) = &self.setback else { return scheduled };
        let retry = match setback.fault.category {
            _ if setback.revision != entry.revision => setback.at,
            Category::Transient => setback.at + doubled(FIRST_RETRY, setback.failures.saturating_sub(1)),
            _ => scheduled,
        };
        scheduled.min(retry).max(setback.not_before)
    }

    /// The pass that an earlier run left, if it can be taken up.
    pub(super) fn pass_to_resume(&self, entry: &Entry) -> Option<Pass> {
        self.unfinished.clone().filter(|pass| pass.source == entry.source_fingerprint())
    }

    pub(super) fn open_pass(&self, entry: &Entry, now: Now) -> Pass {
        let is_due = |every: crate::model::Span| self.read_in_full_at.is_none_or(|at| now.is_past(at, every.0));
        let is_reread = self.position.is_some() && entry.spec.transport.reread_every.is_some_and(is_due);
        let (from_the_beginning, source) = (is_reread || self.position.is_none(), entry.source_fingerprint());
        Pass {
            resume: None,
            opened_at: now.at,
            from_the_beginning,
            is_reread,
            at_limit: false,
            is_restart: false,
            source,
        }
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
            self.caught_up_at = Some(pass.opened_at);
            self.read_in_full_at = pass.from_the_beginning.then_some(pass.opened_at).or(self.read_in_full_at);
        }
    }

    pub(super) fn set_back(&mut self, entry: &Entry, failure: &Failure, now: Timestamp) {
        let (since, failures) = self.setback.as_ref().map_or((now, 0), |it| (it.fault.since, it.failures));
        self.setback = Some(Setback {
            fault: Fault::new(failure.category(), &failure.reason, since),
            failures: failures.saturating_add(1),
            at: now,
            not_before: now + failure.retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER),
            revision: entry.revision,
        });
    }
}

impl Connector {
    /// A source that was never read has an empty one, at revision 0.
    pub(super) async fn bookmark(&self, entry: &Entry) -> Result<Revised<Bookmark>> {
        let blank = || Revised { key: entry.key.to_string(), revision: 0, value: Bookmark::default() };
        let stored = self.document(entry.key).await?.unwrap_or_else(blank);
        Ok(Revised { value: stored.value.under(entry), ..stored })
    }

    pub(super) async fn bookmarks(&self) -> Result<HashMap<PipelineKey, Bookmark>> {
        self.by_pipeline().await
    }
}
