//! How payloads arrive.

pub mod cursor;
mod page;

use std::future::poll_fn;
use std::task::Poll;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;

pub(crate) use page::Memory;
pub use page::{Page, PageRequest, Parcel, Window};

pub use crate::memory::make_room;
use crate::verifier::Verifier;
use crate::{Error, Failure, Result};

/// How payloads arrive: fetched page by page, streamed, or pushed to the pipeline's webhook.
///
/// Implement [`fetch`](Self::fetch) for a source that is asked, and [`stream`](Self::stream) for one that speaks by
/// itself. A pipeline has one run at a time, in any process that shares the database, and its transport is built anew
/// when it is edited. So keep whatever must last in [`Page::position`], [`Page::next`] and [`Page::remember`].
///
/// What a source repeats after a crash is not stored again. A failure or a panic ends that run only.
///
/// # Cancel safety
///
/// A call or a stream can be dropped wherever it waits: at a shutdown, a pause, an edit or a time-out. Whatever it has
/// not handed over by then must still be in the source. So tell the source nothing before [`Page::when_stored`].
///
/// The `testing` feature checks all this, with `transport_conformance!`.
///
/// ```
/// use std::sync::Arc;
///
/// use connector_core::transport::{Page, PageRequest, PageStream, Parcel};
/// use connector_core::{Failure, Transport, async_trait};
/// use futures_util::{StreamExt, stream};
/// use tokio::sync::{Mutex, mpsc};
///
/// struct Channel(Arc<Mutex<mpsc::Receiver<Vec<u8>>>>);
///
/// #[async_trait]
/// impl Transport for Channel {
///     async fn stream(&self, _: &PageRequest) -> Result<PageStream<'_>, Failure> {
///         let mut receiver = self.0.lock().await;
///         let bodies = stream::poll_fn(move |context| receiver.poll_recv(context));
///         Ok(bodies.map(|body| Ok(Page::of([Parcel::new("channel", body)]))).boxed())
///     }
/// }
/// ```
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// What checks a request to the webhook. With none, the pipeline has no webhook.
    fn verifier(&self) -> Option<&dyn Verifier> {
        None
    }

    /// Whether it has a source to read. It has if it implements [`fetch`](Self::fetch) or [`stream`](Self::stream), so
    /// override this only to say no.
    fn fetches(&self) -> bool {
        is_implemented(self.fetch(&PageRequest::default())) || streams(self)
    }

    /// What it knows about the shape of its source's records.
    fn layout(&self) -> Layout {
        Layout::default()
    }

    /// Reads the next page. Implement it as `async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure>`.
    ///
    /// A run calls it until a page has no [`next`](Page::next), and commits each page with its position before it asks
    /// for the next. A page that was not stored must come again. A call may take ten times the pipeline's `timeout`,
    /// and a failure that asks for a wait of up to a minute is tried again within the run.
    fn fetch<'a, 'b, 'call>(&'a self, _request: &'b PageRequest) -> BoxFuture<'call, Result<Page, Failure>>
    where
        'a: 'call,
        'b: 'call,
        Self: 'call,
    {
        not_implemented()
    }

    /// Opens the source, and gives pages as they come. With this, [`fetch`](Self::fetch) serves only a backfill.
    /// Implement it as `async fn stream(&self, request: &PageRequest) -> Result<PageStream<'_>, Failure>`.
    ///
    /// The pages that are ready share a commit, and the stream is not polled meanwhile. Their
    /// [`when_stored`](Page::when_stored) follow it, all at once. A page that it has given is stored even if the run
    /// then ends. While the database is away it is held, and a shutdown waits for it. One with a position or a
    /// `when_stored` must also come again if it is never stored, as after a crash, so no shutdown waits for that.
    ///
    /// When it ends or fails, it is opened again from the saved position: a second after it last was, or the pipeline's
    /// `interval`, and up to 32 times that while it gives nothing.
    fn stream<'a, 'b, 'call>(&'a self, _request: &'b PageRequest) -> BoxFuture<'call, Result<PageStream<'a>, Failure>>
    where
        'a: 'call,
        'b: 'call,
        Self: 'call,
    {
        not_implemented()
    }

    /// Reads a position that an operator typed, and returns it as [`Page::position`] would have it.
    ///
    /// Implement it to let operators set the position, and to be given a [`PageRequest::backfill`].
    fn parse_position(&self, _text: &str) -> Result<String> {
        Err(no_position())
    }

    /// Tries the source's address and login, and says what it found. Takes nothing from the source.
    async fn check(&self) -> Result<String, Failure> {
        Ok("there is nothing to check".to_owned())
    }
}

/// What [`Transport::stream`] gives.
pub type PageStream<'a> = BoxStream<'a, Result<Page, Failure>>;

/// What the two ways of reading give by default. It takes no space, as no `async fn` can, since that has a state.
fn not_implemented<'a, T>() -> BoxFuture<'a, Result<T, Failure>> {
    Box::pin(poll_fn(|_| Poll::Ready(Err(no_source()))))
}

fn no_source() -> Failure {
    Failure::configuration("this transport cannot be asked for records; push them to the pipeline")
}

/// The call is never polled, so it does nothing.
fn is_implemented<T>(call: BoxFuture<'_, T>) -> bool {
    size_of_val(&*call) > 0
}

pub(crate) fn streams(transport: &(impl Transport + ?Sized)) -> bool {
    is_implemented(transport.stream(&PageRequest::default()))
}

pub(crate) fn only_streams(transport: &dyn Transport) -> bool {
    streams(transport) && !is_implemented(transport.fetch(&PageRequest::default()))
}

/// `None` if it has no stream. Only asking tells that of a wrapper, which passes on both ways of reading.
pub(crate) async fn open_stream<'a>(
    transport: &'a dyn Transport,
    request: &PageRequest,
) -> Result<Option<PageStream<'a>>, Failure> {
    match transport.stream(request).await {
        Err(failure) if failure == no_source() => Ok(None),
        opened => opened.map(Some),
    }
}

/// The host program hands the records over.
pub(crate) struct PushTransport;

impl Transport for PushTransport {}

pub(crate) fn no_position() -> Error {
    Error::invalid("this source has no cursor, so it has no position to set and no window to fetch")
}

/// Where things are in a source's pages. A pipeline's own settings win over these.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Layout {
    /// Where the records are in a fetched page.
    pub records_path: Option<String>,
    /// Where the id of an item is, before `each` opens it.
    pub id_path: Vec<String>,
    /// Where its version is: the first of these paths that finds a value other than null.
    pub version_paths: Vec<String>,
    /// The source's cursor, whose zone is also that of its versions.
    pub cursor: Option<cursor::Cursor>,
    /// What to leave out of it when looking for duplicates, beside the pipeline's own `ignore_paths`.
    pub ignore_paths: Vec<String>,
    /// Its pages are JSON of one shape, and its records all have the same keys. A `records_path` for them is refused,
    /// and a mapped path that names no key fails.
    pub is_fixed: bool,
    /// Its records leave out their empty repeats, which only a parcel's traits can name.
    pub(crate) has_repeats: bool,
    /// It takes items back by `id_path`, also where the pipeline knows their records by another id.
    pub(crate) takes_back: bool,
    /// Where it takes files from, and keeps them afterwards.
    pub(crate) drop_folder: Option<std::path::PathBuf>,
}
