//! What each hour saw: the activity chart, and the ids that were given out in a period.

use std::ops::RangeInclusive;

use connector_core::model::{Activity, PipelineKey, Timestamp};

use super::builder::*;
use crate::entity::hours::{Column, Entity};
use crate::keys::hour_key;

/// The columns that bound the record ids, and the payload ids, that an hour gave out.
pub(super) const RECORD_IDS: [Column; 2] = [Column::FirstRecord, Column::LastRecord];
pub(super) const PAYLOAD_IDS: [Column; 2] = [Column::FirstPayload, Column::LastPayload];

from_row!(Activity { pipeline, hour, received, delivered, dead });

pub(crate) async fn activity(session: &Session<'_>, keys: &[PipelineKey], since: Timestamp) -> Result<Vec<Activity>> {
    let total = Column::Received.into_expr().add(Column::Delivered.into_expr()).add(Column::Dead.into_expr());
    let hours = select(Entity, [Column::Pipeline, Column::Hour])
        .exprs([Column::Received, Column::Delivered, Column::Dead].map(|count| count.sum().cast_as("BIGINT")))
        .filter(one_of(session, Column::Pipeline, keys))
        .filter(Column::Hour.gte(since.stored()))
        .filter(total.gt(literal(0_i64)))
        .group_by(Column::Pipeline)
        .group_by(Column::Hour);
    session.all(hours.order_by_asc(Column::Hour).order_by_asc(Column::Pipeline)).await
}

/// For each pipeline, in order, a range that holds every id given out in this period, and at most two hours' others.
pub(super) async fn ids_given(
    session: &Session<'_>,
    [first, last]: [Column; 2],
    pipelines: &[PipelineKey],
    since: Option<Timestamp>,
    until: Option<Timestamp>,
) -> Result<Vec<RangeInclusive<i64>>> {
    let ranges = select(Entity, [])
        .exprs([ColumnTrait::min(&first), ColumnTrait::max(&last)])
        .filter(Column::FirstPayload.is_not_null())
        .filter(one_of(session, Column::Pipeline, pipelines))
        .filter(optional(Column::Hour, GreaterThanOrEqual, since.map(hour_key)))
        .filter(optional(Column::Hour, SmallerThan, until));
    session.all(ranges.group_by(Column::Pipeline).order_by_asc(Column::Pipeline)).await
}
