use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use crate::deliverer::{Call, Deliverer, Reply};
use crate::model::{Failure, Json};

type ScriptedReply = Result<Reply, Failure>;
type Rule = Arc<dyn Fn(&Call) -> ScriptedReply + Send + Sync>;

/// A deliverer that answers as it is told, and remembers its calls. Its clones share all that.
///
/// Left to itself it takes every record, under the correlation ids `call-1`, `call-2` and so on.
#[derive(Clone, Default)]
pub struct ScriptedDeliverer(Arc<Mutex<Script>>);

#[derive(Default)]
struct Script {
    next: VecDeque<ScriptedReply>,
    rule: Option<Rule>,
    call_size: Option<usize>,
    calls: Vec<Call>,
    taken: Vec<Json>,
}

impl ScriptedDeliverer {
    fn script(&self) -> MutexGuard<'_, Script> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues the answer to one call. Queued answers come before the rule's.
    pub fn answer_once(&self, answer: Result<Reply, Failure>) {
        self.script().next.push_back(answer);
    }

    /// Answers every further call by this rule.
    pub fn answer_with(&self, rule: impl Fn(&Call) -> Result<Reply, Failure> + Send + Sync + 'static) {
        self.script().rule = Some(Arc::new(rule));
    }

    /// Drops the queued answers and the rule, so that it takes every record again.
    pub fn recover(&self) {
        let mut script = self.script();
        (script.next, script.rule) = Default::default();
    }

    /// Takes at most this many records in a call.
    pub fn limit_calls_to(&self, records: usize) {
        self.script().call_size = Some(records);
    }

    /// Every call so far, whatever its answer.
    pub fn calls(&self) -> Vec<Call> {
        self.script().calls.clone()
    }

    /// The records that it has taken, in order.
    pub fn taken(&self) -> Vec<Json> {
        self.script().taken.clone()
    }
}

#[async_trait]
impl Deliverer for ScriptedDeliverer {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        let mut script = self.script();
        script.calls.push(call.clone());
        let usual = Reply::delivered().correlation_id(format!("call-{}", script.calls.len()));
        let reply =
            script.next.pop_front().or_else(|| script.rule.as_ref().map(|rule| rule(call))).unwrap_or(Ok(usual))?;
        let failures = reply.failures();
        let is_taken = |place: &usize| !reply.others_wait && !failures.contains_key(place);
        script.taken.extend((0..call.records.len()).filter(is_taken).map(|place| call.records[place].value.clone()));
        Ok(reply)
    }

    fn call_size(&self) -> usize {
        self.script().call_size.unwrap_or(usize::MAX)
    }
}
