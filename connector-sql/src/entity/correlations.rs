//! A range of records in which a correlation id may be found.

entity!("connector_correlations", key(correlation_key: i64, first_record: i64, last_record: i64) {});
