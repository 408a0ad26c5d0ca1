use crate::model::PipelineKey;

/// The work that a lease covers. A pipeline has one lease of each kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LeaseKind {
    /// Reading the source.
    Fetch,
    /// Claiming and settling records.
    Delivery,
    /// Storing a payload in [installments](super::Installment).
    Intake,
}

impl LeaseKind {
    /// The name under which a store keeps it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Fetch => "fetch",
            Self::Delivery => "delivery",
            Self::Intake => "intake",
        }
    }
}

/// The right to do one kind of work on one pipeline, timed by the database's clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lease {
    /// The pipeline.
    pub pipeline: PipelineKey,
    /// The work.
    pub kind: LeaseKind,
    /// Rises with each new holder, so that a stalled one can write nothing.
    pub token: i64,
}

impl Lease {
    /// For a store that grants one.
    pub const fn new(pipeline: PipelineKey, kind: LeaseKind, token: i64) -> Self {
        Self { pipeline, kind, token }
    }
}
