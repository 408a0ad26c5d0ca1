//! Changes to failed records that no call of their own brings about.

use super::Sender;
use crate::Result;
use crate::model::{Category, Record, RecordFilter, RecordId, State};
use crate::rules::Event;
use crate::store::{Patch, RecordQuery, Update};
use crate::task::{ConflictRetry, lock};

const PAGE: usize = 500;

impl Sender {
    /// Gives what failed while nothing got through another chance, now that something has.
    pub(super) async fn grant_retrials(&self, refund: bool) -> Result<()> {
        let query = RecordQuery { unproven: true, ..RecordQuery::new(self.filter(), PAGE) };
        let note = "nothing was getting through when it failed, and now something has";
        self.apply(query, |_| true, Event::Retrial { refund }, Some(note), Update::default()).await
    }

    /// Files the refusals of these records under the pipeline's settings.
    pub(super) async fn blame_settings(&self, ids: Vec<RecordId>) -> Result<()> {
        let query =
            RecordQuery::new(RecordFilter { ids, ..self.filter() }.state(State::Failed).state(State::Dead), PAGE);
        let also = Update { category: Patch::Set(Category::Configuration), ..Update::default() };
        self.apply(query, |_| true, Event::Annotate, None, also).await
    }

    /// Ends the waits that the clock has stepped back over, since this process last looked or before it began.
    pub(super) async fn end_stretched_waits(&self) -> Result<()> {
        let now = self.now();
        if *lock(&self.pipeline.waits_checked) != Some(now.steps) {
            let query = RecordQuery::new(self.filter().state(State::Failed), PAGE);
            let is_stretched = |record: &Record| record.due_at > Some(now.at) && now.stepped_since(record.updated_at);
            let also = Update { due_at: Some(now.at), ..Update::default() };
            self.apply(query, is_stretched, Event::Annotate, None, also).await?;
            *lock(&self.pipeline.waits_checked) = Some(now.steps);
        }
        Ok(())
    }

    pub(super) async fn apply(
        &self,
        mut query: RecordQuery,
        wanted: impl Fn(&Record) -> bool,
        event: Event,
        note: Option<&str>,
        also: Update,
    ) -> Result<()> {
        let mut retry = ConflictRetry::default();
        loop {
            let page = self.base.store.records(&query).await?;
            let mut moves = self.moves();
            let count = moves.add(page.iter().filter(|record| wanted(record)), event, note, also.clone());
            if count > 0 && retry.check(self.commit(moves.into_commit()).await).await?.is_none() {
                continue;
            }
            query.after = page.last().filter(|_| page.len() == PAGE).map(|record| record.id);
            if query.after.is_none() {
                return Ok(());
            }
        }
    }
}
