//! Pushes that a host commits together with its own writes.

use sea_orm::{ConnectionTrait, DbBackend, NotSet, Set};

use connector_core::model::PipelineKey;
use connector_core::store::Staged;

use super::builder::*;
use crate::db::database_error;
use crate::entity::outbox::{ActiveModel, Column, Entity};

/// The PostgreSQL channel on which processes wake each other.
pub const WAKE_CHANNEL: &str = "connector_changed";

/// A read ends with the push that brings it to this size.
const MOST_BYTES: usize = 4 << 20;

from_row!(Staged, |row| Staged::new(row.take()?, row.take()?));

/// Writes a push to the outbox inside the host's own transaction, which must be on the store's database.
///
/// If that transaction commits, a worker accepts the push exactly once. If it rolls back, so does the push.
pub async fn push_in(transaction: &impl ConnectionTrait, staged: &Staged) -> Result<()> {
    let row = ActiveModel { id: NotSet, pipeline: Set(staged.pipeline.encode()), body: Set(staged.body.to_vec()) };
    Entity::insert(row).exec_without_returning(transaction).await.map_err(database_error)?;
    if transaction.get_database_backend() == DbBackend::Postgres {
        transaction.execute_unprepared(&format!("NOTIFY {WAKE_CHANNEL}")).await.map_err(database_error)?;
    }
    Ok(())
}

pub(crate) async fn oldest(session: &Session<'_>, skip: &[PipelineKey], limit: usize) -> Result<Vec<(i64, Staged)>> {
    let sizes = select(Entity, [Column::Id])
        .expr(Func::cust("length").arg(Column::Body.into_expr()).cast_as("BIGINT"))
        .filter(one_of(session, Column::Pipeline, skip).not());
    let mut bytes = 0;
    let fitting = |(id, size): (i64, usize)| {
        bytes += size;
        (bytes - size < MOST_BYTES).then_some(id)
    };
    let sizes = session.all(sizes.order_by_asc(Column::Id).limit(at_most(limit))).await?;
    let ids = Vec::from_iter(sizes.into_iter().map_while(fitting));
    if ids.is_empty() {
        return Ok(Vec::new());
    }
    let pushes = select(Entity, [Column::Id, Column::Pipeline, Column::Body]).filter(one_of(session, Column::Id, &ids));
    session.all(pushes.order_by_asc(Column::Id)).await
}

pub(crate) async fn take(session: &Session<'_>, ids: &[i64]) -> Result<()> {
    if !ids.is_empty()
        && session.run(Entity::delete_many().filter(one_of(session, Column::Id, ids))).await? != ids.len() as u64
    {
        return Err(conflict("another worker has taken that push from the outbox"));
    }
    Ok(())
}
