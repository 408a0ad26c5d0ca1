//! What became of the items of one payload.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde::Serialize;

use super::AdminService;
use crate::engine::access::Redact;
use crate::model::{Category, Payload, PayloadId, Record, RecordId, State};
use crate::rules::is_alias;
use crate::store::PayloadQuery;
use crate::{Error, Result};

/// Where one record stands. `Debug` leaves out all that could be about a person.
#[derive(Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// Our id: for a duplicate, of the record that it repeats. `None` if nothing was kept, as the person was erased.
    pub record: Option<RecordId>,
    /// The source's id.
    pub external_id: Option<String>,
    /// Its state.
    pub state: State,
    /// It is not over yet: it will be sent, sent again or released.
    pub pending: bool,
    /// It has failed, and nothing has got through since. So even if it is dead, it goes again once something does.
    pub unproven: bool,
    /// We already had it.
    pub duplicate: bool,
    /// It takes its id back.
    pub withdrawal: bool,
    /// The attempts that it has spent.
    pub attempts: u32,
    /// The receiver's id, once it is delivered.
    pub correlation_id: Option<String>,
    /// The category of its last failure.
    pub category: Option<Category>,
    /// Why it last failed, or why it is held or was discarded. May quote the receiver.
    pub error: Option<String>,
}

debug_only!(Outcome { record, state, pending, unproven, duplicate, withdrawal, attempts, category });

impl From<Record> for Outcome {
    fn from(record: Record) -> Self {
        let withdrawal = record.is_withdrawal();
        let Record { id, external_id, state, unproven, attempts, correlation_id, category, error, reject, .. } = record;
        Self {
            record: Some(id),
            // That of a reject is only a digest, and that of somebody who was erased an alias.
            external_id: external_id.filter(|id| reject.is_none() && !is_alias(id)),
            state,
            pending: state.is_pending(),
            unproven,
            duplicate: false,
            withdrawal,
            attempts,
            correlation_id: correlation_id.filter(|_| state == State::Delivered),
            category,
            error,
        }
    }
}

impl Redact for Outcome {
    fn redact(&mut self) {
        (self.external_id, self.error) = (None, None);
    }
}

impl AdminService<'_> {
    pub(crate) async fn outcomes(&self, id: PayloadId, patience: Duration) -> Result<Vec<Outcome>> {
        let query = PayloadQuery { ids: vec![id], with_duplicates: true, ..PayloadQuery::new(id.pipeline(), 1) };
        let snapshot = self.catalog.recent_snapshot().await?;
        let is_visible = self.catalog.owner_in(&snapshot, self.caller, id.pipeline()).await?.is_some();
        let payload = self.base.store.payloads(&query).await?.pop().filter(|_| is_visible);
        let mut outcomes =
            items_of(&payload.ok_or_else(|| Error::not_found(format!("there is no `{id}`; check the id")))?)?;
        let mut time_is_up = std::pin::pin!(tokio::time::sleep(patience));
        // Records go in order, so the last is the one to wait for.
        while let Some(last) = self.look_again(&mut outcomes).await? {
            tokio::select! {
                biased;
                () = &mut time_is_up => return self.look_again(&mut outcomes).await.map(|_| outcomes),
                () = self.base.outcome_of(last) => {}
            }
        }
        Ok(outcomes)
    }

    /// Reads those that may have changed, and returns the last that is pending.
    async fn look_again(&self, outcomes: &mut [Outcome]) -> Result<Option<RecordId>> {
        let open = outcomes.iter().filter(|outcome| outcome.pending || outcome.unproven);
        let ids = Vec::from_iter(open.filter_map(|outcome| outcome.record).collect::<BTreeSet<_>>());
        let records = self.base.records_by_id(&ids).await?.into_iter();
        let found = HashMap::<_, _>::from_iter(records.map(|record| (Some(record.id), Outcome::from(record))));
        for outcome in &mut *outcomes {
            if let Some(now) = found.get(&outcome.record) {
                *outcome = Outcome { duplicate: outcome.duplicate, ..now.clone() };
            }
        }
        Ok(outcomes.iter().filter(|outcome| outcome.pending).filter_map(|outcome| outcome.record).max())
    }
}

/// One for each item, in order. Those with a record have yet to be read.
fn items_of(Payload { receipt, duplicates, .. }: &Payload) -> Result<Vec<Outcome>> {
    if duplicates.iter().map(|some| some.count).sum::<u64>() != receipt.duplicates {
        let why = "was stored before we noted which records its duplicates repeat; look them up by their ids";
        return Err(Error::invalid(format!("`{}` {why}", receipt.payload_id)));
    }
    let unread = |id| Outcome { record: Some(id), pending: true, ..Outcome::default() };
    let erased = || {
        let error = Some("it is of somebody who was erased, so it was not kept".to_owned());
        Outcome { state: State::Discarded, error, ..Outcome::default() }
    };
    let mut new = receipt.record_ids().map(unread);
    let mut items = Vec::new();
    for (place, of) in duplicates.iter().flat_map(|some| some.items()) {
        items.extend(new.by_ref().take((place as usize).saturating_sub(items.len())));
        items.push(of.map_or_else(erased, |id| Outcome { duplicate: true, ..unread(id) }));
    }
    items.extend(new);
    Ok(items)
}
