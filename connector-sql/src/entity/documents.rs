//! A piece of revisioned text.

entity!("connector_documents", key(kind: Vec<u8>, name: Vec<u8>) {
    revision: i64,
    body: Vec<u8>,
});
