use sea_orm::entity::prelude::*;

/// Where a record stands.
#[derive(Debug, Clone, DeriveEntityModel)]
#[sea_orm(table_name = "connector_records")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: i64,
    pub state: i64,
    pub received_at: i64,
    pub updated_at: i64,
    pub changed: i64,
    pub attempts: i64,
    pub replays: i64,
    pub retrials: i64,
    pub in_doubt: i64,
    pub unproven: i64,
    pub maybe_stored: i64,
    pub overtaken: i64,
    pub aged: Option<i64>,
    pub due_at: Option<i64>,
    pub category: Option<i64>,
    pub resend: Option<i64>,
    pub mapping_version: Option<i64>,
    pub route: Option<i64>,
    pub mapping_profile: Option<Vec<u8>>,
    pub call_id: Option<Vec<u8>>,
    pub correlation_id: Option<Vec<u8>>,
    pub output: Option<Vec<u8>>,
    pub decision: Option<Vec<u8>>,
    pub error: Option<Vec<u8>>,
    pub correction: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
pub enum Relation {
    #[sea_orm(belongs_to = "super::arrivals::Entity", from = "Column::Id", to = "super::arrivals::Column::Id")]
    Arrival,
}

impl ActiveModelBehavior for ActiveModel {}
