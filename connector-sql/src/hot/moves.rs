//! Changes of state.

use connector_core::model::{Digest, RecordId};
use connector_core::store::{Move, Patch, Update};
use connector_core::{Error, ErrorKind, Result};

use super::ledger::{Ledgers, Side};
use super::queue;
use crate::db::{Insert, Session, Sql, conflict, row};
use crate::keys::text_key;

/// The most records of other calls that a search by correlation id steps over between two of its own.
const WIDEST_GAP: i64 = 1000;
/// The most ids that one list of outputs skips between two of its own.
const WIDEST_GAP_IN_OUTPUTS: i64 = 32;

pub(crate) async fn apply(session: &Session<'_>, moves: &[Move], ledgers: &mut Ledgers) -> Result<()> {
    let mut correlations = Insert::into("connector_correlations (correlation_key, first_record, last_record)");
    for step in moves {
        let Move { records, from, update, .. } = step;
        let mut ids = records.clone();
        ids.sort_unstable();
        let Some((first, last)) = ids.first().zip(ids.last()) else { continue };
        if first.pipeline() != last.pipeline() {
            return Err(Error::new(ErrorKind::Invalid, "the records of one move must be of one pipeline"));
        }
        let changes = &mut ledgers.of(first.pipeline(), Side::Moves).changes;
        *changes += 1;
        let mut moved = 0;
        for sql in statements(assignments(session, update).push(", changed = ?").bind(*changes), step, &ids) {
            // The `+ 0` keeps the planner on the primary key.
            let sql = sql.push("AND state + 0 = ?").bind(*from).push_some("AND changed <= ?", step.unchanged_since);
            moved += session.run(sql).await?;
        }
        if moved != ids.len() as u64 {
            return Err(conflict(&format!("a record is no longer {from}, or has changed")));
        }
        ledgers.moved(first.pipeline(), moved, *from, update.state, update.updated_at);
        let head = &mut ledgers.of(first.pipeline(), Side::Moves).head;
        *head = queue::head_after_move(session, *head, *first..=*last, update.state).await?;
        if let Some(key) = update.correlation_id.as_deref().map(text_key) {
            let near = |earlier: &RecordId, later: &RecordId| later.as_i64() - earlier.as_i64() <= WIDEST_GAP;
            for range in ids.chunk_by(near) {
                correlations.add(row![key, range[0], range[range.len() - 1]]);
            }
        }
    }
    correlations.flush(session, "ON CONFLICT DO NOTHING").await.map(drop)
}

/// Ends an `UPDATE` with its records. Their outputs go as one value, in which each lies at its id's distance from the first.
fn statements(update: Sql, step: &Move, ids: &[RecordId]) -> Vec<Sql> {
    const SIZE: usize = size_of::<Digest>();
    if step.outputs.is_empty() {
        return vec![update.push("WHERE id").among(ids)];
    }
    let mut outputs: Vec<_> = step.records.iter().map(|id| id.as_i64()).zip(&step.outputs).collect();
    outputs.sort_unstable_by_key(|(id, _)| *id);
    let statement = |near: &[(i64, &Digest)]| {
        let first = near[0].0;
        let mut packed = Vec::new();
        for (id, output) in near {
            packed.resize((id - first) as usize * SIZE, 0);
            packed.extend(output.0);
        }
        let own = format!(", output = substr(?, CAST((id - ?) * {SIZE} + 1 AS INTEGER), {SIZE}) WHERE id");
        update.clone().push(own).bind(packed).bind(first).among(&Vec::from_iter(near.iter().map(|(id, _)| *id)))
    };
    outputs.chunk_by(|(earlier, _), (later, _)| later - earlier <= WIDEST_GAP_IN_OUTPUTS).map(statement).collect()
}

fn assignments(session: &Session<'_>, update: &Update) -> Sql {
    let mapping = update.mapping.as_ref();
    session
        .sql(format!("UPDATE {} connector_records", session.dialect().no_undo()))
        .push("SET state = ?, attempts = ?, in_doubt = ?, unproven = ?, retrials = ?, due_at = ?")
        .bind_all(row![update.state, update.attempts, update.in_doubt, update.unproven, update.retrials, update.due_at])
        .push(", updated_at = ?, maybe_stored = ?, overtaken = ?")
        .bind_all(row![update.updated_at, update.maybe_stored, update.overtaken])
        .push(if update.replayed { ", replays = replays + 1" } else { "" })
        .push_some(", category = ?", patched(&update.category).map(Option::<&_>::copied))
        .push_some(", error = ?", patched(&update.error))
        .push_some(", decision = ?", patched(&update.release))
        .push_some(", call_id = ?", update.call)
        .push_some(", correlation_id = ?", update.correlation_id.as_ref())
        .push_some(", mapping_profile = ?", mapping.map(|stamp| stamp.profile.as_ref()))
        .push_some(", mapping_version = ?", mapping.map(|stamp| stamp.version))
        .push_some(", route = ?", mapping.map(|stamp| stamp.route))
        .push_some(", resend = ?", update.resend)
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
