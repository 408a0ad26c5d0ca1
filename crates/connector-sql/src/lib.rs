//! The SQL store that Connector's SQLite and PostgreSQL crates share.
