//! A push that a host has committed.

entity!("connector_outbox", key(id: i64) {
    pipeline: i64,
    body: Vec<u8>,
});
