//! Which ids a parent has listed. Whether it still does is told by their records.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use connector_core::Result;
use connector_core::model::{Arrival, Listing, PipelineKey, RecordId, Traits};
use connector_core::store::Intake;

use crate::db::{Insert, Session, row};

/// For the parents of these intakes' arrivals and rosters: the pipeline, the parent and each member's external id.
pub(super) async fn read(session: &Session<'_>, intakes: &[Intake]) -> Result<Vec<(PipelineKey, i64, String)>> {
    let mut parents = BTreeMap::<_, BTreeSet<_>>::new();
    for Intake { pipeline, arrivals, parents: found, .. } in intakes {
        let of_arrivals = arrivals.iter().filter_map(|arrival| Listing::from(&arrival.traits).parent());
        for parent in of_arrivals.chain(found.rosters.iter().map(|roster| roster.parent)) {
            parents.entry(*pipeline).or_default().insert(parent);
        }
    }
    let mut members = Vec::new();
    for (pipeline, parents) in parents {
        let sql = session.sql(
            "SELECT pipeline, parent, (SELECT external_id FROM connector_arrivals a WHERE a.id = record)
             FROM connector_members WHERE pipeline = ? AND parent",
        );
        members.extend(session.all(sql.bind(pipeline).one_of(parents)).await?);
    }
    Ok(members)
}

pub(super) async fn keep(session: &Session<'_>, joined: &[(i64, RecordId)]) -> Result<()> {
    let rows = joined.iter().map(|&(parent, record)| row![record.pipeline(), parent, record]);
    let mut insert = Insert::into("connector_members (pipeline, parent, record)").with(rows);
    insert.flush(session, "ON CONFLICT DO NOTHING").await.map(drop)
}

/// Gives an arrival the content of the record that it brings back.
pub(super) async fn restore(session: &Session<'_>, arrival: &mut Arrival, source: RecordId) -> Result<()> {
    let sql = session.sql(
        "SELECT original, (SELECT correction FROM connector_records r WHERE r.id = a.id), traits
         FROM connector_arrivals a WHERE id = ?",
    );
    let found: Vec<(Option<Bytes>, Option<Bytes>, Traits)> = session.all(sql.bind(source)).await?;
    for (original, correction, traits) in found {
        (arrival.original, arrival.correction, arrival.traits) = (original.unwrap_or_default(), correction, traits);
    }
    Ok(())
}
