//! An id that a body holds as a duplicate.

entity!("connector_repeats", key(payload: i64, id_key: i64) {
    replay_of: Option<i64>,
});
