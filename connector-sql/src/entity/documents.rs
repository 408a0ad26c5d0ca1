use sea_orm::entity::prelude::*;

/// A piece of revisioned text.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_documents")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub kind: Vec<u8>,
    #[sea_orm(primary_key, auto_increment = false)]
    pub name: Vec<u8>,
    pub revision: i64,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
