//! Leases, timed by the database's clock.

use std::time::Duration;

use connector_core::Result;
use connector_core::model::PipelineKey;
use connector_core::store::{Lease, LeaseKind};

use crate::db::{Dialect, Session, Sql, conflict, row};

/// The test for a lease that nobody holds. A second's slack covers a renewal that lands while the test runs.
pub(super) fn is_free(dialect: Dialect) -> String {
    format!("(expires_at <= {now} OR renewed_at > {now} + 1000000)", now = dialect.now())
}

pub(crate) async fn acquire(
    session: &Session<'_>,
    pipeline: PipelineKey,
    kind: LeaseKind,
    lasts: Duration,
) -> Result<Option<Lease>> {
    let now = session.dialect().now();
    let skip_locked = session.dialect().pick("", "FOR UPDATE SKIP LOCKED");
    let is_free = is_free(session.dialect());
    let take_over = session.sql(format!(
        "UPDATE connector_leases SET token = token + 1, renewed_at = {now}, expires_at = {now} + ?
         WHERE (pipeline, kind) IN (
             SELECT pipeline, kind FROM connector_leases WHERE pipeline = ? AND kind = ? AND {is_free} {skip_locked}
         ) RETURNING token"
    ));
    // Without the test, PostgreSQL would wait for a holder that is renewing.
    let take_first = session.sql(format!(
        "INSERT INTO connector_leases (renewed_at, expires_at, pipeline, kind, token)
         SELECT {now}, {now} + column1, column2, column3, 1 FROM (VALUES (?, ?, ?)) AS given
         WHERE NOT EXISTS (SELECT 1 FROM connector_leases WHERE pipeline = column2 AND kind = column3)
         ON CONFLICT DO NOTHING RETURNING token"
    ));
    for sql in [take_over, take_first] {
        if let Some(token) = session.all(sql.bind(micros(lasts)).bind(pipeline).bind(kind.as_str())).await?.pop() {
            return Ok(Some(Lease::new(pipeline, kind, token)));
        }
    }
    Ok(None)
}

pub(crate) async fn renew(session: &Session<'_>, lease: &Lease, lasts: Duration) -> Result<bool> {
    let now = session.dialect().now();
    let sql = session.sql(format!("UPDATE connector_leases SET renewed_at = {now}, expires_at ="));
    let sql = if lasts.is_zero() { sql.push("0") } else { sql.push(now).push("+ ?").bind(micros(lasts)) };
    Ok(session.run(still_held(sql, lease)).await? == 1)
}

pub(super) async fn is_held(session: &Session<'_>, lease: &Lease) -> Result<bool> {
    let sql = still_held(session.sql("SELECT token FROM connector_leases"), lease);
    Ok(!session.all::<i64>(sql.push("AND NOT").push(is_free(session.dialect()))).await?.is_empty())
}

/// Nobody can take the lease between this and the end of the transaction.
pub(crate) async fn fence(session: &Session<'_>, lease: &Lease) -> Result<()> {
    let sql = still_held(session.sql("SELECT token FROM connector_leases"), lease);
    if session.all::<i64>(sql.push(session.dialect().pick("", "FOR SHARE"))).await?.is_empty() {
        return Err(conflict("another worker has taken the lease"));
    }
    Ok(())
}

fn still_held(sql: Sql, lease: &Lease) -> Sql {
    sql.push("WHERE pipeline = ? AND kind = ? AND token = ?").bind_all(row![
        lease.pipeline,
        lease.kind.as_str(),
        lease.token
    ])
}

/// Capped, so that the sum with the clock cannot overflow.
fn micros(duration: Duration) -> i64 {
    duration.as_micros().min(1 << 62) as i64
}
