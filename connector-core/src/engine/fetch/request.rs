//! Runs that somebody asks for. Stored, they reach a fetch worker in any process.

use serde::{Deserialize, Serialize};

use crate::engine::Connector;
use crate::engine::assemble::Runnable;
use crate::engine::catalog::Entry;
use crate::engine::documents::{Kept, Revised, to_text};
use crate::model::{Digest, PipelineKey};
use crate::store::{Commit, Expect};
use crate::task::contained;
use crate::transport::Window;
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) backfill: Option<Window>,
}

impl Kept for Request {
    const KIND: &str = "fetch_request";
}

impl Request {
    pub(super) fn new(parts: &Runnable, backfill: Option<Window>) -> Result<Self> {
        let parse = |bound: Option<String>| bound.map(|bound| parts.parse_position(&bound)).transpose();
        let checked = |window: Window| Ok(Window::new(parse(window.from)?, parse(window.to)?));
        Ok(Self { backfill: backfill.map(checked).transpose()? })
    }

    pub(super) fn audited(&self, connector: &Connector, entry: &Entry) -> Commit {
        let act = match &self.backfill {
            Some(Window { from, to }) => {
                let (from, to) = (from.as_deref().unwrap_or("the beginning"), to.as_deref().unwrap_or("the present"));
                connector.audit(Some(entry), "backfill", format!("from {from} to {to}"))
            }
            None => connector.audit(Some(entry), "fetch", ""),
        };
        Commit { entries: vec![act], ..Commit::default() }
    }
}

impl Runnable {
    pub(super) fn parse_position(&self, text: &str) -> Result<String> {
        let panicked = || Err(Error::new(ErrorKind::Internal, "the transport panicked; nothing was changed"));
        contained(|| self.transport.parse_position(text.trim())).unwrap_or_else(panicked)
    }
}

impl Connector {
    /// Asks for a run, or for a backfill of a window, and returns at once.
    ///
    /// A fetch worker in any process begins it within a second, or after the run in progress. Asking again for
    /// what has not begun adds nothing.
    pub async fn request_fetch(&self, slug: &str, backfill: Option<Window>) -> Result<()> {
        let (entry, parts) = self.source(slug).await?;
        entry.require_fetching()?;
        let request = Request::new(&parts, backfill)?;
        let key = format!("{}/{}", entry.key, Digest::of(to_text(&request)));
        let commit = Commit { documents: vec![request.write(key, Expect::Any)], ..request.audited(self, &entry) };
        self.store().commit(&commit).await.map(drop)
    }

    /// The pipelines that have a request.
    pub(super) async fn requested(&self) -> Result<Vec<PipelineKey>> {
        let requests = self.documents::<Request>("").await?;
        Ok(requests.iter().filter_map(|found| found.key.split_once('/')?.0.parse().ok()).map(PipelineKey).collect())
    }

    pub(super) async fn next_request(&self, pipeline: PipelineKey) -> Result<Option<Revised<Request>>> {
        let requests = self.documents::<Request>(&format!("{pipeline}/")).await?;
        // A backfill may be long, so a plain run goes first.
        Ok(requests.into_iter().min_by_key(|found| found.value.backfill.is_some()))
    }

    /// A request that was made again during its run stays, since the run may have missed what prompted it.
    pub(super) async fn close_request(&self, request: &Revised<Request>) -> Result<()> {
        match self.write_documents(vec![Request::delete(&request.key, Expect::Revision(request.revision))]).await {
            Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
            other => other,
        }
    }
}
