use sea_orm::entity::prelude::*;

/// One side of a pipeline's ledger, without the counters, which only `hot` touches.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_ledgers")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub pipeline: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub side: i64,
    pub head: i64,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
