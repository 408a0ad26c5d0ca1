//! Revisioned documents.

use connector_core::Result;
use connector_core::store::{Document, DocumentQuery, DocumentWrite, Expect};

use crate::db::{Session, conflict};

pub(crate) async fn read(session: &Session<'_>, query: &DocumentQuery) -> Result<Vec<Document>> {
    // UTF-8 never holds this byte, so it sorts after every key that has the prefix.
    let past_prefix = query.prefix.as_ref().map(|prefix| [prefix.as_bytes(), &[0xff]].concat());
    let sql = session
        .sql("SELECT name, revision, body FROM connector_documents WHERE kind = ?")
        .bind(&query.kind)
        .push_some("AND name = ?", query.key.as_ref())
        .push_some("AND name >= ?", query.prefix.as_ref())
        .push_some("AND name < ?", past_prefix)
        .push("ORDER BY name");
    session
        .all(sql, |row| {
            let mut document = Document::default();
            (document.key, document.revision, document.body) = (row.take()?, row.take()?, row.take()?);
            Ok(document)
        })
        .await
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
    const INSERT: &str = "INSERT INTO connector_documents (body, kind, name, revision) VALUES (?, ?, ?, 1)";
    const DELETE: &str = "DELETE FROM connector_documents WHERE kind = ? AND name = ?";
    let statement = |text: &str| {
        let sql = session.sql(text);
        let sql = if let Some(body) = &write.body { sql.bind(body) } else { sql };
        sql.bind(&write.kind).bind(&write.key)
    };
    let (sql, expected_rows) = match (&write.body, write.expect) {
        (Some(_), Expect::Any) => {
            let replace = "ON CONFLICT (kind, name)
                           DO UPDATE SET body = excluded.body, revision = connector_documents.revision + 1";
            (statement(INSERT).push(replace), None)
        }
        (Some(_), Expect::Revision(0)) => (statement(INSERT).push("ON CONFLICT DO NOTHING"), Some(1)),
        (Some(_), Expect::Revision(revision)) => {
            let update = "UPDATE connector_documents SET body = ?, revision = revision + 1
                          WHERE kind = ? AND name = ? AND revision = ?";
            (statement(update).bind(revision), Some(1))
        }
        (None, Expect::Any) => (statement(DELETE), None),
        (None, Expect::Revision(0)) => (statement(DELETE), Some(0)),
        (None, Expect::Revision(revision)) => (statement(DELETE).push("AND revision = ?").bind(revision), Some(1)),
    };
    let rows = session.run(sql).await?;
    Ok(expected_rows.is_none_or(|expected| rows == expected))
}
