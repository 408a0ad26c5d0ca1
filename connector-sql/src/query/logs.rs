//! Append-only logs.

use std::collections::BTreeMap;

use connector_core::Result;
use connector_core::model::{PipelineKey, RecordId};
use connector_core::store::{LogEntry, LogQuery, Sweep};

use crate::db::{Column, Insert, Number, Row, Session, code, row};
use crate::keys::text_key;

const NO_PIPELINE: i64 = -1;

pub(crate) async fn read(session: &Session<'_>, query: &LogQuery) -> Result<Vec<LogEntry>> {
    let id = session.dialect().indexed("id");
    // A subject has few entries, so its index is the one to use: no index serves the `coalesce`.
    let log = if query.subject.is_some() { "coalesce(log, log)" } else { "log" };
    let pipeline = if query.subject.is_some() { "pipeline + 0" } else { "pipeline" };
    let sql = session
        .sql(format!("SELECT id, log, tenant, pipeline, subject, at, body FROM connector_entries WHERE {log} = ?"))
        .bind(&query.log)
        .push_some("AND tenant = ?", query.tenant.as_ref().filter(|_| query.pipeline.is_none()))
        .push_some("AND coalesce(tenant, tenant) = ?", query.tenant.as_ref().filter(|_| query.pipeline.is_some()))
        .push_some(format!("AND {pipeline} = ?"), query.pipeline)
        .push_some("AND subject_key = ?", query.subject.as_deref().map(text_key))
        .push_some("AND subject = ?", query.subject.as_ref())
        .push_some(format!("AND {id} < ?"), query.before)
        .push(format!("ORDER BY {id} DESC LIMIT ?"))
        .bind(query.limit);
    session.all(sql, entry).await
}

fn entry(row: &mut Row) -> Result<LogEntry> {
    let mut entry = LogEntry::default();
    (entry.id, entry.log, entry.tenant) = (row.take()?, row.take()?, row.maybe()?);
    entry.pipeline = PipelineKey::from_stored(row.take()?);
    (entry.subject, entry.at, entry.body) = (row.maybe()?, row.take()?, row.take()?);
    Ok(entry)
}

pub(crate) async fn append(session: &Session<'_>, entries: &[LogEntry]) -> Result<()> {
    let mut rows = Insert::into("connector_entries (log, pipeline, at, record, subject_key, subject, tenant, body)");
    let mut trims = BTreeMap::new();
    for entry in entries {
        let pipeline = entry.pipeline.map_or(NO_PIPELINE, Number::number);
        let subject = entry.subject.as_deref();
        let record = subject.and_then(|subject| subject.parse::<RecordId>().ok());
        let (key, tenant) = (subject.map(text_key), entry.tenant.as_ref());
        rows.add(row![&entry.log, pipeline, entry.at, record, key, subject, tenant, &entry.body]);
        if let Some(keep) = entry.keep_last {
            trims.insert((&entry.log, pipeline), keep);
        }
    }
    rows.run(session).await?;
    let id = session.dialect().indexed("id");
    for ((log, pipeline), keep) in trims {
        let sql = session.sql(format!(
            "DELETE FROM connector_entries WHERE log = ? AND pipeline = ? AND {id} <= (
                 SELECT id FROM connector_entries WHERE log = ? AND pipeline = ? ORDER BY {id} DESC LIMIT 1 OFFSET ?
             )"
        ));
        session.run(sql.bind(log).bind(pipeline).bind(log).bind(pipeline).bind(keep)).await?;
    }
    Ok(())
}

pub(crate) async fn delete_about(session: &Session<'_>, subjects: &[String]) -> Result<()> {
    let keys = subjects.iter().map(|subject| text_key(subject));
    let sql = session.sql("SELECT id, subject FROM connector_entries WHERE subject_key").one_of(keys);
    let found = session.all(sql, |row| Ok((row.take::<i64>()?, row.take::<String>()?))).await?;
    let subjects: std::collections::HashSet<_> = subjects.iter().collect();
    let ids = found.iter().filter(|(_, subject)| subjects.contains(subject)).map(|(id, _)| *id);
    let sql = session.sql("DELETE FROM connector_entries WHERE id").one_of(ids);
    session.run(sql).await.map(drop)
}

/// Gives entries a new text, or deletes those that get none.
pub(crate) async fn rewrite(session: &Session<'_>, entries: &[(i64, Option<String>)]) -> Result<()> {
    for (id, text) in entries {
        let sql = match text {
            Some(text) => session.sql("UPDATE connector_entries SET body = ?").bind(text),
            None => session.sql("DELETE FROM connector_entries"),
        };
        session.run(sql.push("WHERE id = ?").bind(*id)).await?;
    }
    Ok(())
}

/// Returns how many it deleted.
pub(crate) async fn delete_old(session: &Session<'_>, sweep: &Sweep) -> Result<u64> {
    let mut deleted = 0;
    for log in &sweep.logs {
        let sql = session.sql(format!(
            "DELETE FROM connector_entries WHERE id {}
                 SELECT id FROM connector_entries e WHERE pipeline = ? AND log = ? AND at < ?
                 AND coalesce((SELECT state FROM connector_records r WHERE r.id = e.record), {settled}) >= {settled}
                 ORDER BY at LIMIT ?
             ))",
            session.dialect().in_subquery(),
            settled = code::DELIVERED,
        ));
        deleted += session.run(sql.bind(sweep.pipeline).bind(log).bind(sweep.before).bind(sweep.limit)).await?;
    }
    Ok(deleted)
}
