use sea_orm::entity::prelude::*;

/// A record's place in time, where that is not its own payload and item.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_places")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub payload: i64,
    pub item: i64,
    pub version: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
