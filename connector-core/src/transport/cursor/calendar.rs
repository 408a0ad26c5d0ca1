//! Times as a source writes them. Nothing here depends on the zone of the machine.

use std::fmt::Write as _;

use chrono::{
    DateTime, FixedOffset, LocalResult, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Timelike, Utc,
};
use serde::{Deserialize, Serialize};

use super::CursorSettings;
use crate::clock::{Zone, zone};
use crate::{Error, Result};

const UNIX: &str = "unix";
const UNIX_MS: &str = "unix_ms";

/// A way of writing ISO 8601. Many sources compare times as text, and there a bound in an earlier one asks for more.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Spelling {
    Date,
    WallWithSpace,
    Wall,
    Utc,
}

#[derive(Debug, Clone)]
pub(super) struct Calendar {
    zone: Zone,
    /// Until the source has shown its own.
    usual: Spelling,
    read_format: Option<String>,
    write_format: Option<String>,
}

impl Calendar {
    pub(super) fn new(settings: &CursorSettings) -> Result<Self> {
        let calendar = Self {
            zone: zone(settings.zone.as_deref().unwrap_or("UTC"))?,
            usual: if settings.zone.is_some() { Spelling::Wall } else { Spelling::Utc },
            read_format: settings.read_format.clone(),
            write_format: settings.write_format.clone().or_else(|| settings.read_format.clone()),
        };
        for (key, format) in [("read_format", &settings.read_format), ("write_format", &settings.write_format)] {
            let Some(format) = format else { continue };
            if calendar.write_as(DateTime::UNIX_EPOCH, format).is_none_or(|written| written == *format) {
                let hint = "use unix, unix_ms, or a strftime pattern such as %Y-%m-%d %H:%M:%S";
                return Err(Error::setting(key, format!("`{format}` is not a time format; {hint}")));
            }
        }
        Ok(calendar)
    }

    /// Reads a record's time.
    pub(super) fn read(&self, text: &str) -> Option<DateTime<Utc>> {
        match self.read_format.as_deref() {
            None => self.read_iso(text),
            // Whole seconds are enough: dropping a fraction only makes the next run start earlier.
            Some(UNIX) => DateTime::from_timestamp(text.split('.').next()?.parse().ok()?, 0),
            Some(UNIX_MS) => DateTime::from_timestamp_millis(text.parse().ok()?),
            Some(format) => DateTime::parse_from_str(text, format).map(|time| time.to_utc()).ok().or_else(|| {
                let date = |_| NaiveDate::parse_from_str(text, format).map(midnight);
                self.instant_of(NaiveDateTime::parse_from_str(text, format).or_else(date).ok()?)
            }),
        }
    }

    pub(super) fn read_iso(&self, text: &str) -> Option<DateTime<Utc>> {
        let text = text.replacen(' ', "T", 1);
        let with_offset = text.parse::<DateTime<FixedOffset>>().ok().map(|time| time.to_utc());
        with_offset.or_else(|| self.instant_of(text.parse().or_else(|_| text.parse().map(midnight)).ok()?))
    }

    /// Writes a time for the source. What the format has no place for is dropped, which rounds it down.
    pub(super) fn write(&self, time: DateTime<Utc>, spelling: Option<Spelling>) -> String {
        let format = match (&self.write_format, spelling.unwrap_or(self.usual)) {
            (Some(format), _) => format,
            (None, Spelling::Date) => "%Y-%m-%d",
            (None, Spelling::WallWithSpace) => "%Y-%m-%d %H:%M:%S",
            (None, Spelling::Wall) => "%Y-%m-%dT%H:%M:%S",
            (None, Spelling::Utc) => return time.format("%Y-%m-%dT%H:%M:%SZ").to_string(),
        };
        self.write_as(time, format).unwrap_or_default()
    }

    /// How a record's time is written, unless the settings say how to write ours.
    pub(super) fn spelling_of(&self, text: &str) -> Option<Spelling> {
        self.read_iso(text).filter(|_| self.write_format.is_none())?;
        Some(match text.replacen(' ', "T", 1).parse::<NaiveDateTime>() {
            Ok(_) if text.contains(' ') => Spelling::WallWithSpace,
            Ok(_) => Spelling::Wall,
            Err(_) if text.contains(':') => Spelling::Utc,
            Err(_) => Spelling::Date,
        })
    }

    /// If the zone's clocks show this time twice, because they are put back, by how much.
    pub(super) fn repeated_for(&self, time: DateTime<Utc>) -> Option<TimeDelta> {
        let both = self.zone.from_local_datetime(&time.with_timezone(&self.zone).naive_local());
        Some(both.latest()? - both.earliest()?).filter(|shift| !shift.is_zero())
    }

    /// For a wall time that the clocks show twice, the first such time of that night, written alike.
    ///
    /// 02:10 may then be later than 02:50. Made equal, they are ordered by arrival, and keep their order with all others.
    pub(super) fn start_of_repeat(&self, text: &str) -> Option<String> {
        const ISO: &str = "%Y-%m-%dT%H:%M:%S%.f";
        let read_as = |text: &str, format| Some((NaiveDateTime::parse_from_str(text, format).ok()?, format));
        // A time that names its offset is never in doubt.
        let own = self.read_format.as_deref().filter(|format| DateTime::parse_from_str(text, format).is_err());
        let (wall, format) =
            own.and_then(|format| read_as(text, format)).or_else(|| read_as(&text.replacen(' ', "T", 1), ISO))?;
        let is_repeated =
            |wall: &NaiveDateTime| matches!(self.zone.from_local_datetime(wall), LocalResult::Ambiguous(..));
        let minutes = std::iter::successors(wall.with_second(0)?.with_nanosecond(0), |wall| {
            wall.checked_sub_signed(TimeDelta::minutes(1))
        });
        let mut start = String::new();
        write!(start, "{}", minutes.take_while(is_repeated).last()?.format(format)).ok().map(|()| start)
    }

    fn write_as(&self, time: DateTime<Utc>, format: &str) -> Option<String> {
        let mut text = String::new();
        let written = match format {
            UNIX => write!(text, "{}", time.timestamp()),
            UNIX_MS => write!(text, "{}", time.timestamp_millis()),
            _ => write!(text, "{}", time.with_timezone(&self.zone).format(format)),
        };
        written.ok().map(|()| text)
    }

    /// The earliest moment that a wall time can mean. One that the clocks skipped counts as an hour before.
    fn instant_of(&self, wall: NaiveDateTime) -> Option<DateTime<Utc>> {
        let earliest = |wall| self.zone.from_local_datetime(&wall).earliest();
        earliest(wall).or_else(|| earliest(wall.checked_sub_signed(TimeDelta::hours(1))?)).map(|time| time.to_utc())
    }
}

fn midnight(date: NaiveDate) -> NaiveDateTime {
    date.and_time(NaiveTime::MIN)
}
