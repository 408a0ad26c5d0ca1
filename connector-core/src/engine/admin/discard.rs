//! Giving records up.

use super::AdminService;
use crate::model::{RecordFilter, State};
use crate::rules::Event;
use crate::store::Update;
use crate::{Error, Result};

impl AdminService<'_> {
    pub(crate) async fn discard(&self, slug: &str, filter: &RecordFilter, reason: &str) -> Result<u64> {
        let pipeline = self.find(slug).await?;
        if reason.trim().is_empty() {
            return Err(Error::invalid("a discard needs a reason; say why these records are given up"));
        }
        let mut filter = filter.clone();
        if filter.states.is_empty() {
            filter.states = vec![State::Held, State::Waiting, State::Failed, State::Dead];
        }
        let mut walk = self.base.walk(pipeline.key, filter).await?;
        let mut discarded = 0;
        while let Some(page) = walk.page().await? {
            let mut moves = self.moves(&pipeline);
            let count = moves.add(&page, Event::Discard, Some(reason), Update::default());
            discarded += walk.advance(moves.commit_act("discard", count, reason, None).await).await?;
        }
        Ok(discarded)
    }
}
