//! The cases behind [`transport_conformance!`](crate::transport_conformance). Only that macro is promised to stay.

#![allow(missing_docs, reason = "a case's name says what it shows")]

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{FutureExt, StreamExt};
use tokio::time::{Instant, sleep, timeout};

use super::suite::{id, numbers_in, record};
use crate::transport::{Page, PageRequest, open_stream};
use crate::{Failure, Json, Transport};

/// A stream that gives nothing for this long has given what it has.
const QUIET: Duration = Duration::from_millis(200);
/// More than any case has records for.
const MOST_PAGES: usize = 2000;

/// A source for [`transport_conformance!`](crate::transport_conformance). It starts empty.
#[async_trait]
pub trait TestSource: Send + Sync {
    /// A new transport for it, as a process that has just started would have.
    fn transport(&self) -> Box<dyn Transport>;

    /// Adds a record, which is `{"id": …}`. The source may give it in any format that keeps that id's text.
    async fn add(&self, record: Json);

    /// Makes the source unreachable. Returns false if that cannot happen to it.
    async fn stop(&mut self) -> bool;

    /// How long a record may take to come, or to come again.
    fn patience(&self) -> Duration {
        Duration::from_secs(30)
    }
}

/// Defines a test for each rule of the [`Transport`](crate::Transport) contract, for one that fetches or streams.
///
/// It takes any attributes for the tests, such as `#[ignore]`, and then a future. Each test runs that future once, for
/// a [`TestSource`](crate::testing::TestSource).
#[macro_export]
macro_rules! transport_conformance {
    ($($input:tt)*) => {
        $crate::conformance_suite!(transports [
            an_empty_source_gives_nothing
            every_record_comes_and_so_do_later_ones
            a_new_transport_goes_on_from_the_last_page_that_was_stored
            a_page_that_was_not_stored_comes_again
            a_call_that_is_dropped_loses_nothing
            a_check_takes_nothing
            a_source_that_is_away_is_a_failure
        ] [] $($input)*);
    };
}

/// Plays the engine: it keeps what a commit would.
struct Reader<S> {
    source: S,
    request: PageRequest,
    stored: BTreeSet<usize>,
    streams: bool,
}

impl<S: TestSource> Reader<S> {
    async fn of(source: S, records: Range<usize>) -> Self {
        assert!(source.transport().fetches(), "it implements neither `fetch` nor `stream`");
        let request = PageRequest::default();
        let streams = open_stream(&*source.transport(), &request).await.expect("the stream opens").is_some();
        let reader = Self { source, request, stored: BTreeSet::new(), streams };
        reader.add(records).await;
        reader
    }

    async fn add(&self, records: Range<usize>) {
        for number in records {
            self.source.add(record(&id(number))).await;
        }
    }

    async fn store(&mut self, page: Page) -> Result<(), Failure> {
        self.stored.extend(page.parcels.iter().flat_map(|parcel| numbers_in(&parcel.body)));
        self.request.position = page.position.or(self.request.position.take());
        self.request.resume = page.next;
        self.request.memory.extend(page.memory);
        match page.when_stored {
            Some(work) => work.await,
            None => Ok(()),
        }
    }

    /// Stores the first pages of one run, with a new transport.
    async fn run(&mut self, most_pages: usize) -> Result<(), Failure> {
        let transport = self.source.transport();
        let request = PageRequest { resume: None, ..self.request.clone() };
        let mut stream = open_stream(&*transport, &request).await?;
        for _ in 0..most_pages {
            let page = match &mut stream {
                Some(pages) => timeout(QUIET, pages.next()).await.ok().flatten(),
                None => Some(transport.fetch(&self.request).await),
            };
            let Some(page) = page.transpose()? else { return Ok(()) };
            self.store(page).await?;
            if stream.is_none() && self.request.resume.is_none() {
                return Ok(());
            }
        }
        assert!(most_pages < MOST_PAGES, "its pages never end; the last must have no `next`");
        Ok(())
    }

