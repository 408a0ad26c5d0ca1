//! Reads bodies, which nobody has verified yet, within the bounds on size, time and memory.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use connector_core::{Error, ErrorKind, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::WebhookLimits;
use crate::body::{announced, next_chunk};

/// What a request costs beside its body, so that empty ones are bounded too.
const REQUEST_BYTES: usize = 8 << 10;
/// Small bodies have this part of the budget again to themselves, so that a few large ones cannot keep them out.
const SPARE_PART: usize = 16;
/// A body is small if it is within this part of the largest.
const SMALL_PART: usize = 64;

pub(super) struct Budget {
    read_time: Duration,
    largest_body: usize,
    shared: Arc<Semaphore>,
    spare: Arc<Semaphore>,
}

/// A request's part of the shared and of the spare budget, until it is dropped.
#[derive(Default)]
pub(super) struct Reservation([Option<OwnedSemaphorePermit>; 2]);

impl Budget {
    pub(super) fn new(limits: WebhookLimits, largest_body: usize) -> Self {
        let bytes = limits.bytes_in_flight.max(largest_body.saturating_add(REQUEST_BYTES)).min(Semaphore::MAX_PERMITS);
        let [shared, spare] = [bytes, bytes / SPARE_PART].map(|bytes| Arc::new(Semaphore::new(bytes)));
        Self { read_time: limits.read_time, largest_body, shared, spare }
    }

    pub(super) async fn read(&self, body: &mut Body) -> Result<(Bytes, Reservation)> {
        timeout(self.read_time, self.collect(body)).await.map_err(|_| {
            let seconds = self.read_time.as_secs_f32();
            Error::new(ErrorKind::Unavailable, format!("the body took over {seconds} s to arrive; send it in parts"))
        })?
    }

    /// Takes room as bytes arrive, so that merely announcing a large body keeps nobody else out.
    async fn collect(&self, body: &mut Body) -> Result<(Bytes, Reservation)> {
        let announced = announced(body);
        let mut reservation = Reservation::default();
        self.claim(&mut reservation, REQUEST_BYTES, announced)?;
        // Copied, because a chunk keeps the connection's whole buffer alive.
        let mut bytes = Vec::new();
        while let Some(chunk) = next_chunk(body).await? {
            self.claim(&mut reservation, chunk.len(), announced.max(bytes.len() + chunk.len()))?;
            bytes.extend_from_slice(&chunk);
        }
        Ok((bytes.into(), reservation))
    }

    /// Takes more room for a body of at least this size.
    fn claim(&self, reservation: &mut Reservation, more: usize, size: usize) -> Result<()> {
        let limit = self.largest_body;
        if size > limit {
            return Err(Error::new(ErrorKind::TooLarge, format!("the body is over {limit} bytes; send it in parts")));
        }
        let pools = [&self.shared, &self.spare].into_iter().take(if size <= limit / SMALL_PART { 2 } else { 1 });
        for (pool, held) in pools.zip(&mut reservation.0) {
            if let Ok(mut permit) = pool.clone().try_acquire_many_owned(more.try_into().unwrap_or(u32::MAX)) {
                held.take().into_iter().for_each(|earlier| permit.merge(earlier));
                *held = Some(permit);
                return Ok(());
            }
        }
        Err(Error::new(ErrorKind::Unavailable, "too many bytes were in flight at once"))
    }
}
