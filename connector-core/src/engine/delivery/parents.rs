//! A record that was read from a followed pipeline goes only after its parent there.

use std::collections::HashMap;

use super::prepare::RecordAction;
use super::{DeliveryService, Moves, Sender};
use crate::Result;
use crate::engine::access::Caller;
use crate::engine::catalog::PipelineRevision;
use crate::model::{Cause, Record, RecordFilter, RecordId, State};
use crate::rules::Event;
use crate::store::{Patch, Update};

/// What a parent's standing means for its members.
#[derive(Clone, PartialEq, Eq)]
enum Turn {
    Go,
    /// A later version of it was delivered in its place.
    Replaced,
    /// It is in the queue. So are those behind it, so its members keep their place.
    Wait,
    /// It has been withdrawn since, so only those that leave it go.
    Withdrawn(String),
    /// It needs a person, or has yet to be tried again. Its members step aside, and say so.
    Hold(String),
}

impl Turn {
    fn of(turns: &HashMap<RecordId, Self>, member: &Record) -> Self {
        match member.parent().and_then(|parent| turns.get(&parent)).cloned().unwrap_or(Self::Go) {
            Self::Withdrawn(_) if member.traits.withdrawal.is_some() => Self::Go,
            Self::Withdrawn(why) => Self::Hold(why),
            turn => turn,
        }
    }
}

impl DeliveryService {
    /// By parent, for these members of one pipeline.
    async fn turns(&self, follower: &PipelineRevision, members: &[&Record]) -> Result<HashMap<RecordId, Turn>> {
        let pipelines = self.catalog.known_snapshot();
        let Some(followed) = pipelines.followed_by(follower) else { return Ok(HashMap::new()) };
        let mut ids = Vec::from_iter(members.iter().filter_map(|member| member.parent()));
        ids.retain(|id| id.pipeline() == followed.key);
        ids.sort_unstable();
        ids.dedup();
        let parents = self.base.records_by_id(&ids).await?;
        let names = || parents.iter().flat_map(|parent| &parent.external_id);
        let delivered = self.base.newest_of_each(followed.key, names(), &[State::Delivered]).await?;
        let newest = self.base.newest_of_each(followed.key, names(), State::STANDING).await?;
        let taken = self.catalog.progress(follower).await?.value.after;
        let turn = |parent: &Record| {
            let later = |of_each: &HashMap<String, Record>| {
                parent.external_id.as_ref().and_then(|id| of_each.get(id)).filter(|it| it.id > parent.id).cloned()
            };
            // Also what `when` leaves out, which is shown as a withdrawal only if it needs a call.
            let withdraws = |it: &Record| it.traits.withdrawal.is_some();
            let was_a_slip = |it: &Record| it.state == State::Discarded && withdraws(it) && !it.takes_back();
            let (delivered, newest) = (later(&delivered), later(&newest).filter(|it| !was_a_slip(it)));
            let is_withdrawn = [&delivered, &newest].into_iter().flatten().any(withdraws);
            let standing = newest.as_ref().unwrap_or(parent);
            let why =
                |what| format!("it waits for its parent {} in `{}`, which {what}", standing.id, followed.spec.slug);
            let hold = |what| Turn::Hold(why(what));
            match parent.state {
                _ if standing.takes_back() || withdraws(standing) && standing.state == State::Delivered => {
                    Turn::Withdrawn(why("is withdrawn; if it stays so, discard this"))
                }
                _ if withdraws(standing) => hold("would be withdrawn; see to that first"),
                State::Delivered if !is_withdrawn => Turn::Go,
                State::Waiting | State::Sending => Turn::Wait,
                _ if delivered.is_some_and(|it| !withdraws(&it) && it.id <= taken) => Turn::Replaced,
                _ if standing.state == State::Discarded => {
                    hold("was discarded; replay that, or correct it at the source")
                }
                _ if standing.state == State::Dead => hold("is a dead letter; correct or replay that"),
                _ => hold("has not been delivered"),
            }
        };
        Ok(parents.iter().map(|parent| (parent.id, turn(parent))).collect())
    }

    /// Puts the held members whose parent has been delivered back in the queue.
    pub(crate) async fn release_members(&self, follower: &PipelineRevision) -> Result<()> {
        let mut walk = self.base.walk(follower.key, RecordFilter::all().state(State::Held)).await?;
        while let Some(page) = walk.page().await? {
            let members = Vec::from_iter(page.iter().filter(|record| record.awaits_parent()));
            let turns = self.turns(follower, &members).await?;
            let mut moves = Moves::new(&self.base, &Caller::PROGRAM, follower);
            let mut count = 0;
            for member in members {
                count += match Turn::of(&turns, member) {
                    Turn::Hold(why) if member.error.as_ref() != Some(&why) => {
                        let also = Update { error: Patch::Set(why), ..Update::default() };
                        moves.add([member], Event::Annotate, None, also)
                    }
                    Turn::Hold(_) | Turn::Wait => 0,
                    _ => moves.add([member], Event::Release, Some("its parent was delivered"), Update::default()),
                };
            }
            walk.advance(if count > 0 { self.base.commit(moves.into_commit()).await } else { Ok(()) }).await?;
            if count > 0 {
                self.base.wakes.wake(follower.key);
            }
        }
        Ok(())
    }
}

impl Sender {
    /// Keeps back the members whose parent is not delivered. Returns whether any was left out, to keep its place.
    pub(super) async fn await_parents(&self, batch: &mut Vec<(Record, RecordAction)>) -> Result<bool> {
        let is_member = |(record, action): &(Record, RecordAction)| {
            let is_orphan = record.traits.withdrawal.as_ref().is_some_and(|it| it.cause == Cause::Orphaned);
            let is_to_go = matches!(action, RecordAction::Send(_) | RecordAction::Withdraw);
            record.parent().is_some() && !record.in_doubt && !is_orphan && is_to_go
        };
        let members = Vec::from_iter(batch.iter().filter(|it| is_member(it)).map(|(record, _)| record));
        if members.is_empty() {
            return Ok(false);
        }
        let turns = self.delivery.turns(&self.pipeline, &members).await?;
        let turn_of = |record: &Record| Turn::of(&turns, record);
        let replaced = members.iter().filter(|member| turn_of(member) == Turn::Replaced);
        let names = Vec::from_iter(replaced.flat_map(|member| &member.external_id));
        let newest = self.base.newest_of_each(self.pipeline.key, names, State::STANDING).await?;
        let size = batch.len();
        batch.retain(|it| !is_member(it) || turn_of(&it.0) != Turn::Wait);
        for (record, action) in batch.iter_mut().filter(|it| is_member(it)) {
            let later = record.external_id.as_ref().and_then(|id| newest.get(id)).filter(|it| it.id > record.id);
            match (turn_of(record), later) {
                (Turn::Hold(why), _) => *action = RecordAction::AwaitParent(why),
                (_, Some(later)) => *action = RecordAction::Outdated(format!("{} took its place", later.id)),
                _ => {}
            }
        }
        Ok(batch.len() < size)
    }
}
