use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a run ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunOutcome {
    /// It has not ended, or its process has stopped and no run has followed yet.
    #[default]
    Running,
    /// It read its whole window.
    Complete,
    /// It stopped at `max_pages`. The next run goes on from there.
    Partial,
    /// Its process stopped, or an operator changed the pipeline or its position.
    Interrupted,
    /// The source failed. The pages before that are stored.
    Failed,
}

names!(RunOutcome {
    Running = "running",
    Complete = "complete",
    Partial = "partial",
    Interrupted = "interrupted",
    Failed = "failed"
});
