//! What the ledgers say.

use std::collections::HashMap;

use connector_core::Result;
use connector_core::model::{Counts, PipelineKey};

use crate::db::code::{DELIVERED, FAILED, SENDING, WAITING};
use crate::db::{STATES, Session, from_row};

pub(crate) async fn read(session: &Session<'_>, pipelines: &[PipelineKey]) -> Result<Vec<Counts>> {
    let id = session.dialect().indexed("id");
    let first_in = |(name, code): (&str, i64)| {
        let head = if code == FAILED { "0" } else { "l.head" };
        format!(
            "SELECT CASE WHEN l.{name} > 0 THEN (
                 SELECT id FROM connector_records WHERE state = {code} AND state <> {DELIVERED}
                 AND {id} >= (l.pipeline << 40) + {head} ORDER BY {id} LIMIT 1
             ) END AS id"
        )
    };
    let firsts = [("waiting", WAITING), ("sending", SENDING), ("failed", FAILED)].map(first_in).join(" UNION ALL ");
    let sums = STATES.map(|state| format!("CAST(sum({state}) AS BIGINT) AS {state}")).join(", ");
    let sql = session
        .sql(format!(
            "SELECT (SELECT received_at FROM connector_records WHERE id = (SELECT min(id) FROM ({firsts}) AS firsts)), l.*
             FROM (
                 SELECT pipeline, max(records) AS records, max(duplicates) AS duplicates,
                 max(childless) AS childless, max(unmatched) AS unmatched,
                 max(last_arrival) AS last_arrival, max(changes) AS changes, {sums}, max(head) AS head
                 FROM connector_ledgers WHERE pipeline"
        ))
        .one_of(pipelines.iter().copied())
        .push("GROUP BY pipeline) AS l");
    let found: HashMap<_, _> =
        session.all::<Counts>(sql).await?.into_iter().map(|counts| (counts.pipeline, counts)).collect();
    let of = |pipeline: &PipelineKey| {
        let mut counts = found.get(pipeline).cloned().unwrap_or_default();
        counts.pipeline = *pipeline;
        counts
    };
    Ok(pipelines.iter().map(of).collect())
}

from_row!(Counts, |row| {
    let mut counts = Self::default();
    counts.oldest_pending = row.take()?;
    counts.pipeline = row.take()?;
    let records: u64 = row.take()?;
    counts.duplicates = row.take()?;
    counts.childless = row.take()?;
    counts.unmatched = row.take()?;
    counts.last_arrival = row.take()?;
    counts.changes = row.take()?;
    counts.received = records + counts.duplicates;
    for state in STATES {
        counts.states.extend(Some((state, row.take()?)).filter(|(_, count)| *count > 0));
    }
    counts
});
