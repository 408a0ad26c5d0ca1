//! What a record was when it arrived.

entity!("connector_arrivals", key(id: i64) {
    payload: i64,
    item: i64,
    follows: i64,
    reject: Option<i64>,
    replay_of: Option<i64>,
    id_key: Option<i64>,
    external_id: Option<Vec<u8>>,
    version: Option<Vec<u8>>,
    digest: Vec<u8>,
    original: Option<Vec<u8>>,
    traits: Option<Vec<u8>>,
});
