//! Reading and taking the pushes that hosts have committed.

use connector_core::model::PipelineKey;
use connector_core::store::Staged;

use super::builder::*;
use crate::entity::outbox::{Column, Entity};

/// A read ends with the push that brings it to this size.
const MOST_BYTES: usize = 4 << 20;

from_row!(Staged, |row| {
    let mut staged = Staged::new(row.take()?, row.take()?);
    staged.traceparent = row.take()?;
    staged
});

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
    let pushes = select(Entity, [Column::Id, Column::Pipeline, Column::Body, Column::Traceparent]);
    session.all(pushes.filter(one_of(session, Column::Id, &ids)).order_by_asc(Column::Id)).await
}

pub(crate) async fn take(session: &Session<'_>, ids: &[i64]) -> Result<()> {
    if !ids.is_empty()
        && session.run(Entity::delete_many().filter(one_of(session, Column::Id, ids))).await? != ids.len() as u64
    {
        return Err(conflict("another worker has taken that push from the outbox"));
    }
    Ok(())
}
