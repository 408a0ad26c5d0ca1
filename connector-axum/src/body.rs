//! Taking a request's body off its connection.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use connector_core::{Error, ErrorKind, Result};
use http::header::EXPECT;
use http::request::Parts;
use http_body_util::BodyExt;
use tokio::time::timeout;

/// A peer that sends or takes nothing for this long is dropped, since its bytes keep others out.
pub(crate) const LONGEST_STALL: Duration = Duration::from_secs(10);
/// How long the rest of a refused body is still taken off the connection.
const LINGER: Duration = Duration::from_secs(5);

/// The least that its head says is to come.
pub(crate) fn announced(body: &Body) -> usize {
    body.size_hint().lower().try_into().unwrap_or(usize::MAX)
}

pub(crate) async fn next_chunk(body: &mut Body) -> Result<Option<Bytes>> {
    let given_up = |why: &str| Error::new(ErrorKind::Unavailable, why);
    let stalled = |_| given_up(&format!("nothing of the body came for {} s", LONGEST_STALL.as_secs()));
    let frame = timeout(LONGEST_STALL, body.frame()).await.map_err(stalled)?.transpose();
    let frame = frame.map_err(|_| given_up("the connection broke before the body was complete"))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// Many clients read the answer only when they have sent everything, and would otherwise see just a broken connection.
pub(crate) fn linger(head: &Parts, mut body: Body) {
    if !head.headers.contains_key(EXPECT) {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}
