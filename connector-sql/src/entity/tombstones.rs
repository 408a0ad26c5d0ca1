//! A keyed digest of a name that was erased.

entity!("connector_tombstones", key(id_key: i64, pipeline: i64, digest: Vec<u8>) {});
