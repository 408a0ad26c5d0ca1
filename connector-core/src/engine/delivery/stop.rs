use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tokio_util::sync::CancellationToken;

/// How delivery is told to end. Its clones share that.
#[derive(Clone, Default)]
pub(crate) struct Stop {
    /// No further call begins.
    pub(crate) asked: CancellationToken,
    /// The calls in flight are dropped, for the next worker to make again.
    pub(crate) forced: CancellationToken,
    /// The records of those calls.
    pub(crate) cut_short: Arc<AtomicU64>,
}
