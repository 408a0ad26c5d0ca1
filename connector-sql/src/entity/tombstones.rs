use sea_orm::entity::prelude::*;

/// A keyed digest of a name that was erased.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_tombstones")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id_key: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub pipeline: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub digest: Vec<u8>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
