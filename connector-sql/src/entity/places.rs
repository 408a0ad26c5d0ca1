//! A record's place in time, where that is not its own payload and item.

entity!("connector_places", key(id: i64) {
    payload: i64,
    item: i64,
    version: Option<Vec<u8>>,
});
