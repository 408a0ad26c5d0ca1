//! Sending stored records again, under the settings of today.

use std::collections::{HashMap, HashSet};
use std::ops::AddAssign;
use std::sync::Arc;

use bytes::Bytes;
use schemars::JsonSchema;
use serde::Serialize;

use super::Connector;
use super::catalog::Entry;
use super::guard::compute;
use super::moves::Moves;
use crate::json::Node;
use crate::model::{Arrival, Origin, Payload, PayloadId, Record, RecordFilter, RecordId, Stage, State};
use crate::rules::{Event, IntakePolicy, replaces};
use crate::store::{Commit, Intake, Order, Patch, RecordQuery, Update};
use crate::{Error, ErrorKind, Result};

/// How to replay.
#[derive(Debug, Clone, Copy, Default)]
#[non_exhaustive]
pub struct ReplayOptions {
    /// Also send a record whose id has a later version, which the receiver will then hold in its place.
    pub force: bool,
    /// Count, but change nothing.
    pub dry_run: bool,
}

impl ReplayOptions {
    /// Sets [`force`](#structfield.force).
    #[must_use]
    pub fn force(mut self, force: bool) -> Self {
        self.force = force;
        self
    }

    /// Sets [`dry_run`](#structfield.dry_run).
    #[must_use]
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }
}

/// What a replay did, or would do, with the records that it picked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Replayed {
    /// Put back in the queue, copied into a new record, or read at last.
    pub replayed: u64,
    /// Left alone, since their id has a later version.
    pub outdated: u64,
    /// Rejects that still cannot be read.
    pub unreadable: u64,
    /// Left alone, since retention or an erasure wiped their content.
    pub wiped: u64,
}

impl AddAssign for Replayed {
    fn add_assign(&mut self, more: Self) {
        self.replayed += more.replayed;
        self.outdated += more.outdated;
        self.unreadable += more.unreadable;
        self.wiped += more.wiped;
    }
}

/// The commit that replays one page of records.
struct Plan<'a> {
    connector: &'a Connector,
    entry: &'a Entry,
    payloads: HashMap<PayloadId, Payload>,
    moves: Moves<'a>,
    intakes: Vec<Intake>,
    outcome: Replayed,
    /// Why the last reject still cannot be read.
    unreadable: Option<String>,
}

impl Connector {
    /// Sends the records that match again, in the order received, from their stored content and with fresh attempts.
    ///
    /// A filter that names no state picks failed and dead records, or, if it names ids and is forced, any. A settled
    /// record stays as it is, and a new one is made from it.
    pub async fn replay(&self, slug: &str, filter: &RecordFilter, options: ReplayOptions) -> Result<Replayed> {
        let entry = in_use(self.entry(slug).await?)?;
        let mut filter = filter.clone();
        let names_ids = !filter.ids.is_empty() || !filter.external_ids.is_empty();
        if filter.states.is_empty() && !(options.force && names_ids) {
            filter.states = vec![State::Failed, State::Dead];
        }
        let (mut walk, mut replayed) = (self.walk(&entry, filter).await?.with_content(), Replayed::default());
        while let Some(page) = walk.page().await? {
            replayed += walk.settle(self.replay_page(&entry, page, options).await).await?;
        }
        Ok(replayed)
    }

    /// Replays one failed, dead or settled record with other content, which is stored beside the original.
    ///
    /// The content is a JSON object; for a reject, it is the mended text in its own format. In an export, the
    /// corrected record needs a new decision.
    pub async fn correct(&self, id: RecordId, content: impl Into<Bytes>) -> Result<()> {
        let (entry, mut record) = self.one_record(id, true).await?;
        let (entry, content) = (in_use(entry)?, content.into());
        let refuse = |why: String| Err(Error::new(ErrorKind::Invalid, format!("{id} was not corrected: {why}")));
        if !is_replayable(&record) {
            return refuse(format!("it is {}, and only a failed, dead or settled record can be", record.state));
        } else if record.original.is_none() {
            return refuse("its content was wiped".to_owned());
        } else if let Some(later) = self.later_versions(&entry, std::slice::from_ref(&record)).await?.get(&id) {
            return refuse(format!("{later} is a later version of it; correct that one"));
        } else if record.reject.is_none()
            && let Err(why) = self.check_correction(&content)
        {
            return refuse(why);
        }
        self.require_within_limit(&content)?;
        (record.correction, record.release) = (Some(content.clone()), None);
        let mut plan = self.plan_replay(&entry, std::slice::from_ref(&record)).await?;
        plan.add(&record, Update { correction: Some(content), release: Patch::Clear, ..Update::default() }).await?;
        match plan.unreadable.take() {
            Some(why) => refuse(why),
            None => plan.commit("correct", id.to_string()).await.map(drop),
        }
    }

