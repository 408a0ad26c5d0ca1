//! How payloads arrive.

pub mod cursor;
mod page;

use async_trait::async_trait;

pub(crate) use page::Memory;
pub use page::{Page, PageRequest, Parcel, Window};

pub use crate::memory::make_room;
use crate::verifier::Verifier;
use crate::{Error, Failure, Result};

/// How payloads arrive: pushed to the pipeline's webhook, fetched page by page, or both.
///
/// A run calls [`fetch`](Self::fetch) until a page has no [`next`](Page::next). Each page is committed, with its
/// position, before the next is asked for. A pipeline has one run at a time, in any process that shares the database,
/// so keep whatever must last in [`Page::position`], [`Page::next`] and [`Page::remember`].
///
/// A page may be asked for again after a crash, and what it repeats is not stored again. A failure, a panic, or a
/// call that takes ten times the pipeline's `timeout` ends that run only. A failure that asks for a wait of up to a
/// minute is tried again within the run.
///
/// ```
/// use connector_core::transport::{Page, PageRequest, Parcel};
/// use connector_core::{Failure, Transport, async_trait};
/// # struct Queue;
/// # struct Message { body: Vec<u8>, sequence: u64 }
/// # impl Queue { async fn next(&self) -> std::io::Result<Option<Message>> { Ok(None) } }
/// # impl Message { async fn ack(self) -> std::io::Result<()> { Ok(()) } }
///
/// struct People(Queue);
///
/// #[async_trait]
/// impl Transport for People {
///     fn fetches(&self) -> bool {
///         true
///     }
///
///     async fn fetch(&self, _: &PageRequest) -> Result<Page, Failure> {
///         let Some(message) = self.0.next().await.map_err(Failure::unavailable)? else {
///             return Ok(Page::default());
///         };
///         let parcel = Parcel::new("queue:people", message.body.clone()).idempotency_key(message.sequence);
///         let acknowledge = async move { message.ack().await.map_err(Failure::unavailable) };
///         Ok(Page::of([parcel]).more().when_stored(acknowledge))
///     }
/// }
/// ```
#[async_trait]
pub trait Transport: Send + Sync + 'static {
    /// What checks a request to the webhook. With none, the pipeline has no webhook.
    fn verifier(&self) -> Option<&dyn Verifier> {
        None
    }

    /// Whether the source has to be asked. Return true where you implement [`fetch`](Self::fetch).
    fn fetches(&self) -> bool {
        false
    }

    /// What it knows about the shape of its source's records.
    fn layout(&self) -> Layout {
        Layout::default()
    }

    /// Reads the next page.
    async fn fetch(&self, _request: &PageRequest) -> Result<Page, Failure> {
        Err(Failure::configuration("this transport cannot be asked for records; push them to the pipeline"))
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
    /// Where it takes files from, and keeps them afterwards.
    pub(crate) drop_folder: Option<std::path::PathBuf>,
}
