//! Takes an operator's act through any number of records, a page and a commit at a time.

use super::Base;
use super::records::LARGEST_READ_BYTES;
use crate::Result;
use crate::memory::Room;
use crate::model::{PipelineKey, Record, RecordFilter, RecordId};
use crate::store::RecordQuery;
use crate::task::ConflictRetry;

const PAGE: usize = 500;

/// The records that match, in the order received. Those that arrive during the walk are left out, so it ends.
pub(crate) struct Walk<'a> {
    base: &'a Base,
    query: RecordQuery,
    last: RecordId,
    end_of_page: Option<RecordId>,
    retry: ConflictRetry,
    /// Holds the page's content, and whatever the act makes of it.
    pub(crate) room: Room,
}

impl Base {
    pub(crate) async fn walk(&self, pipeline: PipelineKey, filter: RecordFilter) -> Result<Walk<'_>> {
        let last = RecordId::new(pipeline, self.moment_of(pipeline).await?.records);
        let query = RecordQuery::new(filter.pipeline(pipeline), PAGE);
        let room = self.memory.reading.room();
        Ok(Walk { base: self, query, last, end_of_page: None, retry: ConflictRetry::default(), room })
    }
}

impl Walk<'_> {
    pub(crate) fn with_content(self) -> Self {
        Self { query: self.query.with_content(LARGEST_READ_BYTES), ..self }
    }

    pub(crate) fn starting_after(mut self, id: Option<RecordId>) -> Self {
        self.query.after = id;
        self
    }

    /// The page that [`Self::advance`] has not yet passed.
    pub(crate) async fn page(&mut self) -> Result<Option<Vec<Record>>> {
        self.room.settle_at(0);
        self.room.resize(self.query.content_bytes.unwrap_or(0)).await?;
        let mut page = self.base.store.records(&self.query).await?;
        page.retain(|record| record.id <= self.last);
        self.room.settle_at(page.iter().map(Record::content_bytes).sum());
        self.end_of_page = page.last().map(|record| record.id);
        Ok(self.end_of_page.map(|_| page))
    }

    /// Has the next page start with this record.
    pub(crate) fn end_page_before(&mut self, id: RecordId) {
        self.end_of_page = Some(RecordId::new(id.pipeline(), id.number() - 1));
    }

    /// Passes the page, unless a worker moved one of its records first: then it is read again.
    pub(crate) async fn advance<T: Default>(&mut self, outcome: Result<T>) -> Result<T> {
        let outcome = self.retry.check(outcome).await?;
        if outcome.is_some() {
            self.query.after = self.end_of_page;
        }
        Ok(outcome.unwrap_or_default())
    }
}
