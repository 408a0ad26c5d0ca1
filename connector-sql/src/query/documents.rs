//! Revisioned documents.

use sea_orm::sea_query::OnConflict;

use connector_core::store::{Document, DocumentQuery, DocumentWrite, Expect};

use super::builder::*;
use crate::entity::documents::{ActiveModel, Column, Entity, Model};

from_row!(Document { key, revision, body });

pub(crate) async fn read(session: &Session<'_>, query: &DocumentQuery) -> Result<Vec<Document>> {
    // UTF-8 never holds this byte, so it sorts after every key that has the prefix.
    let past_prefix = query.prefix.as_ref().map(|prefix| [prefix.as_bytes(), &[0xff]].concat());
    let documents = select(Entity, [Column::Name, Column::Revision, Column::Body])
        .filter(Column::Kind.eq(query.kind.stored()))
        .filter(optional(Column::Name, Equal, query.key.as_ref()))
        .filter(optional(Column::Name, GreaterThanOrEqual, query.prefix.as_ref()))
        .filter(optional(Column::Name, SmallerThan, past_prefix));
    session.all(documents.order_by_asc(Column::Name)).await
}

pub(crate) async fn write(session: &Session<'_>, writes: &[DocumentWrite]) -> Result<()> {
    // One order for all, so that two commits cannot wait for each other.
    let mut writes: Vec<_> = writes.iter().collect();
    writes.sort_by_key(|write| (&write.kind, &write.key));
    for write in writes {
        if !apply(session, write).await? {
            return Err(conflict(&format!("somebody else changed that {} first", write.kind)));
        }
    }
    Ok(())
}

/// Returns whether the guard held.
async fn apply(session: &Session<'_>, write: &DocumentWrite) -> Result<bool> {
    let named = Column::Kind.eq(write.kind.stored()).and(Column::Name.eq(write.key.stored()));
    let next_revision = Column::Revision.into_expr().add(literal(1_i64));
    let insert = |body: &str| {
        let first = Model { kind: (*write.kind).into(), name: (*write.key).into(), revision: 1, body: body.into() };
        Entity::insert(ActiveModel::from(first))
    };
    let delete = Entity::delete_many().filter(named.clone());
    Ok(match (&write.body, write.expect) {
        (Some(body), Expect::Any) => {
            let mut replace = OnConflict::columns([Column::Kind, Column::Name]);
            replace.update_column(Column::Body).value(Column::Revision, next_revision);
            session.run(insert(body).on_conflict(replace)).await.map(|_| true)?
        }
        (Some(body), Expect::Revision(0)) => session.run(insert(body).on_conflict_do_nothing()).await? == 1,
        (Some(body), Expect::Revision(revision)) => {
            let write = update(Entity, [(Column::Body, body.stored().into()), (Column::Revision, next_revision)]);
            session.run(write.filter(named).filter(Column::Revision.eq(revision.stored()))).await? == 1
        }
        (None, Expect::Any) => session.run(delete).await.map(|_| true)?,
        (None, Expect::Revision(0)) => session.run(delete).await? == 0,
        (None, Expect::Revision(at)) => session.run(delete.filter(Column::Revision.eq(at.stored()))).await? == 1,
    })
}
