//! The store on PostgreSQL. `scripts/with-postgres` provides the server.

mod cluster;
mod schema;
mod server;

mod conformance {
    connector_core::store_conformance!(
        #[ignore = "needs PostgreSQL"]
        async {
            let schema = crate::schema::Schema::new().await;
            (connector_postgres::open(schema.url()).await.unwrap(), schema)
        }
    );
}
