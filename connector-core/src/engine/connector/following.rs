//! Following records once they are handed over.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;
use std::vec;

use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};

use super::Connector;
use crate::engine::access::AccessRole::Viewer;
use crate::engine::admin::{Event, Outcome, Position};
use crate::engine::base::{Commits, FailureLog, POLL_EVERY};
use crate::model::PayloadId;
use crate::{ErrorKind, Result};

impl Connector {
    /// What became of each item of a push, in the order pushed. Give it the receipt, or its payload's id.
    ///
    /// It waits until none is [`pending`](Outcome::pending), whichever process delivers. Running out of `patience` is
    /// no error: the outcomes are then as they stand. A duplicate has that of the record which it repeats.
    pub async fn outcomes(&self, push: impl Into<PayloadId>, patience: Duration) -> Result<Vec<Outcome>> {
        self.visible(self.admin(Viewer)?.outcomes(push.into(), patience).await)
    }

    /// The events after a position, in the pipelines that this handle sees, from any process.
    ///
    /// They are stored with the changes that they tell of, and kept for good, so none is missed. Those of one record,
    /// or of one fault, come in order. A position that is not of this database is an error.
    pub async fn events(&self, after: Position) -> Result<Events> {
        let position = self.admin(Viewer)?.event_position(after).await?;
        let cursor = position.cursor();
        let commits = self.base.wakes.commits();
        let reader =
            Reader { connector: self.clone(), cursor, read: Default::default(), commits, trouble: Default::default() };
        let stream = stream::unfold(reader, async |mut reader| Some((reader.next().await, reader))).boxed();
        Ok(Events { stream, position })
    }
}

/// A [`Stream`] of events that never ends. It waits while the database is away.
#[must_use]
pub struct Events {
    stream: BoxStream<'static, Result<Event>>,
    position: Position,
}

debug_only!(Events { position });

impl Events {
    /// The next event. It is cancel safe: if this is dropped, the next call gives that event.
    pub async fn recv(&mut self) -> Result<Event> {
        self.next().await.expect("it never ends")
    }

    /// That of the last event that it gave, or else where it was opened. After [`Position::NOW`], save this first.
    pub fn position(&self) -> Position {
        self.position
    }
}

impl Stream for Events {
    type Item = Result<Event>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let polled = self.stream.poll_next_unpin(context);
        if let Poll::Ready(Some(Ok(event))) = &polled {
            self.position = event.position;
        }
        polled
    }
}

struct Reader {
    connector: Connector,
    cursor: (i64, usize),
    read: vec::IntoIter<Event>,
    commits: Commits,
    trouble: FailureLog,
}

impl Reader {
    async fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.read.next() {
                return Ok(event);
            }
            // A read that is left half way could hold a connection or a lock for as long as the host does not poll.
            let (connector, cursor) = (self.connector.clone(), self.cursor);
            let read = detached(async move { connector.admin(Viewer)?.events_after(cursor).await }).await;
            self.trouble.note("read events", read.as_ref().map(drop).map_err(Clone::clone));
            match read {
                Ok(Some((events, cursor))) => (self.read, self.cursor) = (events.into_iter(), cursor),
                Ok(None) => self.commits.next().await,
                Err(error) if error.kind() == ErrorKind::Unavailable => tokio::time::sleep(POLL_EVERY).await,
                Err(error) => return Err(error),
            }
        }
    }
}

async fn detached<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.unwrap_or_else(|_| Err(crate::Error::internal("a read of events was cut short")))
}
