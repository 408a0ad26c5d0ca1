//! The run of a transport that streams. It lasts for as long as the stream does.

use std::time::Duration;

use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;

use super::in_hand::{InHand, Unstored};
use super::{Halt, MOVED, OnPage, Run};
use crate::Failure;
use crate::engine::base::POLL_EVERY;
use crate::engine::intake::fetch::bookmark::{Bookmark, Pass};
use crate::model::RunOutcome;
use crate::task::{contained_future, panicked, within};
use crate::transport::{Page, PageRequest, PageStream, open_stream};

const BYTES_A_COMMIT: usize = 1 << 20;
const PAGES_A_COMMIT: usize = 1000;
/// How long somebody who waits for the run is kept by a database that takes nothing.
const WAIT_FOR_STORE: Duration = Duration::from_secs(2);

type Next = Option<Result<Page, Failure>>;

async fn next(pages: &mut PageStream<'_>) -> Next {
    contained_future(pages.next()).await.unwrap_or_else(|| Some(Err(panicked("transport"))))
}

/// Takes the pages that are ready, and tells how the stream ended if it did.
fn gather(first: Next, pages: &mut PageStream<'_>) -> (Vec<Page>, Option<Result<(), Failure>>) {
    let (mut taken, mut bytes) = (Vec::new(), 0);
    let mut ready = Some(first);
    while let Some(Some(Ok(page))) = ready {
        let page = page.in_one_list();
        bytes += page.bytes();
        taken.push(page);
        let has_room = bytes < BYTES_A_COMMIT && taken.len() < PAGES_A_COMMIT;
        ready = if has_room { next(pages).now_or_never() } else { None };
    }
    (taken, ready.map(|last| last.transpose().map(drop)))
}

impl Run<'_> {
    pub(super) async fn read_stream(
        &mut self,
        stop: &CancellationToken,
        progress: OnPage<'_>,
    ) -> Result<RunOutcome, Halt> {
        let Bookmark { position, memory, .. } = self.bookmark.value.clone();
        let request = PageRequest { position, memory, ..PageRequest::default() };
        let opening =
            within(self.pipeline.source_patience(), "transport", open_stream(&*self.parts.transport, &request));
        let Some(mut pages) = self.unless_stopped(stop, opening).await?? else {
            self.is_stream = false;
            return self.read_pages(stop, progress).await;
        };
        let mut pass = self.open_pass();
        loop {
            self.require_unchanged().await?;
            let Ok(first) = self.unless_stopped(stop, tokio::time::timeout(POLL_EVERY, next(&mut pages))).await? else {
                self.note_open(true).await?;
                match self.until_quiet {
                    true => return Ok(RunOutcome::Complete),
                    false => continue,
                }
            };
            let (taken, ended) = gather(first, &mut pages);
            if !taken.is_empty() {
                self.store_streamed(&mut pass, taken, stop).await?;
                self.note_open(false).await?;
                progress(&self.record);
            }
            if let Some(ended) = ended {
                return Ok(ended.map(|()| RunOutcome::Complete)?);
            }
        }
    }

    /// Stores pages as one, and then lets the source know.
    async fn store_streamed(
        &mut self,
        pass: &mut Pass,
        pages: Vec<Page>,
        stop: &CancellationToken,
    ) -> Result<(), Halt> {
        let come_again = pages.iter().all(Page::comes_again);
        let mut all = Page::default().more();
        let mut acknowledgements = Vec::new();
        for mut page in pages {
            let comes_again = page.comes_again();
            for parcel in &mut page.parcels {
                // Otherwise only its content can tell that it is a repeat.
                parcel.traits.is_no_repeat = !comes_again || parcel.idempotency_key.is_some();
            }
            all.parcels.extend(page.parcels);
            all.memory.extend(page.memory);
            all.position = page.position.or(all.position);
            acknowledgements.extend(page.when_stored);
        }
        for (nth, parcel) in all.parcels.iter_mut().enumerate() {
            // So a commit whose outcome is unknown can be made again.
            parcel.idempotency_key.get_or_insert_with(|| format!("{}/{}/{nth}", self.record.id, self.record.pages));
            parcel.must_be_readable = false;
            let too_large = self.intake.base.require_within_limit(&parcel.body).err();
            parcel.reject = parcel.reject.take().or(too_large.map(|error| error.to_string()));
        }
        let in_hand = InHand::new(Unstored {
            intake: self.intake.clone(),
            pipeline: self.pipeline.clone(),
            reader: self.parts.reader.clone(),
            parcels: all.parcels.iter().map(|parcel| (self.source(parcel), parcel.clone())).collect(),
            acknowledgements,
            // Whoever took the lease will get them too, and they must not follow what it has stored since.
            fence: come_again.then_some(self.guard.lease),
            stop: stop.clone(),
            only_copy: (!come_again).then(|| self.intake.only_copy(self.pipeline.key, self.guard)),
        });
        let mut room = self.intake.base.memory.bodies.room();
        room.settle_at(all.bytes());
        if let Err(halt) = self.store_page(pass, all, room).await {
            let patience = if self.until_quiet { WAIT_FOR_STORE } else { Duration::MAX };
            tokio::time::timeout(patience, in_hand.rescue()).await.ok();
            return Err(halt);
        }
        Ok(in_hand.acknowledge().await?)
    }

    /// Saves that the stream is open and works. Once it `is_quiet`, it has also caught up with a reset.
    async fn note_open(&mut self, is_quiet: bool) -> Result<(), Halt> {
        if is_quiet && self.intake.bookmark(self.pipeline).await?.revision != self.bookmark.revision {
            return Err(Halt::Interrupted(MOVED));
        }
        let old = &self.bookmark.value;
        if old.running.is_some()
            && old.empty_streams.is_some()
            && old.failure.is_none()
            && !(is_quiet && old.reset.is_some())
        {
            return Ok(());
        }
        let bookmark = Bookmark {
            running: Some(self.record.clone()),
            empty_streams: old.empty_streams.or(Some(0)),
            failure: None,
            reset: old.reset.filter(|_| !is_quiet),
            ..old.clone()
        };
        self.intake.base.commit(self.with_fault(&bookmark).await?).await?;
        self.saved(bookmark);
        Ok(())
    }
}
