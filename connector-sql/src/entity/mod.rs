//! The tables that `query` reads and writes, as the migrations leave them. `db::value` says how values are stored.

#![allow(unreachable_pub, reason = "sea-orm's derives need public types")]

/// A sea-orm entity: its module, its table, its primary key, and its other columns by type.
macro_rules! entity {
    ($module:ident, $table:literal, key($($key:ident: $key_type:ty),+) $(, $type:ty: [$($column:ident),+])* $(,)?) => {
        pub(crate) mod $module {
            use sea_orm::entity::prelude::*;

            #[derive(Debug, Clone, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model {
                $(#[sea_orm(primary_key)] pub $key: $key_type,)+
                $($(pub $column: $type,)+)*
            }

            /// The schema has no foreign keys.
            #[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
            pub enum Relation {}

            impl ActiveModelBehavior for ActiveModel {}
        }
    };
}

// What a record was when it arrived.
entity!(arrivals, "connector_arrivals", key(id: i64),
    i64: [payload, item, follows, withdrawn_since],
    Option<i64>: [reject, replay_of, id_key, body_at],
    Vec<u8>: [digest],
    Option<Vec<u8>>: [external_id, version, original, traits],
);

// A payload's bytes as they came, less those that its arrivals hold.
entity!(bodies, "connector_bodies", key(id: i64), Vec<u8>: [body]);

// A range of records in which a correlation id may be found.
entity!(correlations, "connector_correlations", key(correlation_key: i64, first_record: i64, last_record: i64));

// A piece of revisioned text.
entity!(documents, "connector_documents", key(kind: Vec<u8>, name: Vec<u8>), i64: [revision], Vec<u8>: [body]);

// Items in a row of a payload, which repeat records in a row.
entity!(duplicates, "connector_duplicates", key(payload: i64, place: i64), i64: [items], Option<i64>: [record]);

// An entry of a log. `pipeline` is -1 for none, and `record` is the subject where that is a record.
entity!(entries, "connector_entries", key(id: i64),
    i64: [pipeline, at],
    Option<i64>: [record, subject_key],
    Vec<u8>: [log, body],
    Option<Vec<u8>>: [subject, tenant],
);

// What one side of a ledger counted in an hour, and the ids that it gave out.
entity!(hours, "connector_hours", key(pipeline: i64, hour: i64, side: i64),
    i64: [received, delivered, dead],
    Option<i64>: [first_record, last_record, first_payload, last_payload],
);

// One side of a pipeline's ledger, without the counters, which only `hot` touches.
entity!(ledgers, "connector_ledgers", key(pipeline: i64, side: i64), i64: [head]);

// A record of an id that a parent has listed.
entity!(members, "connector_members", key(pipeline: i64, parent: i64, record: i64));

// A push that a host has committed.
entity!(outbox, "connector_outbox", key(id: i64), i64: [pipeline], Vec<u8>: [body], Option<Vec<u8>>: [traceparent]);

// A payload's receipt and origin.
entity!(payloads, "connector_payloads", key(id: i64),
    i64: [first_record, records, duplicates, rejects, childless, withdrawals, received_at, size],
    Option<i64>: [request_key],
    Vec<u8>: [digest, origin],
    Option<Vec<u8>>: [run],
);

// A record's place in time, where that is not its own payload and item.
entity!(places, "connector_places", key(id: i64), i64: [payload, item], Option<Vec<u8>>: [version]);

// Where a record stands.
entity!(records, "connector_records", key(id: i64),
    i64: [state, received_at, updated_at, changed, attempts, replays, retrials, in_doubt, unproven, maybe_stored,
          overtaken],
    Option<i64>: [aged, due_at, category, resend, mapping_version, route, busy_key],
    Option<Vec<u8>>: [mapping_profile, call_id, correlation_id, output, decision, error, correction],
);

// An id that a body holds as a duplicate.
entity!(repeats, "connector_repeats", key(payload: i64, id_key: i64), Option<i64>: [replay_of]);

// A keyed digest of a name that was erased.
entity!(tombstones, "connector_tombstones", key(id_key: i64, pipeline: i64, digest: Vec<u8>));