    fn check_correction(&self, content: &[u8]) -> Result<(), String> {
        let limits = self.shared.limits;
        if content.len() > limits.record_bytes {
            return Err(format!("a record can have at most {} bytes", limits.record_bytes));
        }
        match str::from_utf8(content).map(|text| Node::parse_within(text, limits.depth)) {
            Ok(Ok(Node::Object(_))) => Ok(()),
            Ok(Ok(other)) => Err(format!("the correction is {}; write one JSON object", other.describe())),
            Ok(Err(error)) => Err(format!("the correction is not JSON ({error}); write one JSON object")),
            Err(_) => Err("the correction is not UTF-8".to_owned()),
        }
    }

    async fn replay_page(&self, entry: &Entry, mut page: Vec<Record>, options: ReplayOptions) -> Result<Replayed> {
        page.retain(is_replayable);
        let outdated = if options.force { HashMap::new() } else { self.later_versions(entry, &page).await? };
        let mut plan = self.plan_replay(entry, &page).await?;
        plan.outcome.outdated = outdated.len() as u64;
        for record in page.iter().filter(|record| !outdated.contains_key(&record.id)) {
            plan.add(record, Update::default()).await?;
        }
        if options.dry_run || plan.outcome.replayed + plan.outcome.unreadable == 0 {
            return Ok(plan.outcome);
        }
        let detail = format!("{} records{}", plan.outcome.replayed, if options.force { ", forced" } else { "" });
        plan.commit("replay", detail).await
    }

    async fn plan_replay<'a>(&'a self, entry: &'a Entry, records: &[Record]) -> Result<Plan<'a>> {
        let (payloads, moves) = (self.payloads_of(entry.key, records).await?, self.moves(entry));
        let (intakes, outcome, unreadable) = Default::default();
        Ok(Plan { connector: self, entry, payloads, moves, intakes, outcome, unreadable })
    }

    /// For each of these records that has one, a record of its id that takes its place.
    async fn later_versions(&self, entry: &Entry, records: &[Record]) -> Result<HashMap<RecordId, RecordId>> {
        let named = || records.iter().filter(|record| record.reject.is_none() && record.external_id.is_some());
        let external_ids: HashSet<String> = named().filter_map(|record| record.external_id.clone()).collect();
        if external_ids.is_empty() {
            return Ok(HashMap::new());
        }
        let filter = RecordFilter { external_ids: Vec::from_iter(external_ids), ..RecordFilter::all() };
        let mut query = RecordQuery { order: Order::NewestFirst, ..RecordQuery::new(filter.pipeline(entry.key), 2000) };
        let (mut latest, now) = (HashMap::<Option<String>, Record>::new(), self.now());
        loop {
            let page = self.store().records(&query).await?;
            query.after = page.last().map(|record| record.id).filter(|_| page.len() == query.limit);
            for other in page.into_iter().filter(|it| !matches!(it.state, State::Discarded | State::Superseded)) {
                if latest.get(&other.external_id).is_none_or(|best| replaces(&other, best, now)) {
                    latest.insert(other.external_id.clone(), other);
                }
            }
            if query.after.is_none() {
                let later = |record: &Record| latest.get(&record.external_id).filter(|it| replaces(it, record, now));
                return Ok(named().filter_map(|record| Some((record.id, later(record)?.id))).collect());
            }
        }
    }
}

