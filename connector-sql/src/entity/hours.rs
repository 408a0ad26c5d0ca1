//! What one side of a ledger counted in an hour, and the ids that it gave out.

entity!("connector_hours", key(pipeline: i64, hour: i64, side: i64) {
    received: i64,
    delivered: i64,
    dead: i64,
    first_record: Option<i64>,
    last_record: Option<i64>,
    first_payload: Option<i64>,
    last_payload: Option<i64>,
});
