use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, NaiveDate, NaiveTime, SecondsFormat, Utc};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::serde_as_text;
use crate::Error;

/// A moment, to the microsecond. Written as RFC 3339 in UTC.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The moment this many microseconds after the Unix epoch.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// Microseconds since the Unix epoch.
    pub const fn as_micros(self) -> i64 {
        self.0
    }

    /// The time that has passed since `earlier`; zero if that is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }

    pub(crate) fn from_utc(time: DateTime<Utc>) -> Self {
        Self(time.timestamp_micros())
    }

    pub(crate) fn to_utc(self) -> DateTime<Utc> {
        let bound = if self.0 < 0 { DateTime::<Utc>::MIN_UTC } else { DateTime::<Utc>::MAX_UTC };
        DateTime::from_timestamp_micros(self.0).unwrap_or(bound)
    }
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(micros(duration)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(micros(duration)))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Self::from_utc(time.into())
    }
}

prints!(Display, Timestamp, |it, f| f.write_str(&it.to_utc().to_rfc3339_opts(SecondsFormat::AutoSi, true)));
prints!(Debug, Timestamp, |it, f| write!(f, "{it}"));

impl FromStr for Timestamp {
    type Err = Error;

    /// Reads RFC 3339, or a bare date as its midnight in UTC.
    fn from_str(text: &str) -> Result<Self, Error> {
        DateTime::parse_from_rfc3339(text)
            .map(|time| time.to_utc())
            .or_else(|_| text.parse::<NaiveDate>().map(|date| date.and_time(NaiveTime::MIN).and_utc()))
            .map(Self::from_utc)
            .map_err(|_| {
                Error::invalid(format!("`{text}` is not a time; write it like 2026-03-01 or 2026-03-01T08:00:00Z"))
            })
    }
}

serde_as_text!(Timestamp, "format": "date-time");

/// A duration in settings, written like `250ms`, `30s` or `5m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    /// Keeps every sum of a span and the present well inside what timers can hold.
    const LONGEST: Duration = Duration::from_secs(100 * 366 * 86_400);

    /// A span of whole seconds.
    pub const fn from_secs(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DAY: u64 = 86_400;
        // humantime would write 90 days as months, days, hours and minutes.
        match self.0.as_secs() {
            seconds if seconds >= DAY && self.0 == Duration::from_secs(seconds / DAY * DAY) => {
                write!(f, "{}d", seconds / DAY)
            }
            _ => humantime::format_duration(self.0).fmt(f),
        }
    }
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let message = match humantime::parse_duration(text) {
            Ok(duration) if duration <= Self::LONGEST => return Ok(Self(duration)),
            Ok(_) => format!("`{text}` is over 100 years; give a shorter time"),
            Err(_) => format!("`{text}` is not a duration; write it with a unit, like 250ms, 30s, 5m or 90d"),
        };
        Err(Error::invalid(message))
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A bare number gets the advice to add a unit, not a complaint about its type.
        let value = serde_json::Value::deserialize(deserializer)?;
        value.as_str().map_or_else(|| value.to_string().parse(), str::parse).map_err(serde::de::Error::custom)
    }
}

schema!(Span, inline: true, { "type": "string", "examples": ["30s"] });
