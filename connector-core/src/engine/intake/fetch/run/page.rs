//! From a transport's page to what is committed.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use super::{Halt, Run};
use crate::engine::base::LARGEST_PAGE;
use crate::engine::intake::accept::Incoming;
use crate::model::{Arrival, Digest, Origin, Parents, RecordFilter, Stage, State};
use crate::reader::Start;
use crate::rules::Redelivery;
use crate::store::{Intake, RecordQuery};
use crate::task::within;
use crate::transport::{Page, PageRequest, Parcel};
use crate::{ErrorKind, Failure, Result};

/// A longer `Retry-After` ends the run, and holds the next one back.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MOST_WAITS: u32 = 5;

impl Run<'_> {
    /// Gets a page, and waits out the short pauses that the source asks for.
    pub(super) async fn ask(&self, request: &PageRequest) -> Result<Page, Failure> {
        let mut waits = 0;
        loop {
            let began = Instant::now();
            let page = within(self.pipeline.source_patience(), "transport", self.parts.transport.fetch(request)).await;
            let slug = self.pipeline.spec.slug.clone();
            metrics::histogram!("connector_fetch_page_seconds", "pipeline" => slug).record(began.elapsed());
            match page.as_ref().err().and_then(|failure| failure.retry_after) {
                Some(wait) if wait <= LONGEST_WAIT && waits < MOST_WAITS => self.intake.base.clock.sleep(wait).await,
                _ => return page,
            }
            waits += 1;
        }
    }

    pub(super) async fn read_parcel(&mut self, mut parcel: Parcel, is_reread: bool) -> Result<Intake, Halt> {
        let key = parcel.idempotency_key.take();
        let reject = parcel.reject.take();
        let must_be_readable = parcel.must_be_readable;
        let lack = parcel.lack.take();
        let start = (parcel.stored_before > 0)
            .then(|| Parcel { body: parcel.body.slice(..parcel.stored_before), ..parcel.clone() });
        let Incoming { mut intake, unreadable } = self.read(parcel).await?;
        if let Some(start) = start {
            let stored = HashSet::<_>::from_iter(self.read(start).await?.intake.arrivals.iter().map(|it| it.digest));
            intake.arrivals.iter_mut().for_each(|arrival| arrival.said_before = stored.contains(&arrival.digest));
        }
        for arrival in intake.arrivals.iter_mut().filter(|arrival| lack.is_some() && arrival.reject.is_none()) {
            arrival.reject = lack.clone().map(|reason| (Stage::Record, reason));
            // The whole version must not pass for its duplicate.
            arrival.digest = Digest::of(arrival.digest.0);
            arrival.traits.disputed_under = Some(self.parts.reader.identity_fingerprint());
        }
        match (reject, unreadable) {
            (Some(reason), _) => {
                intake.parents = Parents::default();
                let digest = intake.digest;
                let original = intake.body.clone().unwrap_or_default();
                let external_id = Some(digest.to_string());
                let reject = Some((Stage::Body, reason));
                intake.arrivals = vec![Arrival { row: 1, external_id, digest, original, reject, ..Arrival::default() }];
            }
            (None, Some(cause)) if must_be_readable => {
                return Err(Failure::retry(format!("the source's page cannot be read: {cause}")).into());
            }
            _ => {}
        }
        intake.policy.fetched = true;
        intake.policy.reread = is_reread && key.is_none();
        self.has_members |= intake.parents.matched;
        intake.parents.matched = self.has_members;
        let route = self.parts.mapping.route;
        let reset = self.bookmark.value.reset;
        intake.policy.redelivery = reset.map(|reset| Redelivery::new(reset.up_to, (!reset.resend).then_some(route)));
        Ok(Intake { idempotency_key: key, ..intake })
    }

    /// Lists those of the parcel's items that were delivered, or are on their way.
    pub(super) async fn note_withdrawn(&mut self, reason: &str, parcel: Parcel) -> Result<(), Halt> {
        let arrivals = self.read(parcel).await?.intake.arrivals.into_iter();
        let external_ids: Vec<String> =
            arrivals.filter(|it| it.reject.is_none()).filter_map(|it| it.external_id).collect();
        let states = vec![State::Delivered, State::Waiting, State::Sending, State::Failed, State::Held];
        for some in external_ids.chunks(LARGEST_PAGE) {
            let filter = RecordFilter { external_ids: some.to_vec(), states: states.clone(), ..RecordFilter::all() };
            let query = RecordQuery::new(filter.pipeline(self.pipeline.key), LARGEST_PAGE);
            let mut latest = HashMap::new();
            self.intake
                .base
                .each_record(query, |record| latest.extend(record.external_id.zip(Some(record.id))))
                .await?;
            some.iter().filter_map(|id| latest.get(id)).for_each(|record| self.record.withdraw(*record, reason));
        }
        Ok(())
    }

    async fn read(&self, parcel: Parcel) -> Result<Incoming, Halt> {
        let Parcel { endpoint, body, content_type, file_name, traits, .. } = parcel;
        let run = Some(self.record.id.clone());
        let mut origin =
            Origin { run, content_type, file_name, ..self.pipeline.origin(endpoint, self.intake.base.now()) };
        if self.began_at_erased {
            origin.forget_name();
        }
        let start = Start { traits, ..Start::default() };
        self.intake.read_payload(self.pipeline, &self.parts.reader, body, origin, start).await.map_err(|error| {
            let failure = if error.kind() == ErrorKind::TooLarge { Failure::configuration } else { Failure::retry };
            failure(error).into()
        })
    }
}
