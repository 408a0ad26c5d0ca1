use sea_orm::entity::prelude::*;

/// A payload's receipt and origin.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_payloads")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub first_record: i64,
    pub records: i64,
    pub duplicates: i64,
    pub rejects: i64,
    pub childless: i64,
    pub received_at: i64,
    pub size: i64,
    pub request_key: Option<i64>,
    pub run: Option<Vec<u8>>,
    pub digest: Vec<u8>,
    pub origin: Vec<u8>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
