use std::time::Duration;

use async_trait::async_trait;
use connector_core::model::Timestamp;

use super::horizon::{OpenTransactions, Watermark};
use super::query::{PageQuery, Query, Rows};

#[async_trait]
pub(super) trait Database: Send + Sync {
    /// Where it is, with no credential.
    fn name(&self) -> String;

    /// Takes a watermark, and gives what is open a moment to end. Returns what is open then too.
    ///
    /// `None` if there is one writer at a time, so that rows appear in their order.
    async fn watermark(&self, _: &Query, _timeout: Duration) -> sqlx::Result<Option<(Watermark, OpenTransactions)>> {
        Ok(None)
    }

    /// Offers `rows` what follows the sort key, in order, on a connection that cannot write. Returns its clock, if it
    /// has one of its own.
    async fn read(&self, query: &Query, page: &PageQuery, rows: &mut Rows) -> sqlx::Result<Option<Timestamp>>;
}
