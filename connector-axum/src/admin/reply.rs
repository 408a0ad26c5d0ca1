//! What the API and the UI both answer with.

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use connector_core::engine::{ReportFormat, ReportScope, Room};
use connector_core::model::PayloadId;
use connector_core::{Connector, Error, ErrorKind, Result};
use futures_util::{FutureExt, stream};
use http::StatusCode;
use http::header::{self, HeaderValue};
use tokio::sync::mpsc;

use crate::body::LONGEST_STALL;

const PIECE_BYTES: usize = 64 << 10;
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(super) async fn with_safety_headers(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Runs a handler to its end even if the caller hangs up, so that a slow link never leaves a bulk act half done.
/// `room` is that of its body.
pub(super) async fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
    room: Option<Room>,
) -> Result<T> {
    let done = tokio::spawn(work.inspect(|_| drop(room)));
    done.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::Internal, "the request was cut short")))
}

pub(super) fn status_of(error: &Error) -> StatusCode {
    match error.kind() {
        ErrorKind::Invalid => StatusCode::BAD_REQUEST,
        ErrorKind::Unverified => StatusCode::UNAUTHORIZED,
        ErrorKind::Forbidden => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Conflict | ErrorKind::Disabled => StatusCode::CONFLICT,
        ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorKind::Settings => StatusCode::UNPROCESSABLE_ENTITY,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => {
            tracing::error!(%error, "an admin request failed");
            StatusCode::INTERNAL_SERVER_ERROR
        }
    }
}

/// Bytes that a browser saves and never shows, whatever they hold.
pub(super) struct Download {
    /// Made of our own ids and slugs, never of a sender's text.
    pub(super) name: String,
    pub(super) body: Body,
}

impl Download {
    pub(super) async fn payload(connector: &Connector, id: PayloadId) -> Result<Self> {
        let gone = || Error::new(ErrorKind::NotFound, format!("the body of `{id}` was not kept, or has been wiped"));
        // The store holds it once more while it reads.
        let mut room = connector.make_room(2 * connector.payload(id).await?.1.size as usize).await?;
        let body = connector.payload_with_body(id).await?.body.ok_or_else(gone)?;
        room.resize(body.len()).await?;
        Ok(Self { name: format!("{id}.txt"), body: in_pieces(body, room) })
    }

    pub(super) async fn report(connector: &Connector, slug: &str, scope: &ReportScope, csv: bool) -> Result<Self> {
        let (format, ending) = if csv { (ReportFormat::Csv, "csv") } else { (ReportFormat::Json, "json") };
        let pieces = stream::try_unfold(connector.report(slug, scope, format).await?, |mut report| async move {
            Ok::<_, Error>(report.next_piece().await?.map(|piece| (piece, report)))
        });
        Ok(Self { name: format!("{slug}-report.{ending}"), body: Body::from_stream(pieces) })
    }
}

/// Hands out copies from a task of its own, which lets go of the body and its room if the reader stalls.
fn in_pieces(body: Bytes, room: Room) -> Body {
    let (sender, pieces) = mpsc::channel(1);
    let size = body.len();
    tokio::spawn(async move {
        let _room = room;
        for piece in body.chunks(PIECE_BYTES) {
            if sender.send_timeout(Bytes::copy_from_slice(piece), LONGEST_STALL).await.is_err() {
                return;
            }
        }
    });
    // An error breaks the connection, so that what was cut short cannot pass for the whole.
    Body::from_stream(stream::try_unfold((pieces, size), async |(mut pieces, left)| match pieces.recv().await {
        Some(piece) => {
            let left = left - piece.len();
            Ok(Some((piece, (pieces, left))))
        }
        None if left == 0 => Ok(None),
        None => Err(Error::new(ErrorKind::Unavailable, "the download stalled")),
    }))
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        let disposition = format!("attachment; filename=\"{}\"", self.name);
        ([(header::CONTENT_TYPE, "application/octet-stream"), (header::CONTENT_DISPOSITION, &disposition)], self.body)
            .into_response()
    }
}
