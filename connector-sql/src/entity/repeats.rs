use sea_orm::entity::prelude::*;

/// An id that a body holds as a duplicate.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_repeats")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub payload: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub id_key: i64,
    pub replay_of: Option<i64>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
