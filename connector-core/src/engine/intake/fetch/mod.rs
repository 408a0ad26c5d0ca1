//! Reading sources. The holder of a pipeline's fetch lease asks for a page, and commits it with the bookmark.

mod bookmark;
mod missing;
mod only_copies;
mod position;
mod record;
mod request;
mod run;
mod sample;
mod worker;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

pub(crate) use bookmark::Bookmark;
pub(super) use only_copies::OnlyCopies;
pub use record::{FetchRun, RunKind, Withdrawn};
use request::Request;
use run::Run;

use super::IntakeService;
use crate::engine::access::Caller;
use crate::engine::catalog::{PipelineRevision, Runnable};
use crate::transport::Window;
use crate::{Error, ErrorKind, Result};

impl PipelineRevision {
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

impl IntakeService {
    pub(crate) async fn fetch_with(
        self: &Arc<Self>,
        caller: &Caller,
        slug: &str,
        backfill: Option<Window>,
        mut progress: impl FnMut(&FetchRun) + Send,
    ) -> Result<FetchRun> {
        let (pipeline, parts) = self.source(caller, slug).await?;
        pipeline.require_fetching()?;
        let order = Request::new(&parts, backfill)?;
        let Some(guard) = self.hold_source(pipeline.key).await? else {
            return Err(Error::conflict(format!("a run of `{slug}` is in progress; try again when it has ended")));
        };
        let fetched = async {
            if caller.name().is_some() {
                self.base.commit(order.audited(caller, &pipeline, self.base.now())).await?;
            }
            let run = Run::begin(self, &pipeline, &parts, &guard, self.bookmark(&pipeline).await?, Some(order));
            run.await?.until_quiet().complete(&CancellationToken::new(), &mut progress).await
        };
        let fetched = Box::pin(fetched).await;
        guard.release().await;
        let mut run = fetched?.0;
        self.name_withdrawn(&mut run).await?;
        Ok(run)
    }

    /// A pipeline whose source has to be asked.
    async fn source(&self, caller: &Caller, slug: &str) -> Result<(Arc<PipelineRevision>, Arc<Runnable>)> {
        let pipeline = self.catalog.find(caller, slug).await?;
        let parts = self.catalog.runnable(&pipeline).await?;
        if !parts.transport.fetches() {
            let how =
                pipeline.spec.follows().map_or("are pushed to it".to_owned(), |other| format!("come from `{other}`"));
            return Err(Error::invalid(format!("`{slug}` has no source to fetch from; its records {how}")));
        }
        Ok((pipeline, parts))
    }
}
