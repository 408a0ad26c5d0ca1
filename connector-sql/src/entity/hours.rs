use sea_orm::entity::prelude::*;

/// What one side of a ledger counted in an hour, and the ids that it gave out.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_hours")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub pipeline: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub hour: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub side: i64,
    pub received: i64,
    pub delivered: i64,
    pub dead: i64,
    pub first_record: Option<i64>,
    pub last_record: Option<i64>,
    pub first_payload: Option<i64>,
    pub last_payload: Option<i64>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
