//! The rules of a cursor, for any transport that reads by time, by sequence or by token.
//!
//! [`Cursor::open`] gives the [`Scan`] of a window. Keep it in the page's continuation, show it each page's values with
//! [`Cursor::observe`], and let [`Cursor::mark`] say what position that page earns.

mod calendar;
mod settings;

use std::fmt;

use chrono::{DateTime, Datelike, SecondsFormat, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use calendar::Calendar;
pub use settings::{CursorKind, CursorSettings, Scalar};

use super::{Page, PageRequest, Window};
use crate::model::{Span, Timestamp};
use crate::{Error, ErrorKind, Failure, Result};

const DEFAULT_OVERLAP: Span = Span::from_secs(300);

/// Reads and writes one source's cursor values, and decides how far its position may move.
#[derive(Debug, Clone)]
pub struct Cursor {
    scale: Scale,
    path: String,
    ascending: bool,
    start: Option<Mark>,
}

/// What the values are, and the overlap in their terms.
#[derive(Debug, Clone)]
enum Scale {
    Time(Calendar, TimeDelta),
    Sequence(u64),
    Opaque,
}

/// One value, at its full precision.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Mark {
    Time(DateTime<Utc>),
    Sequence(i128),
    Opaque(String),
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time(time) => f.write_str(&time.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Self::Sequence(number) => number.fmt(f),
            Self::Opaque(token) => f.write_str(token),
        }
    }
}

/// One reading of a window, which may take several runs.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Scan {
    /// The position when the window was opened.
    floor: Option<Mark>,
    from: Option<Mark>,
    to: Option<Mark>,
    /// What the source is asked from: `from`, until an ascending source is asked again.
    asked: Option<Mark>,
    /// The source's clock when the window was opened.
    clock: Option<Timestamp>,
    highest: Option<Mark>,
    /// The last page held values from before those asked for, so asking again would bring the same page.
    unfiltered: bool,
}

impl Scan {
    /// Notes the source's clock. Only the first reading counts: no position lies beyond it.
    pub fn note_clock(&mut self, now: Timestamp) {
        self.clock.get_or_insert(now);
    }

    /// For a source whose position is its clock, whatever its records say.
    #[cfg(feature = "http")]
    pub(crate) fn reach_clock(&mut self) {
        self.highest = self.clock.map(|clock| Mark::Time(clock.to_utc()));
    }

    /// The window, with times in RFC 3339.
    pub fn window(&self) -> Window {
        Window::new(self.from.as_ref().map(Mark::to_string), self.to.as_ref().map(Mark::to_string))
    }
}

impl Cursor {
    /// The keys in an error are those of the settings.
    pub fn new(settings: &CursorSettings) -> Result<Self> {
        let overlap = settings.overlap.as_ref().map(|overlap| overlap.0.as_str());
        let scale =
            match settings.kind {
                CursorKind::Time => {
                    let span = overlap.map_or(Ok(DEFAULT_OVERLAP), str::parse::<Span>);
                    let span = span.map_err(|error| Error::setting("overlap", error))?;
                    Scale::Time(Calendar::new(settings)?, TimeDelta::from_std(span.0).unwrap_or(TimeDelta::MAX))
                }
                CursorKind::Sequence => Scale::Sequence(overlap.map_or(Ok(0), str::parse).map_err(|_| {
                    Error::setting("overlap", "the overlap of a sequence is a count; write it like 100")
                })?),
                CursorKind::Opaque if overlap.is_some() => {
                    return Err(Error::setting("overlap", "a token cannot be counted back from; remove this"));
                }
                CursorKind::Opaque => Scale::Opaque,
            };
        let for_time = [
            ("zone", &settings.zone),
            ("read_format", &settings.read_format),
            ("write_format", &settings.write_format),
        ];
        if let Some((key, _)) = for_time.iter().find(|(_, value)| value.is_some() && settings.kind != CursorKind::Time)
        {
            return Err(Error::setting(*key, "only a cursor of the kind `time` has this; remove it"));
        }
        let mut cursor = Self { scale, path: settings.path.clone(), ascending: settings.ascending, start: None };
        let start = settings.start.as_ref().map(|start| cursor.parse(&start.0));
        cursor.start = start.transpose().map_err(|error| Error::setting("start", error))?;
        Ok(cursor)
    }

