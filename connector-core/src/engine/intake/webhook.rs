//! Requests that partners post, and the list of those that were refused.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::request::Parts;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Incoming, IntakeService};
use crate::encoding::{USUALLY_INFLATED, inflate, is_packed};
use crate::engine::access::Caller;
use crate::engine::base::{Loggable, WAIT_FOR_ROOM};
use crate::engine::catalog::{PipelineRevision, Runnable, Snapshot};
use crate::memory::Room;
use crate::model::{Digest, Origin, PipelineKey, Receipt, Timestamp, TraceParent, check_name};
use crate::reader::{Source, Start};
use crate::store::{Commit, LogEntry};
use crate::task::{compute, contained_future, lock};
use crate::verifier::{Pushed, Refusal, Verified};
use crate::{Error, ErrorKind, Result};

const REFUSALS_KEPT: u32 = 1000;
/// Anybody can cause a refusal, so a flood of them must not become a flood of writes.
pub(crate) const REFUSALS_A_SECOND: u32 = 10;

/// Which pipeline a request is for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Address {
    /// The one with this slug.
    Slug(String),
    /// The one with this id.
    Id(String),
}

impl Address {
    fn name(&self) -> &str {
        let (Self::Slug(name) | Self::Id(name)) = self;
        name
    }

    fn find(&self, caller: &Caller, pipelines: &Snapshot) -> Option<Arc<PipelineRevision>> {
        let pipeline = match self {
            Self::Slug(slug) => pipelines.by_slug(slug),
            Self::Id(id) => pipelines.by_id(id),
        };
        pipeline.filter(|pipeline| caller.sees(pipeline.spec.tenant_name())).cloned()
    }
}

/// A request of which nothing else was stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct RefusedRequest {
    /// Why it was refused.
    pub reason: String,
    /// How many refusals before this one came too fast to be listed.
    pub unlisted: u64,
}

impl Loggable for RefusedRequest {
    const LOG: &str = "refused";
}

#[derive(Default)]
pub(super) struct RefusalBudget(Mutex<HashMap<Option<PipelineKey>, Second>>);

#[derive(Default)]
struct Second {
    began: Timestamp,
    listed: u32,
    unlisted: u64,
}

impl RefusalBudget {
    /// If this refusal may be listed, how many were left out before it.
    fn spend(&self, pipeline: Option<PipelineKey>, now: Timestamp) -> Option<u64> {
        let mut seconds = lock(&self.0);
        let second = seconds.entry(pipeline).or_default();
        if now < second.began || now.since(second.began) >= Duration::from_secs(1) {
            (second.began, second.listed) = (now, 0);
        }
        if second.listed == REFUSALS_A_SECOND {
            second.unlisted += 1;
            return None;
        }
        second.listed += 1;
        Some(std::mem::take(&mut second.unlisted))
    }
}

/// The same for a pipeline that is unknown, disabled or without a webhook, so that strangers learn nothing.
fn nothing_here() -> Error {
    Error::not_found("no pipeline accepts requests at this address; check it with the operator")
}

