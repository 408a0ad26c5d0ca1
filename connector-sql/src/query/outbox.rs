//! Pushes that a host commits together with its own writes.

use sea_orm::{ActiveValue, ConnectionTrait, DbBackend, EntityTrait};

use connector_core::Result;
use connector_core::model::PipelineKey;
use connector_core::store::Staged;

use crate::db::{Number, Session, conflict, database_error};

/// The PostgreSQL channel on which processes wake each other.
pub const WAKE_CHANNEL: &str = "connector_changed";

#[allow(unreachable_pub, reason = "sea-orm's derives need public types")]
mod table {
    use sea_orm::entity::prelude::*;

    #[derive(Debug, Clone, DeriveEntityModel)]
    #[sea_orm(table_name = "connector_outbox")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub pipeline: i64,
        pub body: Vec<u8>,
    }

    #[derive(Debug, Clone, Copy, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl ActiveModelBehavior for ActiveModel {}
}

/// Writes a push to the outbox inside the host's own transaction, which must be on the store's database.
///
/// If that transaction commits, a worker accepts the push exactly once. If it rolls back, so does the push.
pub async fn push_in(transaction: &impl ConnectionTrait, staged: &Staged) -> Result<()> {
    let row = table::ActiveModel {
        id: ActiveValue::NotSet,
        pipeline: ActiveValue::Set(staged.pipeline.number()),
        body: ActiveValue::Set(staged.body.to_vec()),
    };
    table::Entity::insert(row).exec_without_returning(transaction).await.map_err(database_error)?;
    if transaction.get_database_backend() == DbBackend::Postgres {
        transaction.execute_unprepared(&format!("NOTIFY {WAKE_CHANNEL}")).await.map_err(database_error)?;
    }
    Ok(())
}

pub(crate) async fn oldest(session: &Session<'_>, skip: &[PipelineKey], limit: usize) -> Result<Vec<(i64, Staged)>> {
    let sql = session.sql("SELECT id, pipeline, body FROM connector_outbox WHERE NOT (pipeline");
    let sql = sql.one_of(skip.iter().copied()).push(") ORDER BY id LIMIT ?").bind(limit);
    session.all(sql, |row| Ok((row.take()?, Staged::new(row.take()?, row.take()?)))).await
}

pub(crate) async fn take(session: &Session<'_>, ids: &[i64]) -> Result<()> {
    if !ids.is_empty()
        && session.run(session.sql("DELETE FROM connector_outbox WHERE id").among(ids)).await? != ids.len() as u64
    {
        return Err(conflict("another worker has taken that push from the outbox"));
    }
    Ok(())
}
