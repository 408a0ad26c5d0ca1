//! The store on SQLite.

mod file;
mod id_index;
mod log;
mod memory;

mod on_a_file {
    connector_core::store_conformance!(async {
        let folder = tempfile::tempdir().unwrap();
        (connector_sqlite::open(folder.path().join("connector.db")).await.unwrap(), folder)
    });
}

mod on_a_file_whose_pool_the_host_has {
    connector_core::store_conformance!(async {
        let folder = tempfile::tempdir().unwrap();
        let store = connector_sqlite::open(folder.path().join("connector.db")).await.unwrap();
        store.connection();
        (store, folder)
    });
}

mod in_memory {
    connector_core::store_conformance!(async { (connector_sqlite::open_in_memory().await.unwrap(), ()) });
}
