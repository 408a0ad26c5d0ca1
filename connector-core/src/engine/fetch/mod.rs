//! Reading sources. The holder of a pipeline's fetch lease asks for a page, and commits it with the bookmark.

mod bookmark;
mod check;
mod forget;
mod page;
mod position;
mod record;
mod request;
mod run;
mod selection;
mod worker;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub use check::{Checked, Finding};
pub use record::{FetchRun, RunKind, RunOutcome, Withdrawn};
pub(super) use selection::selects_others;

use super::assemble::Runnable;
use super::catalog::Entry;
use super::logs::Loggable;
use super::{Connector, Status};
use crate::store::LeaseKind;
use crate::transport::Window;
use crate::{Error, ErrorKind, Result};

/// The logs of fetching that retention trims.
pub(super) const LOGS: &[&str] = &[FetchRun::LOG];

impl Entry {
    fn may_fetch(&self) -> bool {
        self.spec.is_enabled() && self.delivers()
    }

    fn require_fetching(&self) -> Result<()> {
        self.require_enabled()?;
        if self.may_fetch() {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Disabled, format!("the pipeline `{}` is paused; resume it first", self.spec.slug)))
    }
}

impl Connector {
    /// Reads what is new in a pipeline's source, here and now. It needs no worker.
    ///
    /// A source that fails is no error: the run's [`outcome`](FetchRun::outcome) says so. It is a
    /// [`Conflict`](ErrorKind::Conflict) if another run is in progress, or crashed in the last ten seconds.
    pub async fn fetch(&self, slug: &str) -> Result<FetchRun> {
        self.fetch_with(slug, None, |_| {}).await
    }

    /// As [`fetch`](Self::fetch), showing `progress` the run after each page.
    ///
    /// With a `backfill`, it reads that window to its end and leaves the position alone. The future may be dropped
    /// at any moment: the pages that were stored stay, and the next run goes on from there.
    pub async fn fetch_with(
        &self,
        slug: &str,
        backfill: Option<Window>,
        mut progress: impl FnMut(&FetchRun) + Send,
    ) -> Result<FetchRun> {
        let (entry, parts) = self.source(slug).await?;
        entry.require_fetching()?;
        let order = request::Request::new(&parts, backfill)?;
        let Some(held) = self.hold(entry.key, LeaseKind::Fetch).await? else {
            let message = format!("a run of `{slug}` is in progress; try again when it has ended");
            return Err(Error::new(ErrorKind::Conflict, message));
        };
        let fetched = async {
            if self.actor.is_some() {
                self.store().commit(&order.audited(self, &entry)).await?;
            }
            let run = run::Run::begin(self, &entry, &parts, &held, self.bookmark(&entry).await?, Some(order));
            run.await?.complete(&CancellationToken::new(), &mut progress).await
        };
        let fetched = Box::pin(fetched).await;
        held.release().await;
        let mut run = fetched?.0;
        self.name_withdrawn(&mut run).await?;
        Ok(run)
    }

    /// A pipeline whose source has to be asked.
    async fn source(&self, slug: &str) -> Result<(Arc<Entry>, Arc<Runnable>)> {
        let entry = self.entry(slug).await?;
        let parts = self.runnable(&entry).await?;
        if !parts.transport.fetches() {
            let message = format!("`{slug}` has no source to fetch from; its records are pushed to it");
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok((entry, parts))
    }

    async fn is_outdated(&self, entry: &Entry) -> Result<bool> {
        Ok(self.recent_snapshot().await?.by_key(entry.key).is_none_or(|latest| latest.revision != entry.revision))
    }

    pub(super) async fn has_position(&self, entry: &Entry) -> Result<bool> {
        Ok(self.bookmark(entry).await?.value.position.is_some())
    }

    /// Fills in `fetches`, `position`, `last_fetch` and, where there is none yet, `fault`.
    pub(super) async fn add_fetch_status(&self, entries: &[Arc<Entry>], statuses: &mut [Status]) -> Result<()> {
        let mut bookmarks = match entries {
            [only] => [(only.key, self.bookmark(only).await?.value)].into(),
            _ => self.bookmarks().await?,
        };
        for (entry, status) in entries.iter().zip(statuses) {
            let bookmark = bookmarks.remove(&entry.key).unwrap_or_default().under(entry);
            let last = bookmark.running.or(bookmark.last);
            // Where this process cannot build it, another may have run it.
            status.fetches = self.runnable(entry).await.map_or(last.is_some(), |parts| parts.transport.fetches());
            if status.fetches {
                status.position = bookmark.position;
                status.last_fetch = last;
                status.fault = status.fault.take().or(bookmark.setback.map(|setback| setback.fault));
            }
        }
        Ok(())
    }
}
