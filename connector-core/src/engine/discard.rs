//! Giving records up.

use super::Connector;
use crate::model::{RecordFilter, State};
use crate::rules::Event;
use crate::store::Update;
use crate::{Error, ErrorKind, Result};

impl Connector {
    /// Gives up the held, waiting, failed and dead records that match, and returns how many they were.
    ///
    /// They stay on the books with the reason, and a replay can still send them.
    pub async fn discard(&self, slug: &str, filter: &RecordFilter, reason: &str) -> Result<u64> {
        let entry = self.entry(slug).await?;
        if reason.trim().is_empty() {
            return Err(Error::new(ErrorKind::Invalid, "a discard needs a reason; say why these records are given up"));
        }
        let mut filter = filter.clone();
        if filter.states.is_empty() {
            filter.states = vec![State::Held, State::Waiting, State::Failed, State::Dead];
        }
        let (mut walk, mut discarded) = (self.walk(&entry, filter).await?, 0);
        while let Some(page) = walk.page().await? {
            let mut moves = self.moves(&entry);
            let count = moves.add(&page, Event::Discard, Some(reason), Update::default());
            discarded += walk.settle(self.commit_act(&entry, "discard", count, moves.into_commit()).await).await?;
        }
        Ok(discarded)
    }
}
