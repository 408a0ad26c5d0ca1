//! What the ledgers say.

use std::collections::{BTreeMap, HashMap};

use connector_core::Result;
use connector_core::model::{Counts, PipelineKey, State};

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
                 SELECT pipeline, max(records) + max(duplicates) AS received, max(duplicates) AS duplicates,
                 max(payloads) AS payloads, max(childless) AS childless, max(unmatched) AS unmatched,
                 max(last_arrival) AS last_arrival, max(changes) AS changes, {sums}, count(progress) AS unfinished,
                 max(head) AS head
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

#[rustfmt::skip]
from_row!(Counts {
    oldest_pending, pipeline, received, duplicates, payloads, childless, unmatched, last_arrival, changes, states,
    has_unfinished,
});
from_row!(BTreeMap<State, u64>, |row| {
    let counts = STATES.into_iter().map(|state| Ok((state, row.take()?)));
    counts.filter(|count| !matches!(count, Ok((_, 0)))).collect::<Result<_>>()?
});