fn in_use(entry: Arc<Entry>) -> Result<Arc<Entry>> {
    if entry.stored.retired {
        let message = format!("`{}` is retired; apply it again to revive it", entry.spec.slug);
        return Err(Error::new(ErrorKind::Disabled, message));
    }
    Ok(entry)
}

fn is_replayable(record: &Record) -> bool {
    match record.state {
        State::Held | State::Waiting | State::Sending => false,
        // Such a reject has been read, and what it held has records of its own.
        State::Superseded => record.reject.is_none(),
        _ => true,
    }
}

impl Plan<'_> {
    async fn add(&mut self, record: &Record, also: Update) -> Result<()> {
        match (record.content(), record.reject) {
            (None, _) => self.outcome.wiped += 1,
            (Some(content), Some(stage)) => self.read_again(record, content.clone(), stage, also).await?,
            (Some(_), None) if record.state.is_settled() => self.copy(record),
            (Some(_), None) => {
                let hold = self.entry.intake_policy().hold && record.release.is_none();
                let note = also.correction.is_some().then_some("with a correction");
                self.outcome.replayed += self.moves.add([record], Event::Replay { hold }, note, also);
            }
        }
        Ok(())
    }

    fn copy(&mut self, record: &Record) {
        let Record { id, row, external_id, version, digest, original, correction, release, .. } = record.clone();
        let (original, replay_of) = (original.unwrap_or_default(), Some(id));
        let arrival =
            Arrival { row, external_id, version, digest, original, reject: None, replay_of, correction, release };
        self.take_in(record, vec![arrival], true);
    }

    async fn read_again(&mut self, record: &Record, content: Bytes, stage: Stage, also: Update) -> Result<()> {
        let (parts, origin) = (self.connector.runnable(self.entry).await?, self.origin(record));
        let mut arrivals = compute(content.len(), move || parts.reader.read(&content, &origin, stage).arrivals).await?;
        if let [Arrival { reject: Some((_, why)), .. }] = &arrivals[..] {
            self.moves.add([record], Event::Amend, Some(why), Update { error: Patch::Set(why.clone()), ..also });
            self.outcome.unreadable += 1;
            self.unreadable = Some(why.clone());
            return Ok(());
        }
        let has_rows_of_its_own = stage == Stage::Body && arrivals.len() > 1;
        for arrival in &mut arrivals {
            arrival.replay_of = Some(record.id);
            arrival.row = if has_rows_of_its_own { arrival.row } else { record.row };
        }
        self.moves.add([record], Event::Supersede, Some("it was read at last"), also);
        self.take_in(record, arrivals, false);
        Ok(())
    }

    fn origin(&self, record: &Record) -> Origin {
        let origin = self.payloads.get(&record.payload).map(|payload| payload.origin.clone()).unwrap_or_default();
        Origin { replay_of: origin.replay_of.or(Some(record.payload)), ..origin }
    }

    /// Neighbours from one payload share one that has no body.
    fn take_in(&mut self, record: &Record, arrivals: Vec<Arrival>, force: bool) {
        self.outcome.replayed += 1;
        let (origin, policy) = (self.origin(record), IntakePolicy { force, ..self.entry.intake_policy() });
        match self.intakes.last_mut().filter(|last| force && last.policy == policy && last.origin == origin) {
            Some(last) => last.arrivals.extend(arrivals),
            None => {
                let (pipeline, received_at) = (self.entry.key, self.connector.now());
                let digest = self.payloads.get(&record.payload).map(|payload| payload.digest).unwrap_or_default();
                self.intakes.push(Intake {
                    pipeline,
                    origin,
                    received_at,
                    digest,
                    arrivals,
                    policy,
                    ..Intake::default()
                });
            }
        }
    }

    async fn commit(self, action: &str, detail: String) -> Result<Replayed> {
        let mut commit = Commit { intakes: self.intakes, ..self.moves.into_commit() };
        commit.entries.push(self.connector.audit(Some(self.entry), action, detail));
        self.connector.commit_intakes(&commit).await?;
        self.connector.shared.wakes.wake(self.entry.key);
        Ok(self.outcome)
    }
}
