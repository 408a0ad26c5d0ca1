//! Changes of state.

use connector_core::model::RecordId;
use connector_core::store::{Move, Patch, Update};
use connector_core::{Error, ErrorKind, Result};

use super::ledger::{Ledgers, Side};
use crate::db::{Insert, Session, Sql, conflict, row};
use crate::head;
use crate::keys::text_key;

/// The most records of other calls that a search by correlation id steps over between two of its own.
const WIDEST_GAP: i64 = 1000;

pub(super) async fn apply(session: &Session<'_>, moves: &[Move], ledgers: &mut Ledgers) -> Result<()> {
    let mut correlations = Insert::into("connector_correlations (correlation_key, first_record, last_record)");
    for Move { records, from, update, .. } in moves {
        let mut ids = records.clone();
        ids.sort_unstable();
        let (Some(first), Some(last)) = (ids.first(), ids.last()) else { continue };
        if first.pipeline() != last.pipeline() {
            return Err(Error::new(ErrorKind::Invalid, "the records of one move must be of one pipeline"));
        }
        // The `+ 0` keeps the planner on the primary key.
        let sql = assignments(session, update).push("WHERE id").among(&ids).push("AND state + 0 = ?").bind(*from);
        let moved = session.run(sql).await?;
        if moved != ids.len() as u64 {
            return Err(conflict(&format!("a record is no longer {from}")));
        }
        ledgers.moved(first.pipeline(), moved, *from, update.state, update.updated_at);
        let head = &mut ledgers.of(first.pipeline(), Side::Moves).head;
        *head = head::after_move(session, *head, *first..=*last, update.state).await?;
        if let Some(key) = update.correlation_id.as_deref().map(text_key) {
            let near = |earlier: &RecordId, later: &RecordId| later.as_i64() - earlier.as_i64() <= WIDEST_GAP;
            for stretch in ids.chunk_by(near) {
                correlations.add(row![key, stretch[0], stretch[stretch.len() - 1]]);
            }
        }
    }
    correlations.run_with(session, "ON CONFLICT DO NOTHING").await
}

fn assignments(session: &Session<'_>, update: &Update) -> Sql {
    let mapping = update.mapping.as_ref();
    session
        .sql(format!("UPDATE {} connector_records", session.dialect().no_undo()))
        .push("SET state = ?, attempts = ?, in_doubt = ?, due_at = ?, updated_at = ?")
        .bind(update.state)
        .bind(update.attempts)
        .bind(update.in_doubt)
        .bind(update.due_at)
        .bind(update.updated_at)
        .push(if update.replayed { ", replays = replays + 1" } else { "" })
        .push_some(", category = ?", patched(&update.category).map(Option::<&_>::copied))
        .push_some(", error = ?", patched(&update.error))
        .push_some(", decision = ?", patched(&update.release))
        .push_some(", call_id = ?", update.call)
        .push_some(", correlation_id = ?", update.correlation_id.as_ref())
        .push_some(", mapping_profile = ?", mapping.map(|stamp| stamp.profile.as_ref()))
        .push_some(", mapping_version = ?", mapping.map(|stamp| stamp.version))
        .push_some(", route = ?", mapping.map(|stamp| stamp.route))
        .push_some(", output = ?", update.output)
        .push_some(", correction = ?", update.correction.as_ref())
}

/// The value to write, if any is.
fn patched<T>(patch: &Patch<T>) -> Option<Option<&T>> {
    match patch {
        Patch::Keep => None,
        Patch::Clear => Some(None),
        Patch::Set(value) => Some(Some(value)),
    }
}