    /// For [`Transport::parse_position`](crate::Transport::parse_position).
    pub fn parse_position(&self, text: &str) -> Result<String> {
        self.parse(text).map(|mark| mark.to_string())
    }

    /// Opens the window that a request asks for: its backfill, or else all from the position less the overlap.
    pub fn open(&self, request: &PageRequest) -> Result<Scan, Failure> {
        let parse = |text: &Option<String>| {
            text.as_deref().map(|text| self.parse(text)).transpose().map_err(|_| {
                Failure::configuration("the saved position is not of this cursor's kind; reset it, or set it anew")
            })
        };
        let (floor, from, to) = match &request.backfill {
            Some(window) => (None, parse(&window.from)?.or_else(|| self.start.clone()), parse(&window.to)?),
            None => {
                let position = parse(&request.position)?;
                let from = position.as_ref().map(|position| self.less_overlap(position));
                (position, from.or_else(|| self.start.clone()), None)
            }
        };
        if to.is_some() && matches!(self.scale, Scale::Opaque) {
            return Err(Failure::configuration("tokens have no order, so a window cannot end at one; give no end"));
        }
        if to.is_some() && from >= to {
            return Err(Failure::configuration("the window ends before it starts; give an end after its start"));
        }
        Ok(Scan { floor, asked: from.clone(), from, to, ..Scan::default() })
    }

    /// The bounds to ask the source for, written as it wants them.
    pub fn bounds(&self, scan: &Scan) -> Window {
        let write = |mark: &Option<Mark>| mark.as_ref().map(|mark| self.write(mark));
        Window::new(write(&scan.asked), write(&scan.to))
    }

