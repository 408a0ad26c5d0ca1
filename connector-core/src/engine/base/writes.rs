//! Noticing that writes keep failing, as on a full disk, and that they work again.
//!
//! The database cannot be told, so each process knows only of its own.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Base;
use crate::model::{Category, Fault, Receipt};
use crate::store::{Commit, DocumentWrite, Expect};
use crate::task::lock;
use crate::{Error, ErrorKind, Result};

/// Once nothing has been tried for this long, a probe tells whether the trouble has passed. A process that is not
/// ready gets no other writes to make.
const PROBE_AFTER: Duration = Duration::from_secs(2);
const PROBE_ANSWERS_WITHIN: Duration = Duration::from_secs(1);
const LARGEST_PROBE: usize = 4 << 20;

pub(super) struct Trouble {
    fault: Fault,
    /// It has happened more than once, and no probe has passed since.
    lasts: bool,
    tried_at: Instant,
    /// That of the last write to fail. A nearly full disk still takes smaller ones.
    weight: usize,
}

impl Base {
    pub(crate) async fn write(&self, commit: &Commit) -> Result<Vec<Receipt>> {
        let written = self.store.commit(commit).await;
        match &written {
            Ok(_) => {
                lock(&self.trouble).take_if(|trouble| commit.weight() >= trouble.weight);
                self.wakes.committed.send(()).ok();
            }
            Err(error) => self.note_failed_write(error, commit.weight()),
        }
        written
    }

    pub(crate) fn note_failed_write(&self, error: &Error, weight: usize) {
        if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::Internal) {
            let mut trouble = lock(&self.trouble);
            let since = trouble.as_ref().filter(|it| it.lasts).map_or_else(|| self.now(), |it| it.fault.since);
            let reason = format!("nothing can be stored, as {error}. See that its disk has room, and takes writes");
            let fault = Fault::new(Category::Transient, reason, since);
            *trouble = Some(Trouble { fault, lasts: trouble.is_some(), tried_at: Instant::now(), weight });
        }
    }

    /// Why this process's writes keep failing, if they do.
    pub(crate) async fn write_fault(self: &Arc<Self>) -> Option<Fault> {
        let untried = lock(&self.trouble).as_mut().filter(|it| it.tried_at.elapsed() >= PROBE_AFTER).map(|trouble| {
            trouble.tried_at = Instant::now();
            trouble.weight
        });
        if let Some(weight) = untried {
            self.probe_writes(weight).await;
        }
        lock(&self.trouble).as_ref().filter(|trouble| trouble.lasts).map(|trouble| trouble.fault.clone())
    }

    /// Writes about this many bytes, and deletes them in the same commit. A slow answer counts when it comes.
    pub(crate) async fn probe_writes(self: &Arc<Self>, weight: usize) {
        let base = self.clone();
        let probe = tokio::spawn(async move {
            let filler = std::iter::repeat_with(fastrand::alphanumeric).take(weight.min(LARGEST_PROBE)).collect();
            let writes = [Some(filler), None].map(|body| DocumentWrite::new("probe", "", Expect::Any, body));
            let failure = base.store.commit(&Commit::of(writes)).await.err();
            failure.iter().for_each(|error| base.note_failed_write(error, weight));
            if let Some(trouble) = lock(&base.trouble).as_mut() {
                trouble.lasts = failure.is_some();
                // Any write that succeeds now ends it, and one more that fails shows it again.
                trouble.weight = if trouble.lasts { weight } else { 0 };
            }
        });
        tokio::time::timeout(PROBE_ANSWERS_WITHIN, probe).await.ok();
    }
}
