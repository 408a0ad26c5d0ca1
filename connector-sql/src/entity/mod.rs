//! The tables that `query` reads and writes, as the migrations leave them. `db::value` says how values are stored.

#![allow(unreachable_pub, reason = "sea-orm's derives need public types")]

/// A sea-orm entity: its table, its primary key and its other columns. The schema has no foreign keys, so no relations.
macro_rules! entity {
    ($table:literal, key($($key:ident: $key_type:ty),+) { $($column:ident: $type:ty,)* }) => {
        use sea_orm::entity::prelude::*;

        #[derive(Debug, Clone, DeriveEntityModel)]
        #[sea_orm(table_name = $table)]
        pub struct Model {
            $(#[sea_orm(primary_key)] pub $key: $key_type,)+
            $(pub $column: $type,)*
        }

        #[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
        pub enum Relation {}

        impl ActiveModelBehavior for ActiveModel {}
    };
}

pub(crate) mod arrivals;
pub(crate) mod bodies;
pub(crate) mod correlations;
pub(crate) mod documents;
pub(crate) mod entries;
pub(crate) mod hours;
pub(crate) mod ledgers;
pub(crate) mod outbox;
pub(crate) mod payloads;
pub(crate) mod places;
pub(crate) mod records;
pub(crate) mod repeats;
pub(crate) mod tombstones;
