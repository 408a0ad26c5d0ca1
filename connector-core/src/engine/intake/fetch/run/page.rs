//! From a transport's page to what is committed.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::{Halt, Run};
use crate::engine::intake::Incoming;
use crate::engine::intake::fetch::bookmark::Pass;
use crate::memory::Room;
use crate::model::{Arrival, Digest, PayloadId, Stage};
use crate::reader::{Source, Start};
use crate::rules::Redelivery;
use crate::store::Commit;
use crate::task::{compute, within};
use crate::transport::{Page, PageRequest, Parcel};
use crate::{Error, Failure, Result};

/// A longer `Retry-After` ends the run, and holds the next one back.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MOST_WAITS: u32 = 5;

impl Run<'_> {
    /// Gets a page, with the room that it takes, and waits out the short pauses that the source asks for.
    pub(super) async fn ask(&self, request: &PageRequest) -> Result<(Page, Room), Failure> {
        let mut waits = 0;
        loop {
            let began = Instant::now();
            let fetch = within(self.pipeline.source_patience(), "transport", self.parts.transport.fetch(request));
            let (page, mut room) = self.intake.base.memory.bodies.room().fill(fetch).await;
            let page = page.map(Page::in_one_list);
            room.settle_at(page.as_ref().map_or(0, Page::bytes));
            let slug = self.pipeline.spec.slug.clone();
            metrics::histogram!("connector_fetch_page_seconds", "pipeline" => slug).record(began.elapsed());
            match page.as_ref().err().and_then(|failure| failure.retry_after) {
                Some(wait) if wait <= LONGEST_WAIT && waits < MOST_WAITS => self.intake.base.clock.sleep(wait).await,
                _ => return Ok((page?, room)),
            }
            waits += 1;
        }
    }

    pub(super) async fn read_parcel(
        &mut self,
        parcel: Parcel,
        is_reread: bool,
        room: &mut Room,
    ) -> Result<Incoming, Halt> {
        // A stream cannot be asked for less, so what it has given is kept.
        if !self.is_stream {
            self.require_within_limit(&parcel)?;
        }
        let source = self.source(&parcel);
        let Parcel { idempotency_key: key, reject, must_be_readable, lack, stored_before, .. } = parcel;
        let mut stored = HashSet::new();
        if stored_before > 0 {
            let start = Source { body: source.body.slice(..stored_before), ..source.clone() };
            stored.extend(self.glance(start, room, |arrival| Some(arrival.digest)).await?);
        }
        let mut incoming = match reject {
            Some(reason) => {
                let digest = Digest::of(&source.body);
                let source = Source { start: Start::default(), ..source };
                self.intake.incoming(self.pipeline, source, digest, Err(Error::invalid(reason)))
            }
            None => match self.intake.read_payload(self.pipeline, &self.parts.reader, source, room).await {
                Ok(Incoming { unreadable: Some(cause), .. }) if must_be_readable => {
                    return Err(Failure::retry(format!("the source's page cannot be read: {cause}")).into());
                }
                read => read.map_err(Failure::retry)?,
            },
        };
        let fingerprint = self.parts.reader.identity_fingerprint();
        incoming.edit(move |arrival| {
            arrival.said_before = stored.contains(&arrival.digest);
            if let Some(lack) = lack.as_ref().filter(|_| arrival.reject.is_none()) {
                arrival.reject = Some((Stage::Record, lack.clone()));
                // The whole version must not pass for its duplicate.
                arrival.digest = Digest::of(arrival.digest.0);
                arrival.traits.disputed_under = Some(fingerprint);
            }
        });
        let intake = &mut incoming.intake;
        // A message can come late, as a webhook can.
        intake.policy.fetched = !self.is_stream;
        intake.policy.reread = is_reread && key.is_none();
        self.has_members |= intake.parents.matched;
        intake.parents.matched = self.has_members;
        let route = self.parts.mapping.route;
        let reset = self.bookmark.value.reset;
        intake.policy.redelivery = reset.map(|reset| Redelivery::new(reset.up_to, (!reset.resend).then_some(route)));
        intake.idempotency_key = key;
        Ok(incoming)
    }

    /// Notes where a read of everything begins, if what it lacks is to be withdrawn.
    pub(super) async fn mark_start(&self, pass: &mut Pass) -> Result<()> {
        let is_of_everything = pass.from_the_beginning && self.backfill.is_none();
        if self.pipeline.spec.withdraw_missing && is_of_everything && pass.resume.is_none() {
            let counts = self.intake.base.store.counts(&[self.pipeline.key]).await?;
            pass.read_from = counts.first().map(|counts| PayloadId::new(self.pipeline.key, counts.payloads + 1));
        }
        Ok(())
    }

    /// Withdraws what the last complete read lacked. If that is cut short, the next run does.
    pub(super) async fn withdraw_missing(&mut self) -> Result<()> {
        if let Some(read_from) = self.bookmark.value.to_compare.filter(|_| self.pipeline.spec.withdraw_missing) {
            let origin = self.source(&Parcel::new("missing", "")).origin;
            let fenced = Commit::default().fenced_by(self.guard.lease);
            let receipts = self.intake.withdraw_missing(self.pipeline, read_from, origin, fenced).await?;
            self.count(&receipts).await?;
        }
        self.bookmark.value.to_compare = None;
        Ok(())
    }

    /// What `pick` takes from each arrival of a body that is not to be stored.
    async fn glance<T: Send + 'static>(
        &self,
        source: Source,
        room: &mut Room,
        pick: fn(Arrival) -> Option<T>,
    ) -> Result<Vec<T>, Halt> {
        let held = room.bytes();
        room.grow(self.intake.room_for_large(&source.body)).await?;
        let reader = self.parts.reader.clone();
        let picked = compute(usize::MAX, move || {
            let mut picked = Vec::new();
            reader.glance(&source, |arrival| picked.extend(pick(arrival)));
            picked
        });
        Ok(picked.await.inspect(|_| room.settle_at(held)).map_err(Failure::retry)?)
    }

    fn require_within_limit(&self, parcel: &Parcel) -> Result<(), Failure> {
        self.intake.base.require_within_limit(&parcel.body).map_err(Failure::configuration)
    }

    pub(super) fn source(&self, parcel: &Parcel) -> Source {
        let origin = self.pipeline.origin(&parcel.endpoint, self.intake.base.now());
        let mut source = parcel.source(origin, &self.record.id);
        if self.began_at_erased {
            source.origin.forget_name();
        }
        source
    }
}
