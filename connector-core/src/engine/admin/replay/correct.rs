//! Sending a record again with other content.

use bytes::Bytes;

use super::is_replayable;
use super::successors::Successor;
use crate::engine::admin::AdminService;
use crate::engine::catalog::PipelineRevision;
use crate::engine::delivery::Step;
use crate::json::Node;
use crate::model::{AsOf, Record, RecordId, State};
use crate::reader::{external_id_in, require_one_value};
use crate::store::{Patch, Update};
use crate::task::retry_on_conflict;
use crate::{Error, ErrorKind, Result};

/// Why a correction is refused. It is no [`Error`] yet, so that it is not taken for a lost race.
type Refusal = (ErrorKind, String);

impl AdminService<'_> {
    pub(crate) async fn correct(&self, id: RecordId, content: Bytes, seen: Option<AsOf>) -> Result<()> {
        let outcome = retry_on_conflict(|| self.try_to_correct(id, &content, seen)).await?;
        outcome.map_err(|(kind, why)| Error::new(kind, format!("{id} was not corrected: {why}")))
    }

    async fn try_to_correct(&self, id: RecordId, content: &Bytes, seen: Option<AsOf>) -> Result<Result<(), Refusal>> {
        let (pipeline, mut record) = self.one_record(id, true).await?;
        pipeline.require_in_use(ErrorKind::Disabled)?;
        let successor = self.successors(&pipeline, std::slice::from_ref(&record), false, None).await?.remove(&id);
        let successor = successor.map(|(Successor::Version(id) | Successor::Copy(id))| id);
        let is_overtaken = is_overtaken(&record, seen);
        if (is_overtaken || successor.is_some() || !is_replayable(&record))
            && self.is_corrected_to(&record, successor, content).await?
        {
            return Ok(Ok(()));
        }
        let invalid = |why: String| Ok(Err((ErrorKind::Invalid, why)));
        if is_overtaken {
            return Ok(Err((ErrorKind::Conflict, self.what_became_of(&pipeline, &record, seen).await?)));
        } else if !is_replayable(&record) {
            return invalid(format!("it is {}, and only a failed, dead or settled record can be", record.state));
        } else if record.is_bare_withdrawal() {
            return invalid("it is a withdrawal, and has no content of its own".to_owned());
        } else if record.original.is_none() {
            return invalid("its content was wiped".to_owned());
        } else if let Some(later) = successor {
            return invalid(format!("{later} is a later version of it; correct that one"));
        } else if record.reject.is_none()
            && let Err(why) = self.check_content(&pipeline, &record, content).await
        {
            return invalid(why);
        }
        self.base.require_within_limit(content)?;
        (record.correction, record.release) = (Some(content.clone()), None);
        let mut room = self.base.memory.reading.room();
        let mut plan = self.plan(&pipeline, std::slice::from_ref(&record), false, &mut room).await?;
        plan.add(&record, Update { correction: Some(content.clone()), release: Patch::Clear, ..Update::default() })
            .await?;
        if let Some(why) = plan.unreadable.take() {
            return invalid(why);
        } else if plan.commit("correct").await?.outdated > 0 {
            return invalid("a later record of its id has arrived, so the correction is kept as superseded".to_owned());
        }
        Ok(Ok(()))
    }

    /// Whether this very correction has been made already, as by the first of two clicks.
    async fn is_corrected_to(&self, record: &Record, successor: Option<RecordId>, content: &Bytes) -> Result<bool> {
        let has_it = |record: &Record| record.correction.as_ref() == Some(content) && record.state != State::Discarded;
        let Some(successor) = successor else { return Ok(has_it(record)) };
        let (_, copy) = self.one_record(successor, true).await?;
        Ok(copy.replay_of == Some(record.id) && (has_it(&copy) || (record.reject.is_some() && has_it(record))))
    }

    async fn what_became_of(&self, pipeline: &PipelineRevision, record: &Record, seen: Option<AsOf>) -> Result<String> {
        let steps = self.catalog.log_about::<Step>(pipeline.key, record.id.to_string()).await?;
        let acts = ["discarded", "corrected", "replayed", "sent again"];
        let act =
            steps.into_iter().map(|step| step.what).find(|step| acts.contains(&step.event.as_str())).map(|step| {
                let who = step.actor.map(|name| format!(" by {name}"));
                let why = step.note.map(|note| format!(" ({note})"));
                format!("it was {}{}{}, and ", step.event, who.unwrap_or_default(), why.unwrap_or_default())
            });
        let advice = match seen {
            Some(_) => "look at it as it is now, and save again if you still mean to",
            None => "to correct it all the same, give the `as_of` of its trace",
        };
        Ok(format!("{}it is now {}; {advice}", act.unwrap_or_default(), record.state))
    }

    async fn check_content(&self, pipeline: &PipelineRevision, record: &Record, content: &[u8]) -> Result<(), String> {
        let limits = self.base.limits;
        if content.len() > limits.record_bytes {
            return Err(format!("a record can have at most {} bytes", limits.record_bytes));
        }
        match str::from_utf8(content).map(|text| Node::parse_within(text, limits.depth)) {
            Ok(Ok(object @ Node::Object(_))) => require_one_value(&object)?,
            Ok(Ok(other)) => return Err(format!("the correction is {}; write one JSON object", other.describe())),
            Ok(Err(error)) => return Err(format!("the correction is not JSON ({error}); write one JSON object")),
            Err(_) => return Err("the correction is not UTF-8".to_owned()),
        }
        // Order, search and erasure all go by the id that it arrived with.
        let layout = self.catalog.runnable(pipeline).await.map(|parts| parts.transport.layout()).unwrap_or_default();
        let id_in = |content: &[u8]| external_id_in(content, &record.traits, &pipeline.spec, &layout);
        match record.original.as_deref().and_then(id_in) {
            Some(id) if id_in(content).as_ref() != Some(&id) => {
                Err("a correction cannot change the id; discard this record, and send one with the right id".to_owned())
            }
            _ => Ok(()),
        }
    }
}

/// Whether somebody has dealt with the record in a way that its corrector may not know of. Failing again is no such way.
fn is_overtaken(record: &Record, seen: Option<AsOf>) -> bool {
    match (seen, record.state) {
        (Some(_), State::Failed | State::Dead) if record.replays == 0 => false,
        (Some(seen), _) => !seen.covers(record),
        (None, state) => state == State::Discarded || (state == State::Delivered && record.correction.is_some()),
    }
}
