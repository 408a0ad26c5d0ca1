//! Appending to the logs, as each commit of a call's outcome does.

use std::collections::BTreeMap;

use connector_core::Result;
use connector_core::model::RecordId;
use connector_core::store::LogEntry;

use crate::db::{Insert, NO_PIPELINE, Number, Session, row};
use crate::keys::text_key;

pub(crate) async fn append(session: &Session<'_>, entries: &[&LogEntry]) -> Result<()> {
    let mut rows = Insert::into("connector_entries (log, pipeline, at, record, subject_key, subject, tenant, body)");
    let mut trims = BTreeMap::new();
    for entry in entries {
        let pipeline = entry.pipeline.map_or(NO_PIPELINE, Number::encode);
        let subject = entry.subject.as_deref();
        let record = subject.and_then(|subject| subject.parse::<RecordId>().ok());
        let key = subject.map(text_key);
        rows.add(row![&entry.log, pipeline, entry.at, record, key, subject, entry.tenant.as_ref(), &entry.body]);
        if let Some(keep) = entry.keep_last {
            trims.insert((&entry.log, pipeline), keep);
        }
    }
    rows.flush(session, "").await?;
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
