//! One side of a pipeline's ledger, without the counters, which only `hot` touches.

entity!("connector_ledgers", key(pipeline: i64, side: i64) {
    head: i64,
});