    /// Takes the values of one page, in its order, leaving out nulls.
    ///
    /// Values that cannot be read move nothing. It fails if none can be, or if an ascending source is not.
    pub fn observe<'a>(&self, scan: &mut Scan, values: impl IntoIterator<Item = &'a str>) -> Result<(), Failure> {
        let mut values = values.into_iter().peekable();
        if values.peek().is_none() {
            return Ok(());
        }
        let mut marks: Vec<Mark> = values.filter_map(|value| self.read(value)).collect();
        if matches!(self.scale, Scale::Opaque) {
            scan.highest = marks.pop().or(scan.highest.take());
            return Ok(());
        }
        let (Some(lowest), Some(highest)) = (marks.iter().min(), marks.iter().max()) else {
            let expected = match self.scale {
                Scale::Time(..) => "a time that can be read; check it, and `read_format`",
                _ => "a whole number; check it, and the cursor's kind",
            };
            return Err(Failure::configuration(format!("no value of the cursor `{}` is {expected}", self.path)));
        };
        if self.ascending && !marks.iter().filter(|mark| self.repeated_for(mark).is_none()).is_sorted() {
            let mend = "ask the source to sort by it, or remove `ascending`";
            return Err(Failure::configuration(format!("the records do not rise by `{}`; {mend}", self.path)));
        }
        scan.unfiltered = scan.asked.as_ref().is_some_and(|asked| self.precedes(lowest, asked));
        scan.highest = scan.highest.take().max(Some(highest.clone()));
        Ok(())
    }

    /// Gives a page its window, and the position that it earns. Call it once the page's `next` is decided.
    pub fn mark(&self, scan: &Scan, page: &mut Page) {
        page.window = Some(scan.window());
        if page.next.is_some() && !self.ascending {
            return;
        }
        page.position = match (scan.highest.clone(), scan.clock) {
            (Some(Mark::Time(time)), Some(clock)) => Some(Mark::Time(time.min(clock.to_utc()))).max(scan.floor.clone()),
            (token @ (Some(Mark::Opaque(_)) | None), _) => token,
            (highest, _) => highest.max(scan.floor.clone()),
        }
        .map(|position| position.to_string());
    }

    /// The version to store for a record that has this one.
    pub(crate) fn version(&self, text: String) -> String {
        let Scale::Time(calendar, _) = &self.scale else { return text };
        calendar.start_of_repeat(&text).unwrap_or(text)
    }

    /// Reads a position or a bound. Unlike a record's value, a time may always be ISO 8601.
    fn parse(&self, text: &str) -> Result<Mark> {
        let (mark, expected) = match &self.scale {
            Scale::Time(calendar, _) => {
                (calendar.read_iso(text).and_then(plausible), "a time; write it like 2026-03-01T08:00:00Z")
            }
            Scale::Sequence(_) => (None, "a whole number, which a sequence needs"),
            Scale::Opaque => (None, "a token; give one that the source gave"),
        };
        mark.or_else(|| self.read(text))
            .ok_or_else(|| Error::new(ErrorKind::Invalid, format!("`{text}` is not {expected}")))
    }

    fn read(&self, text: &str) -> Option<Mark> {
        match &self.scale {
            Scale::Time(calendar, _) => calendar.read(text.trim()).and_then(plausible),
            Scale::Sequence(_) => text.trim().parse().ok().map(Mark::Sequence),
            Scale::Opaque => (!text.is_empty()).then(|| Mark::Opaque(text.to_owned())),
        }
    }

    fn write(&self, mark: &Mark) -> String {
        match (&self.scale, mark) {
            (Scale::Time(calendar, _), Mark::Time(time)) => calendar.write(*time),
            _ => mark.to_string(),
        }
    }

    /// Whether the source, given the two as written, would put the first before the second.
    fn precedes(&self, first: &Mark, second: &Mark) -> bool {
        first < second && self.write(first) != self.write(second)
    }

    fn repeated_for(&self, mark: &Mark) -> Option<TimeDelta> {
        let (Scale::Time(calendar, _), Mark::Time(time)) = (&self.scale, mark) else { return None };
        calendar.repeated_for(*time)
    }

    fn less_overlap(&self, position: &Mark) -> Mark {
        let from = match (&self.scale, position) {
            (Scale::Time(_, overlap), Mark::Time(time)) => {
                let from = *time - *overlap;
                // While clocks repeat an hour, a new record can show an earlier wall time than an old one.
                Mark::Time(from - self.repeated_for(&Mark::Time(from)).unwrap_or_default())
            }
            (Scale::Sequence(overlap), Mark::Sequence(number)) => {
                Mark::Sequence(number.saturating_sub(i128::from(*overlap)).max(0.min(*number)))
            }
            _ => return position.clone(),
        };
        self.start.clone().filter(|start| from < *start && start <= position).unwrap_or(from)
    }
}

/// What only a source that is paged over HTTP needs.
#[cfg(feature = "http")]
impl Cursor {
    /// Has an ascending source asked again from the last value, if that would be a different question.
    pub(crate) fn ask_again(&self, scan: &mut Scan) -> bool {
        let moved = match (&scan.asked, &scan.highest) {
            (_, None) => false,
            (None, Some(_)) => true,
            (Some(asked @ Mark::Opaque(_)), Some(token)) => asked != token,
            (Some(asked), Some(highest)) => {
                !scan.unfiltered && self.precedes(asked, highest) && self.repeated_for(highest).is_none()
            }
        };
        if moved && self.ascending {
            scan.asked.clone_from(&scan.highest);
        }
        moved && self.ascending
    }

    /// Whether an ascending source has gone past the end of the window.
    pub(crate) fn is_past_end(&self, scan: &Scan) -> bool {
        self.ascending && scan.to.is_some() && scan.highest >= scan.to
    }

    /// Whether a record with this value lies outside the window.
    pub(crate) fn excludes(&self, scan: &Scan, value: &str) -> bool {
        let mark = self.read(value).filter(|mark| !matches!(mark, Mark::Opaque(_)));
        mark.is_some() && (mark < scan.from || scan.to.is_some() && mark >= scan.to)
    }
}

/// Keeps sums with overlaps and zones well inside what a date can hold.
fn plausible(time: DateTime<Utc>) -> Option<Mark> {
    (0..=9999).contains(&time.year()).then_some(Mark::Time(time))
}
