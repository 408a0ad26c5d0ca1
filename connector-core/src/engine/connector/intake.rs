//! Records in: pushed, posted and fetched.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures_util::Stream;
use http::request::Parts;
use serde::Serialize;

use super::Connector;
use crate::Result;
use crate::engine::access::AccessRole::Operator;
use crate::engine::intake::{Address, FetchRun, Pushes, StreamReceipt, Upload, Values};
use crate::model::{Receipt, TraceParent};
use crate::store::Staged;
use crate::transport::Window;

impl Connector {
    /// Hands over a list of records, or a single one. They are on disk when this returns.
    ///
    /// What cannot be read as a record is kept as a reject, and counted in the receipt. Text and bytes are
    /// refused: hand them to [`push_bytes`](Self::push_bytes).
    ///
    /// If any push is dropped half way, it is stored whole or not at all.
    pub async fn push<T: Serialize + ?Sized>(&self, slug: &str, values: &T) -> Result<Receipt> {
        self.push_bytes(slug, Upload::serialize(values)?).await
    }

    /// Hands over a `Stream` or an iterator of records, or of lists of them, of any length. They are on disk when this
    /// returns.
    ///
    /// It stores them as they come, up to 512 KiB at a time, and takes no more meanwhile. If they are `Result`s, the
    /// first error ends it, as the source of ours. Any error tells [how far it came](crate::Error::values_stored). If
    /// it is dropped, the last values that it took may not be stored.
    ///
    /// ```
    /// # async fn run(connector: connector_core::Connector) -> connector_core::Result<()> {
    /// let households = (1..=1_000_000).map(|id| serde_json::json!({ "id": id }));
    /// let receipt = connector.push_stream("households", households).await?;
    /// assert_eq!(receipt.records + receipt.duplicates, 1_000_000);
    /// # Ok(()) }
    /// ```
    pub fn push_stream<Form: Stream<Item = Result<Vec<u8>>>>(
        &self,
        slug: &str,
        values: impl Values<Form>,
    ) -> impl Future<Output = Result<StreamReceipt>> {
        let values = values.into_form();
        async move {
            let mut sum = StreamReceipt::default();
            let pushed = self.intake.push_stream(self.caller.require(Operator)?, slug, values, &mut sum).await;
            pushed.map(|()| sum).map_err(|error| error.after_storing(sum.values))
        }
    }

    /// A handle whose pushes carry this W3C `traceparent` to the receiver. As the standard asks, an invalid one is
    /// ignored. A webhook's comes from its header.
    #[must_use]
    pub fn with_traceparent(&self, traceparent: &str) -> Self {
        let mut traced = self.clone();
        traced.caller.trace_parent = TraceParent::parse(traceparent);
        traced
    }

    /// Hands over a body in any format that the pipeline reads. It is on disk when this returns.
    pub async fn push_bytes(&self, slug: &str, mut upload: Upload) -> Result<Receipt> {
        // One uploader's key must not find another's file.
        if self.caller.uploads_to().is_some() {
            upload.idempotency_key = upload.idempotency_key.map(|key| format!("{}: {key}", self.caller.actor()));
        }
        self.intake.push_bytes(&*self.caller.uploading_to(slug)?, slug, upload).await
    }

    /// Hands over the values for several pipelines, all or none, and returns a receipt for each that got any.
    ///
    /// A name that is no pipeline is an error.
    pub async fn push_all(&self, pushes: Pushes) -> Result<BTreeMap<String, Receipt>> {
        self.intake.push_all(self.caller.require(Operator)?, pushes).await
    }

    /// Takes an id back. That is its newest record, and is on disk when this returns.
    ///
    /// Its unsettled records are not sent. If any was delivered, the receiver is told by the pipeline's `withdrawal`
    /// mapping, and without one the withdrawal is held. An id that the pipeline never had is
    /// [`NotFound`](crate::ErrorKind::NotFound), and withdrawing one twice is a duplicate.
    ///
    /// ```
    /// # async fn run(connector: connector_core::Connector) -> connector_core::Result<()> {
    /// let receipt = connector.withdraw("households", "HH-003").await?;
    /// let outcomes = connector.outcomes(&receipt, std::time::Duration::from_secs(5)).await?;
    /// assert!(outcomes[0].withdrawal);
    /// # Ok(()) }
    /// ```
    pub async fn withdraw(&self, slug: &str, external_id: &str) -> Result<Receipt> {
        self.intake.withdraw(self.caller.require(Operator)?, slug, external_id).await
    }

    /// The ids that a status counts as [`missing`](crate::engine::Status::missing). The view is audited.
    pub async fn missing_ids(&self, slug: &str) -> Result<Vec<String>> {
        self.intake.missing_ids(self.caller.require(Operator)?, slug).await
    }

