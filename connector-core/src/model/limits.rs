/// Bounds on input. What is past one is refused, or kept as a reject.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in a payload or a fetched page, after inflating. 32 MiB by default.
    pub payload_bytes: usize,
    /// Bytes in one record. 4 MiB by default.
    pub record_bytes: usize,
    /// Levels of nesting in a record. 100 by default, and at most [`Limits::DEEPEST`].
    pub depth: usize,
}

impl Limits {
    /// The most that `depth` can be: deeper values would put the stack at risk.
    pub const DEEPEST: usize = 250;
}

impl Default for Limits {
    fn default() -> Self {
        Self { payload_bytes: 32 << 20, record_bytes: 4 << 20, depth: 100 }
    }
}