impl IntakeService {
    /// Boxed, since it is large, and a server moves each request's future several times.
    pub(crate) fn receive<'a>(
        self: &'a Arc<Self>,
        caller: &'a Caller,
        address: &'a Address,
        head: &'a Parts,
        body: Bytes,
    ) -> BoxFuture<'a, Result<Receipt>> {
        Box::pin(async move {
            let (pipeline, parts) = self.open_webhook(caller, address).await?;
            let mut room = self.base.memory.reading.room().of(pipeline.key).waiting_at_most(WAIT_FOR_ROOM);
            match self.verify_and_read(&pipeline, &parts, address, head, body, &mut room).await {
                Ok(incoming) => self.accept(incoming, room).await,
                Err(error) => {
                    self.list_refusal(Some(&pipeline), error.to_string()).await;
                    Err(error)
                }
            }
        })
    }

    pub(crate) async fn note_refusal(&self, caller: &Caller, address: &Address, reason: impl Into<String>) {
        if let Some(pipeline) = address.find(caller, &self.catalog.known_snapshot()) {
            self.list_refusal(Some(&pipeline), reason.into()).await;
        }
    }

    pub(crate) async fn open_webhook(
        &self,
        caller: &Caller,
        address: &Address,
    ) -> Result<(Arc<PipelineRevision>, Arc<Runnable>)> {
        // A refusal is never made from an old copy of the settings.
        let pipeline = match address.find(caller, &*self.catalog.recent_snapshot().await?) {
            Some(pipeline) if pipeline.spec.is_enabled() => Some(pipeline),
            _ => address.find(caller, &*self.catalog.snapshot().await?),
        };
        let (reason, error) = match &pipeline {
            None if check_name("", address.name()).is_ok() => {
                (format!("no pipeline has the address `{}`", address.name()), nothing_here())
            }
            None => ("no pipeline has that address".to_owned(), nothing_here()),
            Some(pipeline) if !pipeline.spec.is_enabled() => ("the pipeline is disabled".to_owned(), nothing_here()),
            Some(pipeline) => match self.catalog.runnable(pipeline).await {
                Ok(parts) if parts.transport.verifier().is_some() => return Ok((pipeline.clone(), parts)),
                Ok(_) => ("the pipeline has no webhook; set `transport.verify`".to_owned(), nothing_here()),
                Err(error) => (error.to_string(), not_now()),
            },
        };
        self.list_refusal(pipeline.as_deref(), reason).await;
        Err(error)
    }

    async fn verify_and_read(
        &self,
        pipeline: &PipelineRevision,
        parts: &Arc<Runnable>,
        address: &Address,
        head: &Parts,
        raw: Bytes,
        room: &mut Room,
    ) -> Result<Incoming> {
        self.base.require_within_limit(&raw)?;
        let Verified { proof, message_id } = self.verify(parts, head, &raw).await?;
        let header = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        // The request's own address is not kept, since it may hold a token.
        let endpoint = match address {
            Address::Slug(slug) => format!("/webhook/by-slug/{slug}"),
            Address::Id(id) => format!("/webhook/{id}"),
        };
        let origin =
            Origin { content_type: header(CONTENT_TYPE.as_str()), proof, ..pipeline.origin(endpoint, self.base.now()) };
        let source = |body| Source { body, origin, start: Start::default() };
        let mut incoming = match self.inflated(head, &raw, room).await {
            Ok(body) => self.read_payload(pipeline, &parts.reader, source(body), room).await?.within_limits()?,
            Err(error) if error.kind() == ErrorKind::Invalid => {
                self.incoming(pipeline, source(raw.clone()), Digest::of(&raw), Err(error))
            }
            Err(error) => return Err(error),
        };
        incoming.span = tracing::Span::current();
        incoming.pass_on(header(TraceParent::HEADER).and_then(|text| TraceParent::parse(&text)));
        let intake = &mut incoming.intake;
        // The proof is over the bytes as they came, so those are the ones to keep.
        if intake.body.as_ref().is_none_or(|body| body.as_ptr() != raw.as_ptr()) {
            (intake.digest, intake.body) = (Digest::of(&raw), Some(raw));
        }
        intake.idempotency_key = message_id.or_else(|| header("idempotency-key")).filter(|key| !key.is_empty());
        Ok(incoming)
    }

    async fn verify(&self, parts: &Runnable, head: &Parts, body: &[u8]) -> Result<Verified> {
        let verifier = parts.transport.verifier().ok_or_else(nothing_here)?;
        match contained_future(verifier.verify(&Pushed::new(head, body, self.base.now()))).await {
            Some(Ok(verified)) => Ok(verified),
            Some(Err(Refusal::Unverified(reason))) => Err(Error::new(ErrorKind::Unverified, reason)),
            Some(Err(Refusal::Unavailable(reason))) => Err(Error::unavailable(reason)),
            Some(Err(Refusal::Later(reason, wait))) => Err(Error::unavailable(reason).after(wait)),
            None => Err(Error::unavailable("the verifier panicked")),
        }
    }

    async fn inflated(&self, head: &Parts, raw: &Bytes, room: &mut Room) -> Result<Bytes> {
        if !is_packed(&head.headers, raw) {
            return Ok(raw.clone());
        }
        let limit = self.base.limits.payload_bytes;
        let encoding = head.headers.get(CONTENT_ENCODING).map(|value| (CONTENT_ENCODING, value.clone()));
        let headers = http::HeaderMap::from_iter(encoding);
        let mut most = USUALLY_INFLATED.min(limit);
        loop {
            room.resize(most).await?;
            let (headers, raw) = (headers.clone(), raw.clone());
            match compute(most, move || inflate(&headers, raw, most)).await? {
                Err(error) if error.kind() == ErrorKind::TooLarge && most < limit => most = limit,
                inflated => return inflated.inspect(|body| room.settle_at(body.len())),
            }
        }
    }

    async fn list_refusal(&self, pipeline: Option<&PipelineRevision>, reason: String) {
        let slug = pipeline.map(|pipeline| pipeline.spec.slug.clone()).unwrap_or_default();
        metrics::counter!("connector_refused_total", "pipeline" => slug).increment(1);
        let Some(unlisted) = self.refusals.spend(pipeline.map(|pipeline| pipeline.key), self.base.now()) else {
            return;
        };
        let entry =
            LogEntry { keep_last: Some(REFUSALS_KEPT), ..RefusedRequest { reason, unlisted }.entry(self.base.now()) };
        let entry = pipeline.map_or(entry.clone(), |pipeline| pipeline.log(entry, None));
        // The partner's answer does not depend on the list.
        Box::pin(self.base.commit(Commit::default().with_entry(entry))).await.ok();
    }
}

fn not_now() -> Error {
    Error::unavailable("this pipeline cannot accept requests at present; send it again later")
}
