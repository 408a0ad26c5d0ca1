//! Reading the logs, and the changes that erasure and retention make to them.

use std::collections::HashSet;

use connector_core::model::State;
use connector_core::store::{LogEntry, LogQuery, Sweep};

use super::builder::*;
use crate::db::NO_PIPELINE;
use crate::entity::entries::{Column, Entity};
use crate::entity::records;
use crate::keys::text_key;

from_row!(LogEntry { id, log, tenant, subject, at, body, pipeline });

pub(crate) async fn read(session: &Session<'_>, query: &LogQuery) -> Result<Vec<LogEntry>> {
    // The narrowest index is the subject's, then the pipeline's, then the tenant's. No index serves a `coalesce`.
    let hidden_if = |is_hidden: bool, column: Column| match is_hidden {
        true => Func::coalesce([column.into_expr(), column.into_expr()]).into(),
        false => column.into_expr(),
    };
    let pipeline = if query.subject.is_some() { unindexed(Column::Pipeline) } else { Column::Pipeline.into_expr() };
    let entries = select(Entity, [Column::Id, Column::Log, Column::Tenant, Column::Subject, Column::At, Column::Body])
        .expr(Func::cust("nullif").args([Column::Pipeline.into_expr(), literal(NO_PIPELINE)]))
        .filter(hidden_if(query.subject.is_some(), Column::Log).eq(query.log.stored()))
        .filter(optional(hidden_if(query.pipeline.is_some(), Column::Tenant), Equal, query.tenant.as_ref()))
        .filter(optional(pipeline, Equal, query.pipeline))
        .filter(optional(Column::SubjectKey, Equal, query.subject.as_deref().map(text_key)))
        .filter(optional(Column::Subject, Equal, query.subject.as_ref()))
        .filter(optional(indexed(session, Column::Id), SmallerThan, query.before));
    session.all(entries.order_by_desc(indexed(session, Column::Id)).limit(at_most(query.limit))).await
}

pub(super) async fn delete_about(session: &Session<'_>, subjects: &HashSet<String>) -> Result<()> {
    let keys = Vec::from_iter(subjects.iter().map(|subject| text_key(subject)));
    let entries = select(Entity, [Column::Id, Column::Subject]).filter(one_of(session, Column::SubjectKey, &keys));
    let found: Vec<(i64, String)> = session.all(entries).await?;
    let ids = Vec::from_iter(found.iter().filter(|(_, subject)| subjects.contains(subject)).map(|(id, _)| *id));
    session.run(Entity::delete_many().filter(one_of(session, Column::Id, &ids))).await.map(drop)
}

/// Gives entries a new text, or deletes those that get none.
pub(super) async fn rewrite(session: &Session<'_>, entries: &[(i64, Option<String>)]) -> Result<()> {
    for (id, text) in entries {
        let this = Column::Id.eq(*id);
        match text {
            Some(text) => session.run(update(Entity, [(Column::Body, text.stored().into())]).filter(this)).await?,
            None => session.run(Entity::delete_many().filter(this)).await?,
        };
    }
    Ok(())
}

/// Returns how many it deleted.
pub(super) async fn delete_old(session: &Session<'_>, sweep: &Sweep) -> Result<u64> {
    let mut deleted = 0;
    for log in &sweep.logs {
        let state = select(records::Entity, [records::Column::State]).filter(same(records::Column::Id, Column::Record));
        let old = select(Entity, [Column::Id])
            .filter(Column::Pipeline.eq(sweep.pipeline.stored()))
            .filter(Column::Log.eq(log.stored()))
            .filter(Column::At.lt(sweep.before.stored()))
            .filter(Func::coalesce([subquery(state), literal(State::Delivered)]).gte(literal(State::Delivered)))
            .order_by_asc(Column::At)
            .limit(at_most(sweep.limit));
        deleted +=
            session.run(Entity::delete_many().filter(in_subquery(session, Column::Id, old.into_query()))).await?;
    }
    Ok(deleted)
}
