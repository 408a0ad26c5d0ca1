//! The store on SQLite.

mod file;
mod id_index;

mod on_a_file {
    connector_core::store_conformance!(async {
        let folder = tempfile::tempdir().unwrap();
        (connector_sqlite::open(folder.path().join("connector.db")).await.unwrap(), folder)
    });
}

mod in_memory {
    connector_core::store_conformance!(async { (connector_sqlite::open_in_memory().await.unwrap(), ()) });
}
