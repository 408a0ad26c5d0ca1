use sea_orm::entity::prelude::*;

/// A payload's bytes, as they came.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_bodies")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
