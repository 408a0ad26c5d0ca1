//! Runs that somebody asks for. Stored, they reach a fetch worker in any process.

use serde::{Deserialize, Serialize};

use crate::engine::access::Caller;
use crate::engine::base::{DocumentType, Versioned, to_text};
use crate::engine::catalog::{PipelineRevision, Runnable};
use crate::engine::intake::IntakeService;
use crate::model::{Digest, PipelineKey, Timestamp};
use crate::store::{Commit, Expect};
use crate::task::contained;
use crate::transport::{Window, only_streams};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Request {
    pub(crate) backfill: Option<Window>,
}

impl DocumentType for Request {
    const KIND: &str = "fetch_request";
}

impl Request {
    pub(crate) fn new(parts: &Runnable, backfill: Option<Window>) -> Result<Self> {
        if backfill.is_some() && only_streams(&*parts.transport) {
            return Err(Error::invalid(
                "this source is a stream, so it has no window to fetch; set its position instead",
            ));
        }
        let parse = |bound: Option<String>| bound.map(|bound| parts.parse_position(&bound)).transpose();
        let checked = |window: Window| Ok(Window::new(parse(window.from)?, parse(window.to)?));
        Ok(Self { backfill: backfill.map(checked).transpose()? })
    }

    pub(super) fn audited(&self, caller: &Caller, pipeline: &PipelineRevision, now: Timestamp) -> Commit {
        let act = match &self.backfill {
            Some(Window { from, to }) => {
                let from = from.as_deref().unwrap_or("the beginning");
                let to = to.as_deref().unwrap_or("the present");
                pipeline.audit(caller, now, "backfill", format!("from {from} to {to}"))
            }
            None => pipeline.audit(caller, now, "fetch", ""),
        };
        Commit::default().with_entry(act)
    }
}

impl Runnable {
    pub(super) fn parse_position(&self, text: &str) -> Result<String> {
        let panicked = || Err(Error::internal("the transport panicked; nothing was changed"));
        contained(|| self.transport.parse_position(text.trim())).unwrap_or_else(panicked)
    }
}

impl IntakeService {
    pub(crate) async fn request_fetch(&self, caller: &Caller, slug: &str, backfill: Option<Window>) -> Result<()> {
        let (pipeline, parts) = self.source(caller, slug).await?;
        pipeline.require_fetching()?;
        let request = Request::new(&parts, backfill)?;
        let key = format!("{}/{}", pipeline.key, Digest::of(to_text(&request)));
        let audited = request.audited(caller, &pipeline, self.base.now());
        self.base.commit(audited.with_documents([request.write(key, Expect::Any)])).await
    }

    /// The pipelines that have a request.
    pub(super) async fn requested(&self) -> Result<Vec<PipelineKey>> {
        let requests = self.base.documents::<Request>("").await?;
        Ok(requests.iter().filter_map(|found| found.key.split_once('/')?.0.parse().ok()).map(PipelineKey).collect())
    }

    pub(super) async fn next_request(&self, pipeline: PipelineKey) -> Result<Option<Versioned<Request>>> {
        let requests = self.base.documents::<Request>(&format!("{pipeline}/")).await?;
        // A backfill may be long, so a plain run goes first.
        Ok(requests.into_iter().min_by_key(|found| found.value.backfill.is_some()))
    }

    /// A request that was made again during its run stays, since the run may have missed what prompted it.
    pub(super) async fn close_request(&self, request: &Versioned<Request>) -> Result<()> {
        match self.base.commit(Commit::of([Request::delete(&request.key, Expect::Revision(request.revision))])).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            other => other,
        }
    }
}
