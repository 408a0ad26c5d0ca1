//! Runs the README's program on a file, as its comment invites.

/// Takes the crate's place in the program.
mod connector_sqlite {
    thread_local! {
        static FOLDER: tempfile::TempDir = tempfile::tempdir().unwrap();
    }

    pub(super) async fn open_in_memory() -> connector_core::Result<::connector_sqlite::SqlStore> {
        ::connector_sqlite::open(FOLDER.with(|folder| folder.path().join("connector.db"))).await
    }
}

include!("program.rs");

#[test]
fn it_is_the_readmes_program_and_can_be_run_again() {
    assert!(include_str!("../../../README.md").contains(include_str!("program.rs")));
    main().unwrap();
    main().unwrap();

    let status = async {
        Connector::builder(connector_sqlite::open_in_memory().await?).build().await?.status("households").await
    };
    let status = tokio::runtime::Runtime::new().unwrap().block_on(status).unwrap();
    assert_eq!((status.count(connector_core::State::Delivered), status.duplicates), (1, 1));
}
