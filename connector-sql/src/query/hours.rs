//! What each hour saw: the activity chart, and the ids that were given out in a period.

use std::ops::RangeInclusive;

use connector_core::Result;
use connector_core::model::{Activity, PipelineKey, Timestamp};

use crate::db::Session;

const HOUR_MICROS: i64 = 3_600_000_000;

pub(crate) fn start_of(moment: Timestamp) -> Timestamp {
    Timestamp::from_micros(moment.as_micros().div_euclid(HOUR_MICROS).saturating_mul(HOUR_MICROS))
}

pub(crate) async fn activity(
    session: &Session<'_>,
    pipelines: &[PipelineKey],
    since: Timestamp,
) -> Result<Vec<Activity>> {
    let sql = session
        .sql(
            "SELECT pipeline, hour, CAST(sum(received) AS BIGINT), CAST(sum(delivered) AS BIGINT),
             CAST(sum(dead) AS BIGINT) FROM connector_hours WHERE pipeline",
        )
        .one_of(pipelines.iter().copied())
        .push("AND hour >= ? AND received + delivered + dead > 0 GROUP BY pipeline, hour ORDER BY hour, pipeline")
        .bind(since);
    session
        .all(sql, |row| {
            let mut hour = Activity::default();
            (hour.pipeline, hour.hour) = (row.take()?, row.take()?);
            (hour.received, hour.delivered, hour.dead) = (row.take()?, row.take()?, row.take()?);
            Ok(hour)
        })
        .await
}

/// The two kinds of id that a pipeline gives out.
#[derive(Clone, Copy)]
pub(crate) enum Ids {
    Records,
    Payloads,
}

/// For each pipeline, in order, a range that holds every id given out in this period, and at most two hours' others.
pub(crate) async fn ids_given(
    session: &Session<'_>,
    ids: Ids,
    pipelines: &[PipelineKey],
    since: Option<Timestamp>,
    until: Option<Timestamp>,
) -> Result<Vec<RangeInclusive<i64>>> {
    let bounds = match ids {
        Ids::Records => "min(first_record), max(last_record)",
        Ids::Payloads => "min(first_payload), max(last_payload)",
    };
    let sql = session
        .sql(format!("SELECT {bounds} FROM connector_hours WHERE first_payload IS NOT NULL AND pipeline"))
        .one_of(pipelines.iter().copied())
        .push_some("AND hour >= ?", since.map(start_of))
        .push_some("AND hour < ?", until)
        .push("GROUP BY pipeline ORDER BY pipeline");
    session.all(sql, |row| Ok(row.take()?..=row.take()?)).await
}
