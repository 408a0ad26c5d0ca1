//! Connector's store on PostgreSQL.
