use sea_orm::entity::prelude::*;

/// What a record was when it arrived.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_arrivals")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub payload: i64,
    pub item: i64,
    pub follows: i64,
    pub reject: Option<i64>,
    pub replay_of: Option<i64>,
    pub id_key: Option<i64>,
    pub external_id: Option<Vec<u8>>,
    pub version: Option<Vec<u8>>,
    pub digest: Vec<u8>,
    pub original: Option<Vec<u8>>,
    pub traits: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}
