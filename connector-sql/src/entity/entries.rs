use sea_orm::entity::prelude::*;

/// An entry of a log. `pipeline` is -1 for none, and `record` is the subject where that is a record.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_entries")]
pub struct Model {
    #[sea_orm(primary_key)]
    pub id: i64,
    pub log: Vec<u8>,
    pub pipeline: i64,
    pub at: i64,
    pub record: Option<i64>,
    pub subject_key: Option<i64>,
    pub subject: Option<Vec<u8>>,
    pub tenant: Option<Vec<u8>>,
    pub body: Vec<u8>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
