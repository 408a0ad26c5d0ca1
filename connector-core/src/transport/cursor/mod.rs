//! The rules of a cursor, for any transport that reads by time, by sequence or by token.
//!
//! [`Cursor::open`] gives the [`Scan`] of a window. Keep it in the page's continuation, show it each page's values with
//! [`Cursor::observe`], and let [`Cursor::mark`] say what position that page earns.

mod calendar;
mod scan;
mod settings;

use chrono::{DateTime, Datelike, TimeDelta, Utc};

use calendar::Calendar;
pub use scan::Scan;
use scan::{Ceiling, Mark};
pub use settings::{CursorKind, CursorSettings};

use super::{Page, PageRequest, Window};
use crate::model::{Span, Timestamp};
use crate::{Error, Failure, Result};

const DEFAULT_OVERLAP: Span = Span::from_secs(300);
/// A time this little ahead of the source's clock is the present. One that is further ahead may be a slip.
const CLOCK_SKEW: Span = Span::from_secs(300);
const SPELLING: &str = "cursor.spelling";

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

impl Cursor {
    /// The keys in an error are those of the settings.
    pub fn new(settings: &CursorSettings) -> Result<Self> {
        let overlap = settings.overlap.as_ref().map(|overlap| overlap.0.as_str());
        let scale = match settings.kind {
            CursorKind::Time => {
                let span = overlap.map_or(Ok(DEFAULT_OVERLAP), str::parse::<Span>);
                let span = span.map_err(|error| Error::setting("overlap", error))?;
                Scale::Time(Calendar::new(settings)?, TimeDelta::from_std(span.0).unwrap_or(TimeDelta::MAX))
            }
            CursorKind::Sequence => {
                let wrong = |_| Error::setting("overlap", "the overlap of a sequence is a count; write it like 100");
                Scale::Sequence(overlap.map_or(Ok(0), str::parse).map_err(wrong)?)
            }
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
        let is_time = settings.kind == CursorKind::Time;
        if let Some((key, _)) = for_time.iter().find(|(_, value)| value.is_some() && !is_time) {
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
        Ok(Scan { floor, asked: from.clone(), from, to, spelling: request.recall(SPELLING), ..Scan::default() })
    }

    /// The bounds to ask the source for, written as it wants them.
    pub fn bounds(&self, scan: &Scan) -> Window {
        let write = |mark: &Option<Mark>| mark.as_ref().map(|mark| self.write(scan, mark));
        Window::new(write(&scan.asked), write(&scan.to))
    }

    /// Takes the values of one page, in its order, leaving out nulls.
    ///
    /// Values that cannot be read move nothing. It fails if none can be, or if an ascending source is not.
    ///
    /// If they show that the source writes its times in another way than it was asked, they move nothing either, and
    /// the [`bounds`](Self::bounds) change. Ask for the window again with those.
    pub fn observe<'a>(&self, scan: &mut Scan, values: impl IntoIterator<Item = &'a str>) -> Result<(), Failure> {
        let values = Vec::from_iter(values);
        if values.is_empty() || self.respell(scan, &values) {
            return Ok(());
        }
        let mut marks: Vec<Mark> = values.iter().filter_map(|value| self.read(value)).collect();
        if matches!(self.scale, Scale::Opaque) {
            scan.highest = marks.pop().or(scan.highest.take());
            scan.earned.clone_from(&scan.highest);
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
            let hint = "ask the source to sort by it, or remove `ascending`";
            return Err(Failure::configuration(format!("the records do not rise by `{}`; {hint}", self.path)));
        }
        scan.unfiltered = scan.asked.as_ref().is_some_and(|asked| self.precedes(scan, lowest, asked));
        scan.highest = scan.highest.take().max(Some(highest.clone()));
        let present = scan.clock.map(|clock| clock + CLOCK_SKEW.0);
        let passed = marks.into_iter().filter(|mark| mark.clone().no_later_than(present) == *mark);
        scan.earned = scan.earned.take().max(passed.max());
        Ok(())
    }

    /// Keeps the position from passing a value that the source showed at this time. With none, the position stays.
    ///
    /// It is for a source that knows that records with higher values may still appear.
    pub fn hold_back(&self, scan: &mut Scan, highest: Option<(&str, Timestamp)>) {
        // Such as `infinity`.
        let beyond_reading = |at: Timestamp| matches!(self.scale, Scale::Time(..)).then(|| Mark::Time(at.to_utc()));
        let ceiling = |(value, at)| Some(self.read(value).or_else(|| beyond_reading(at))?.no_later_than(Some(at)));
        scan.ceiling = Ceiling::At(highest.and_then(ceiling));
    }

    /// Gives a page its window, and the position that it earns. Call it once the page's `next` is decided.
    pub fn mark(&self, scan: &Scan, page: &mut Page) {
        page.window = Some(scan.window());
        scan.spelling.iter().for_each(|spelling| page.remember(SPELLING, spelling));
        if page.next.is_some() && !self.ascending {
            return;
        }
        let earned = scan.earned.clone().map(|earned| earned.no_later_than(scan.clock));
        let position = match (&self.scale, &scan.ceiling) {
            (Scale::Opaque, _) => earned,
            (_, Ceiling::Open) => earned.max(scan.floor.clone()),
            (_, Ceiling::At(ceiling)) => earned.min(ceiling.clone()).max(scan.floor.clone()),
        };
        page.position = position.map(|position| position.to_string());
    }

    /// Takes on the spelling of a window's first values, and says whether that changes its bounds.
    fn respell(&self, scan: &mut Scan, values: &[&str]) -> bool {
        let (Scale::Time(calendar, _), false) = (&self.scale, scan.spelling_is_fresh) else { return false };
        let Some(spelling) = values.iter().filter_map(|it| calendar.spelling_of(it.trim())).min() else { return false };
        let asked = self.bounds(scan);
        scan.spelling = Some(spelling);
        scan.spelling_is_fresh = true;
        asked != self.bounds(scan)
    }

    /// The version to store for a record that has this one.
    pub(crate) fn version(&self, text: String) -> String {
        let Scale::Time(calendar, _) = &self.scale else { return text };
        calendar.start_of_repeat(&text).unwrap_or(text)
    }

    /// Its path, if records can lie before its `start`.
    pub(crate) fn bounded_path(&self) -> Option<&str> {
        (self.start.is_some() && !matches!(self.scale, Scale::Opaque)).then_some(&self.path)
    }

    /// Whether this value is known not to lie before `start`.
    pub(crate) fn reaches(&self, value: &str) -> bool {
        self.read(value).is_some_and(|mark| Some(mark) >= self.start)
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
        mark.or_else(|| self.read(text)).ok_or_else(|| Error::invalid(format!("`{text}` is not {expected}")))
    }

    fn read(&self, text: &str) -> Option<Mark> {
        match &self.scale {
            Scale::Time(calendar, _) => calendar.read(text.trim()).and_then(plausible),
            Scale::Sequence(_) => text.trim().parse().ok().map(Mark::Sequence),
            Scale::Opaque => (!text.is_empty()).then(|| Mark::Opaque(text.to_owned())),
        }
    }

    fn write(&self, scan: &Scan, mark: &Mark) -> String {
        match (&self.scale, mark) {
            (Scale::Time(calendar, _), Mark::Time(time)) => calendar.write(*time, scan.spelling),
            _ => mark.to_string(),
        }
    }

    /// Whether the source, given the two as written, would put the first before the second.
    fn precedes(&self, scan: &Scan, first: &Mark, second: &Mark) -> bool {
        first < second && self.write(scan, first) != self.write(scan, second)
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
    ///
    /// A token leads on in the same way, where the source says that it `has_more`.
    pub(crate) fn ask_again(&self, scan: &mut Scan, has_more: bool) -> bool {
        let leads_on = self.ascending || has_more && matches!(self.scale, Scale::Opaque);
        let moved = match (&scan.asked, &scan.highest) {
            (_, None) => false,
            (None, Some(_)) => true,
            (Some(asked @ Mark::Opaque(_)), Some(token)) => asked != token,
            (Some(asked), Some(highest)) => {
                !scan.unfiltered && self.precedes(scan, asked, highest) && self.repeated_for(highest).is_none()
            }
        };
        if moved && leads_on {
            scan.asked.clone_from(&scan.highest);
        }
        moved && leads_on
    }

    /// Whether the source is asked with a time, though it has never shown how it writes one.
    pub(crate) fn guesses_spelling(&self, scan: &Scan) -> bool {
        let learns = matches!(&self.scale, Scale::Time(calendar, _) if calendar.spelling_of("2026-03-01").is_some());
        learns && scan.asked.is_some() && scan.spelling.is_none() && !scan.spelling_is_fresh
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
