//! Connector's store on SQLite.
