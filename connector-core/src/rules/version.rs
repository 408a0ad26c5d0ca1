use std::cmp::Ordering;
use std::time::Duration;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};

use crate::model::{Record, Timestamp};

/// How far ahead of us a source's clock may be before its versions count as lying in the future.
const CLOCK_SKEW: Duration = Duration::from_secs(5 * 60);
/// A time with no zone may be the wall time of any place on earth.
const ZONE_SKEW: Duration = Duration::from_secs(14 * 3600);

/// Whether `held` is known to be a newer version than `other`. One that lies in the future is newer than nothing.
pub(super) fn is_newer(held: Option<&str>, other: Option<&str>, now: Timestamp) -> bool {
    let (Some(held), Some(other)) = (held, other) else { return false };
    if let Some(order) = compare_numbers(held, other) {
        return order.is_gt();
    }
    match (instant(held), instant(other)) {
        (Some((held, skew)), Some((other, _))) => held > other && Timestamp::from_utc(held) <= now + skew,
        _ => false,
    }
}

/// As [`is_newer`]. A version that had come to pass when it arrived stays so, though our clock steps back.
///
/// Between the members of two parents, intake has decided, by which of them still lists the id.
pub(crate) fn has_newer_version(record: &Record, other: &Record, now: Timestamp) -> bool {
    record.traits.parent.zip(other.traits.parent).is_none_or(|(one, another)| one == another)
        && is_newer(record.version.as_deref(), other.version.as_deref(), now.max(record.received_at))
}

/// Of two records with one external id, whether `record` is the later: by version where that tells, else by arrival.
pub(crate) fn replaces(record: &Record, other: &Record, now: Timestamp) -> bool {
    has_newer_version(record, other, now) || (record.id > other.id && !has_newer_version(other, record, now))
}

fn compare_numbers(left: &str, right: &str) -> Option<Ordering> {
    if let (Ok(left), Ok(right)) = (left.parse::<i128>(), right.parse::<i128>()) {
        return Some(left.cmp(&right));
    }
    let finite = |text: &str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    finite(left)?.partial_cmp(&finite(right)?)
}

fn instant(text: &str) -> Option<(DateTime<Utc>, Duration)> {
    if let Ok(time) = text.parse::<DateTime<Utc>>() {
        return Some((time, CLOCK_SKEW));
    }
    let wall = text
        .replacen(' ', "T", 1)
        .parse::<NaiveDateTime>()
        .or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN)));
    wall.ok().map(|wall| (wall.and_utc(), CLOCK_SKEW + ZONE_SKEW))
}
