//! Reads bodies within the bounds on size, time and memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use connector_core::{Error, ErrorKind, Result};
use http::header::CONTENT_ENCODING;
use http::request::Parts;
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::WebhookLimits;

/// What a request costs beside its body, so that empty ones are bounded too.
const REQUEST_BYTES: usize = 8 << 10;
/// No deflate stream grows more than this many times.
const MOST_GROWTH: usize = 1032;
/// Room for inflating is reckoned for the worst case and held briefly, so it is worth a short wait.
const WAIT_TO_INFLATE: Duration = Duration::from_secs(10);

pub(super) struct Budget {
    read_time: Duration,
    largest_body: usize,
    reading: Arc<Semaphore>,
    inflating: Arc<Semaphore>,
}

/// A request's share of the budget, until it is dropped.
pub(super) struct Reservation {
    _reading: OwnedSemaphorePermit,
    _inflating: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub(super) fn new(limits: WebhookLimits, largest_body: usize) -> Self {
        let bytes = limits.bytes_in_flight.max(largest_body.saturating_add(REQUEST_BYTES)).min(Semaphore::MAX_PERMITS);
        let pool = || Arc::new(Semaphore::new(bytes));
        Self { read_time: limits.read_time, largest_body, reading: pool(), inflating: pool() }
    }

    pub(super) async fn read(&self, head: &Parts, body: &mut Body) -> Result<(Bytes, Reservation)> {
        let slow = |_| {
            let seconds = self.read_time.as_secs_f32();
            Error::new(ErrorKind::Unavailable, format!("the body took over {seconds} s to arrive; send it in parts"))
        };
        let (bytes, reading) = timeout(self.read_time, self.collect(body)).await.map_err(slow)??;
        let mut inflating = None;
        if head.headers.contains_key(CONTENT_ENCODING) || connector_core::encoding::is_gzip(&bytes) {
            let most = permits(bytes.len().saturating_mul(MOST_GROWTH).min(self.largest_body));
            let turn = timeout(WAIT_TO_INFLATE, self.inflating.clone().acquire_many_owned(most)).await;
            inflating = Some(turn.ok().and_then(Result::ok).ok_or_else(busy)?);
        }
        Ok((bytes, Reservation { _reading: reading, _inflating: inflating }))
    }

    /// Takes room as bytes arrive, so that merely announcing a large body keeps nobody else out.
    async fn collect(&self, body: &mut Body) -> Result<(Bytes, OwnedSemaphorePermit)> {
        self.check_size(body.size_hint().lower().try_into().unwrap_or(usize::MAX))?;
        let mut reservation = self.claim(REQUEST_BYTES)?;
        // Copied, because a chunk keeps the connection's whole buffer alive.
        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let broken = |_| Error::new(ErrorKind::Unavailable, "the connection broke before the body was complete");
            if let Some(chunk) = frame.map_err(broken)?.data_ref() {
                self.check_size(bytes.len() + chunk.len())?;
                reservation.merge(self.claim(chunk.len())?);
                bytes.extend_from_slice(chunk);
            }
        }
        Ok((bytes.into(), reservation))
    }

    fn claim(&self, bytes: usize) -> Result<OwnedSemaphorePermit> {
        self.reading.clone().try_acquire_many_owned(permits(bytes)).map_err(|_| busy())
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        let limit = self.largest_body;
        if bytes > limit {
            return Err(Error::new(ErrorKind::TooLarge, format!("the body is over {limit} bytes; send it in parts")));
        }
        Ok(())
    }
}

fn permits(bytes: usize) -> u32 {
    bytes.try_into().unwrap_or(u32::MAX)
}

fn busy() -> Error {
    Error::new(ErrorKind::Unavailable, "too many bytes were in flight at once")
}
