//! Telling hosts that a fault has begun or ended, in the commit that makes it so.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Base;
use super::documents::DocumentType;
use super::logs::Loggable;
use crate::Result;
use crate::model::{Category, Fault, FaultSide, PipelineKey};
use crate::rules::Backoff;
use crate::store::{Commit, Expect, LogEntry, StoredEvent};

/// The fault that was last raised on one side of a pipeline, until it is cleared.
#[derive(Serialize, Deserialize)]
struct Raised(PipelineKey, FaultSide, Category);

impl DocumentType for Raised {
    const KIND: &str = "raised";
}

/// Its reason came from outside, so it is kept apart from the event.
impl Loggable for Fault {
    const LOG: &str = "fault";
}

impl Base {
    /// What to commit so that the events say that this is the side's fault now. It is empty if they do already.
    pub(crate) async fn fault_change(
        &self,
        key: PipelineKey,
        side: FaultSide,
        fault: Option<&Fault>,
    ) -> Result<Commit> {
        let name = format!("{key}/{side}");
        let raised = self.document::<Raised>(&name).await?;
        let expect = Expect::Revision(raised.as_ref().map_or(0, |raised| raised.revision));
        let now = self.now();
        Ok(match fault {
            _ if raised.map(|raised| raised.value.2) == fault.map(|fault| fault.category) => Commit::default(),
            None => {
                Commit::of([Raised::delete(name, expect)]).with_entry(StoredEvent::FaultCleared(side).entry(key, now))
            }
            Some(fault @ &Fault { category, since, .. }) => {
                let subject = uuid::Uuid::new_v4().simple().to_string();
                let reason = LogEntry { pipeline: Some(key), subject: Some(subject.clone()), ..fault.entry(now) };
                let event = StoredEvent::FaultRaised { side, category, since, subject }.entry(key, now);
                Commit::of([Raised(key, side, category).write(name, expect)]).with_entry(reason).with_entry(event)
            }
        })
    }

    pub(crate) async fn raised_faults(&self) -> Result<HashSet<(PipelineKey, FaultSide)>> {
        Ok(self.documents::<Raised>("").await?.into_iter().map(|raised| (raised.value.0, raised.value.1)).collect())
    }

    /// What to commit to end a pipeline's back-off.
    pub(crate) async fn backoff_end(&self, key: PipelineKey) -> Result<Commit> {
        Ok(self.fault_change(key, FaultSide::Receiver, None).await?.with_documents([Backoff::delete(key, Expect::Any)]))
    }
}
