use sea_orm::entity::prelude::*;

/// A range of records in which a correlation id may be found.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_correlations")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub correlation_key: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub first_record: i64,
    #[sea_orm(primary_key, auto_increment = false)]
    pub last_record: i64,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
