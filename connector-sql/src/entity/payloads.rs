//! A payload's receipt and origin.

entity!("connector_payloads", key(id: i64) {
    first_record: i64,
    records: i64,
    duplicates: i64,
    rejects: i64,
    childless: i64,
    received_at: i64,
    size: i64,
    request_key: Option<i64>,
    run: Option<Vec<u8>>,
    digest: Vec<u8>,
    origin: Vec<u8>,
});
