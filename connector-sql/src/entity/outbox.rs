use sea_orm::entity::prelude::*;

/// A push that a host has committed.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_outbox")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub pipeline: i64,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
