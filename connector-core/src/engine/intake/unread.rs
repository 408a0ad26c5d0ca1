//! A large payload that has been checked, and is read again a commit's worth at a time.

use std::mem::take;
use std::sync::Arc;

use tokio::sync::mpsc;

use crate::model::Arrival;
use crate::reader::{Item, Reader, Reading, Source, Survey};
use crate::{Error, Result};

/// About the most that one commit takes in, so that no other waits long behind it.
pub(super) const LARGEST_COMMIT: usize = 4 << 20;

type Edit = Box<dyn Fn(&mut Arrival) + Send + Sync>;

/// A body that has passed its survey.
pub(super) struct Unread {
    reader: Arc<Reader>,
    source: Arc<Source>,
    survey: Survey,
    pub(super) edits: Vec<Edit>,
}

impl Unread {
    pub(super) fn new(reader: Arc<Reader>, source: Arc<Source>, survey: Survey) -> Self {
        Self { reader, source, survey, edits: Vec::new() }
    }

    pub(super) fn items(&self) -> usize {
        self.survey.items
    }

    /// Blocks until all is handed on, or nobody takes any more.
    pub(super) fn read_into(self, installments: &mpsc::Sender<Reading>) -> Result<()> {
        let send = |reading| installments.blocking_send(reading).map_err(|_| Error::internal("nobody is storing it"));
        let mut next = Reading::default();
        self.reader.visit(&self.source, &self.survey, &mut |mut item| {
            if next.weight >= LARGEST_COMMIT {
                send(take(&mut next))?;
            }
            if let Item::Arrival(arrival) = &mut item {
                self.edits.iter().for_each(|edit| edit(arrival));
            }
            next.add(item);
            Ok(())
        })?;
        send(next)
    }
}
