//! What a transport is asked for, and what it hands back.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Failure;
use crate::model::{Cause, Traits};

/// What a transport has learnt of its source, by name.
pub(crate) type Memory = BTreeMap<String, Value>;

/// A stretch of a source's history, in the terms of its position.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Window {
    /// Where it starts, inclusive. `None` is the beginning.
    pub from: Option<String>,
    /// Where it ends, exclusive. `None` is the present.
    pub to: Option<String>,
}

impl Window {
    /// The stretch between these bounds.
    pub fn new(from: Option<String>, to: Option<String>) -> Self {
        Self { from, to }
    }
}

/// Asks a transport for one page.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct PageRequest {
    /// The saved position. `None` asks for everything: on the first run, after a reset, and for a full re-read.
    pub position: Option<String>,
    /// The [`Page::next`] of the page before, which may be of an earlier run. `None` opens a new window.
    ///
    /// If a run's first page fails from here, other than as unavailable, it is asked for again without this.
    pub resume: Option<String>,
    /// The window that an operator asked for, in place of all that follows the position.
    pub backfill: Option<Window>,
    pub(crate) memory: Memory,
    /// The source has been read to its end before, so it may have taken back what we hold.
    #[cfg_attr(not(feature = "http"), expect(dead_code, reason = "only ODK Central hides what was deleted"))]
    pub(crate) was_read: bool,
}

impl PageRequest {
    /// Reads back what [`Page::resume_with`] was given.
    pub fn resumed<T: DeserializeOwned>(&self) -> Result<Option<T>, Failure> {
        let stale = |_| Failure::retry("the place where the last run stopped cannot be read; its window starts again");
        self.resume.as_deref().map(serde_json::from_str).transpose().map_err(stale)
    }

    /// What [`Page::remember`] was last given under this name.
    pub fn recall<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        T::deserialize(self.memory.get(name)?).ok()
    }
}

/// What one call fetched. Its position is committed with the last of its payloads. The default is an empty last page.
#[derive(Default)]
#[non_exhaustive]
pub struct Page {
    /// The payloads, in order.
    pub parcels: Vec<Parcel>,
    /// The position that is safe once this page is on disk. Operators see it. `None` leaves it where it is.
    pub position: Option<String>,
    /// Set if more may follow. It is saved with the page, and comes back as [`PageRequest::resume`].
    pub next: Option<String>,
    /// The window that is being read, for the record of the run.
    pub window: Option<Window>,
    /// Items that the source has taken back, each lot with a reason that names nobody. Their ids are withdrawn after
    /// the `parcels` are taken, and their content is not stored. [`withdraw`](Self::withdraw) needs only an id.
    pub withdrawn: Vec<(String, Parcel)>,
    pub(crate) memory: Memory,
    /// It tells of a deletion that can be undone with no sign but in a read of everything.
    pub(crate) may_be_restored: bool,
    pub(crate) when_stored: Option<BoxFuture<'static, Result<(), Failure>>>,
    /// What to do in place of that if the page held somebody who was erased.
    pub(crate) when_erased: Option<BoxFuture<'static, Result<(), Failure>>>,
}

impl Page {
    /// A last page that holds these payloads.
    pub fn of(parcels: impl IntoIterator<Item = Parcel>) -> Self {
        Self { parcels: parcels.into_iter().collect(), ..Self::default() }
    }

    setters! {
        page;
        /// Says that more may follow, from a source that keeps its own place.
        more() => page.next.get_or_insert_default();

        /// Says that the source has taken back this external id, for a reason that names nobody.
        withdraw(external_id: impl Into<String>, reason: impl Into<String>) =>
            page.parcels.push(Parcel { is_id: true, ..Parcel::new("withdraw", external_id.into()).withdrawn(reason.into()) });

        /// Gives the work that tells the source, such as a queue's acknowledgements.
        ///
        /// It runs only once the page is on disk, and is dropped otherwise. If it fails, so does the run; the page stays.
        when_stored(work: impl Future<Output = Result<(), Failure>> + Send + 'static) =>
            page.when_stored = Some(Box::pin(work));
    }

    /// With what was `withdrawn` among its parcels.
    pub(crate) fn in_one_list(mut self) -> Self {
        self.parcels.extend(self.withdrawn.drain(..).map(|(reason, parcel)| parcel.withdrawn(reason)));
        self
    }

    /// Whether a stream gives it again if it is not stored.
    pub(crate) fn comes_again(&self) -> bool {
        self.position.is_some() || self.when_stored.is_some()
    }

    pub(crate) fn bytes(&self) -> usize {
        self.parcels.iter().map(|parcel| parcel.body.len()).sum()
    }

    /// Says that more may follow, and where. [`PageRequest::resumed`] reads it back.
    pub fn resume_with(mut self, place: &impl Serialize) -> Result<Self, Failure> {
        self.next = Some(serde_json::to_string(place).map_err(Failure::configuration)?);
        Ok(self)
    }

    /// Saves a value with this page, for [`PageRequest::recall`]. It lasts until the pipeline is pointed at other
    /// records. A backfill saves none.
    pub fn remember(&mut self, name: &str, value: &impl Serialize) {
        self.memory.insert(name.to_owned(), serde_json::to_value(value).unwrap_or_default());
    }
}

debug_only!(Page { parcels, position });

/// One fetched payload: a reply, a file or a message. `Debug` leaves out the body.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Parcel {
    /// The address, query or file that it came from, for provenance. It must hold no credential.
    pub endpoint: String,
    /// The bytes as they came.
    pub body: Bytes,
    /// Its media type, which helps to choose the format.
    pub content_type: Option<String>,
    /// Its file name, likewise.
    pub file_name: Option<String>,
    /// The source's name for it. A second parcel with the same key and body adds nothing.
    pub idempotency_key: Option<String>,
    /// If the body cannot be read as a whole, fail the run and keep the position, since asking again may go better.
    /// Otherwise such a body is kept as a reject.
    pub must_be_readable: bool,
    /// Keep it unread, as a reject with this reason.
    pub reject: Option<String>,
    /// So many of its first bytes were stored before, as a file that has since grown.
    pub(crate) stored_before: usize,
    /// Its records lack something, so they are rejects under their own ids, which a later version replaces.
    pub(crate) lack: Option<String>,
    pub(crate) traits: Traits,
    /// Its body is nothing but an external id.
    pub(crate) is_id: bool,
}

impl Parcel {
    /// These bytes, from this address, query or file.
    pub fn new(endpoint: impl Into<String>, body: impl Into<Bytes>) -> Self {
        Self { endpoint: endpoint.into(), body: body.into(), ..Self::default() }
    }

    fn withdrawn(mut self, reason: String) -> Self {
        self.traits.withdrawal = Some(Box::new(Cause::Reported(reason).into()));
        self
    }

    setters! {
        parcel;
        /// Sets [`idempotency_key`](#structfield.idempotency_key).
        idempotency_key(key: impl std::fmt::Display) => parcel.idempotency_key = Some(key.to_string());
    }
}

prints!(Debug, Parcel, |it, f| {
    f.debug_struct("Parcel").field("endpoint", &it.endpoint).field("size", &it.body.len()).finish_non_exhaustive()
});
