//! A payload's bytes, as they came.

entity!("connector_bodies", key(id: i64) {
    body: Vec<u8>,
});
