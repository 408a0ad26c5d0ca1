//! Takes an operator's act through any number of records, a page and a commit at a time.

use super::Connector;
use super::catalog::Entry;
use super::records::LARGEST_READ_BYTES;
use crate::Result;
use crate::model::{Record, RecordFilter, RecordId};
use crate::store::RecordQuery;
use crate::task::Tries;

const PAGE: usize = 500;

/// The records that match, in the order received. Those that arrive during the walk are left out, so it ends.
pub(super) struct Walk<'a> {
    connector: &'a Connector,
    query: RecordQuery,
    last: RecordId,
    end_of_page: Option<RecordId>,
    tries: Tries,
}

impl Connector {
    pub(super) async fn walk(&self, entry: &Entry, filter: RecordFilter) -> Result<Walk<'_>> {
        let last = RecordId::new(entry.key, self.moment_of(entry.key).await?.records);
        let query = RecordQuery::new(filter.pipeline(entry.key), PAGE);
        Ok(Walk { connector: self, query, last, end_of_page: None, tries: Tries::default() })
    }
}

impl Walk<'_> {
    pub(super) fn with_content(self) -> Self {
        Self { query: self.query.with_content(LARGEST_READ_BYTES), ..self }
    }

    pub(super) fn starting_after(mut self, id: Option<RecordId>) -> Self {
        self.query.after = id;
        self
    }

    /// The page that [`Self::settle`] has not yet passed.
    pub(super) async fn page(&mut self) -> Result<Option<Vec<Record>>> {
        let mut page = self.connector.store().records(&self.query).await?;
        page.retain(|record| record.id <= self.last);
        self.end_of_page = page.last().map(|record| record.id);
        Ok(self.end_of_page.map(|_| page))
    }

    /// Passes the page, unless a worker moved one of its records first: then it is read again.
    pub(super) async fn settle<T: Default>(&mut self, outcome: Result<T>) -> Result<T> {
        let outcome = self.tries.settle(outcome).await?;
        if outcome.is_some() {
            self.query.after = self.end_of_page;
        }
        Ok(outcome.unwrap_or_default())
    }
}