    /// Runs until these are the records that are stored.
    async fn expect(&mut self, records: Range<usize>, pages_a_run: usize) {
        let mut deadline = Instant::now() + self.source.patience();
        while let Some(missing) = records.clone().find(|number| !self.stored.contains(number)) {
            assert!(Instant::now() < deadline, "`{}` never came, so it would be lost", id(missing));
            let before = self.stored.len();
            self.run(pages_a_run).await.expect("a run works");
            match self.stored.len() > before {
                true => deadline = Instant::now() + self.source.patience(),
                false => sleep(Duration::from_millis(10)).await,
            }
        }
    }

    /// The first page that holds a record, with all before it stored.
    async fn first_with_records(&mut self) -> Page {
        let deadline = Instant::now() + self.source.patience();
        let transport = self.source.transport();
        let request = self.request.clone();
        let mut stream = open_stream(&*transport, &request).await.expect("the stream opens");
        loop {
            assert!(Instant::now() < deadline, "no record came");
            let page = match &mut stream {
                Some(pages) => {
                    timeout(self.source.patience(), pages.next()).await.ok().flatten().expect("a page comes")
                }
                None => transport.fetch(&self.request).await,
            };
            let page = page.expect("a page can be read");
            if page.parcels.iter().any(|parcel| numbers_in(&parcel.body).next().is_some()) {
                return page;
            }
            self.store(page).await.expect("a page can be acknowledged");
        }
    }
}

pub async fn an_empty_source_gives_nothing(source: impl TestSource) {
    let mut reader = Reader::of(source, 0..0).await;
    reader.run(MOST_PAGES).await.expect("an empty source is no failure");
    assert!(reader.stored.is_empty(), "the source must start empty");
}

pub async fn every_record_comes_and_so_do_later_ones(source: impl TestSource) {
    let mut reader = Reader::of(source, 0..250).await;
    for end in [250, 251, 300] {
        reader.add(reader.stored.len().max(250)..end).await;
        reader.expect(0..end, MOST_PAGES).await;
    }
}

pub async fn a_new_transport_goes_on_from_the_last_page_that_was_stored(source: impl TestSource) {
    let mut reader = Reader::of(source, 0..120).await;
    // A stream that reads ahead gets its messages back only after a wait, so it is not opened for each.
    let pages_a_run = if reader.streams { 50 } else { 1 };
    reader.expect(0..120, pages_a_run).await;
}

pub async fn a_page_that_was_not_stored_comes_again(source: impl TestSource) {
    let mut reader = Reader::of(source, 0..3).await;
    let page = reader.first_with_records().await;
    // Such a page of a stream is held until it is stored.
    if reader.streams && !page.comes_again() {
        reader.store(page).await.expect("there is nothing to acknowledge");
    } else {
        drop(page);
    }
    reader.expect(0..3, MOST_PAGES).await;
}

pub async fn a_call_that_is_dropped_loses_nothing(source: impl TestSource) {
    const TRIES: usize = 12;
    let mut reader = Reader::of(source, 0..0).await;
    for nth in 0..TRIES {
        reader.add(nth..nth + 1).await;
        let (transport, request) = (reader.source.transport(), reader.request.clone());
        let mut call = Box::pin(async {
            match open_stream(&*transport, &request).await? {
                Some(mut pages) => pages.next().await.transpose(),
                None => transport.fetch(&request).await.map(Some),
            }
        });
        // Each time it is dropped at a later wait.
        for _ in 0..=nth {
            if let Some(page) = (&mut call).now_or_never() {
                reader.store(page.expect("a page can be read").unwrap_or_default()).await.expect("it is acknowledged");
                break;
            }
            sleep(Duration::from_millis(1)).await;
        }
    }
    reader.expect(0..TRIES, MOST_PAGES).await;
}

pub async fn a_check_takes_nothing(source: impl TestSource) {
    let mut reader = Reader::of(source, 0..3).await;
    reader.source.transport().check().await.expect("the check of a working source passes");
    reader.expect(0..3, MOST_PAGES).await;
}

pub async fn a_source_that_is_away_is_a_failure(source: impl TestSource) {
    let mut reader = Reader::of(source, 0..0).await;
    if reader.source.stop().await {
        assert!(reader.run(MOST_PAGES).await.is_err(), "it passed for a source with nothing new, so nobody is told");
    }
}