    /// Withdraws the ids that a status shows as [`missing`](crate::engine::Status::missing), and returns how many.
    ///
    /// Give it the number that you saw. It is a [`Conflict`](crate::ErrorKind::Conflict) if they are more by now.
    pub async fn withdraw_missing(&self, slug: &str, seen: u64) -> Result<u64> {
        self.intake.confirm_missing(self.caller.require(Operator)?, slug, seen).await
    }

    /// Prepares a push for a store crate's `push_in`, which writes it inside your own transaction.
    ///
    /// It does no I/O, so it is safe while that transaction holds the only connection. The pipeline must be one that
    /// this process has seen. After your commit, a push worker or [`deliver_due`](Self::deliver_due) accepts it.
    pub fn stage<T: Serialize + ?Sized>(&self, slug: &str, values: &T) -> Result<Staged> {
        self.intake.stage(self.caller.require(Operator)?, slug, values)
    }

    /// Has this process's workers accept the outbox now, and not within half a second. Call it after your commit.
    pub fn wake(&self) {
        self.base.wakes.outbox.notify_one();
    }

    /// Fails as [`receive`](Self::receive) would for this address, so that a host need not read the body first.
    pub async fn admits(&self, address: &Address) -> Result<()> {
        self.intake.open_webhook(&self.caller, address).await.map(drop)
    }

    /// Verifies a request over its raw bytes and stores it. It is on disk when this returns.
    ///
    /// A body that is verified but cannot be read is kept as a reject: see [`Receipt::unreadable`].
    pub async fn receive(&self, address: &Address, head: &Parts, body: Bytes) -> Result<Receipt> {
        self.intake.receive(&self.caller, address, head, body).await
    }

    /// Lists a request that the host refused by itself, as for its size. The reason must quote nothing from it.
    pub async fn note_refusal(&self, address: &Address, reason: impl Into<String>) {
        self.intake.note_refusal(&self.caller, address, reason).await
    }

    /// Says that the refused requests have been seen to, so that they no longer count against the pipeline's health.
    ///
    /// With the `seq` of the newest one that you saw, any later ones still count.
    pub async fn dismiss_refusals(&self, slug: &str, up_to: Option<i64>) -> Result<()> {
        self.admin(Operator)?.dismiss_refusals(slug, up_to).await
    }

    /// Reads what is new in a pipeline's source, here and now. It needs no worker. A stream is read until it has
    /// given nothing for half a second.
    ///
    /// A source that fails is no error: the run's [`outcome`](FetchRun::outcome) says so. It is a
    /// [`Conflict`](crate::ErrorKind::Conflict) if another run is in progress, as a worker's is for as long as a
    /// stream is open, or crashed in the last ten seconds.
    pub async fn fetch(&self, slug: &str) -> Result<FetchRun> {
        self.fetch_with(slug, None, |_| {}).await
    }

    /// As [`fetch`](Self::fetch), showing `progress` the run after each page.
    ///
    /// With a `backfill`, it reads that window to its end and leaves the position alone. The future may be dropped
    /// at any moment: the pages that were stored stay, and the next run goes on from there.
    pub async fn fetch_with(
        &self,
        slug: &str,
        backfill: Option<Window>,
        progress: impl FnMut(&FetchRun) + Send,
    ) -> Result<FetchRun> {
        self.intake.fetch_with(self.caller.require(Operator)?, slug, backfill, progress).await
    }

    /// Asks for a run, or for a backfill of a window, and returns at once.
    ///
    /// A fetch worker in any process begins it within a second, or after the run in progress. Asking again for
    /// what has not begun adds nothing.
    pub async fn request_fetch(&self, slug: &str, backfill: Option<Window>) -> Result<()> {
        self.intake.request_fetch(self.caller.require(Operator)?, slug, backfill).await
    }

    /// Has the next run collect the source's whole history again, and stops a run in progress.
    ///
    /// An unchanged record is then delivered again if it went under another mapping version, sender, register or
    /// target; with `resend`, in any case. A follower goes through the records that the other pipeline has stored.
    pub async fn reset(&self, slug: &str, resend: bool) -> Result<()> {
        self.intake.reset(self.caller.require(Operator)?, slug, resend).await
    }

    /// Has the next run start from this position, less the overlap, and stops a run in progress.
    ///
    /// Returns the position as it was saved. A time in the future is refused.
    pub async fn set_position(&self, slug: &str, position: &str) -> Result<String> {
        self.intake.set_position(self.caller.require(Operator)?, slug, position).await
    }
}
