//! An entry of a log. `pipeline` is -1 for none, and `record` is the subject where that is a record.

entity!("connector_entries", key(id: i64) {
    log: Vec<u8>,
    pipeline: i64,
    at: i64,
    record: Option<i64>,
    subject_key: Option<i64>,
    subject: Option<Vec<u8>>,
    tenant: Option<Vec<u8>>,
    body: Vec<u8>,
});
