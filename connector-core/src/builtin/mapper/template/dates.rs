//! `as: date` and `as: datetime`.

use std::fmt::Write as _;
use std::sync::LazyLock;

use chrono::format::{Fixed, Item, Numeric, Parsed, StrftimeItems};
use chrono::{DateTime, Datelike, LocalResult, NaiveDate, NaiveDateTime, SecondsFormat, TimeZone, Timelike, Utc};

use crate::clock::{self, Zone};
use crate::encoding::is_digits;
use crate::{Error, Result};

/// ISO 8601 as sources write it: with `T` or a space, and with or without seconds and an offset.
static ISO: LazyLock<Vec<Format>> = LazyLock::new(|| {
    let times = ["%H:%M:%S%.f%#z", "%H:%M:%S%.f", "%H:%M%#z", "%H:%M"];
    let texts = ["T", " "].into_iter().flat_map(|between| times.map(|time| format!("%Y-%m-%d{between}{time}")));
    let format = |text: String| {
        let items = StrftimeItems::new(&text).parse_to_owned().expect("the format is valid");
        Format { text, items, full_length: None, says_utc: false }
    };
    texts.map(format).collect()
});

pub(super) struct Dates(Vec<Format>);

impl Dates {
    pub(super) fn parse(formats: Option<&[&str]>) -> Result<Self> {
        let parse = |text: &&str| {
            let hint = "write it like %d/%m/%Y, for 31/12/2026";
            let (format, sample) = Format::parse(text, hint)?;
            match sample.and_then(|sample| format.date(&sample)) {
                Some(date) if date == DateTime::UNIX_EPOCH.date_naive() => Ok(format),
                _ => Err(wrong(text, "does not give a year, a month and a day", hint)),
            }
        };
        formats.unwrap_or(&["%Y-%m-%d"]).iter().map(parse).collect::<Result<_>>().map(Self)
    }

    /// `is_cell` says that the text may be that of a workbook's date, which we wrote.
    pub(super) fn convert(&self, text: &str, is_cell: bool) -> Result<String, String> {
        let date = match text.get(..10).filter(|_| is_cell).and_then(|iso| iso.parse::<NaiveDate>().ok()) {
            Some(date) => date,
            None => agreed(&self.0, "date", |format| format.date(text).map(Ok))?,
        };
        Ok(date.to_string())
    }
}

pub(super) struct Times {
    /// `None` stands for ISO 8601.
    formats: Option<Vec<Format>>,
    zone: Option<Zone>,
}

impl Times {
    pub(super) fn parse(formats: Option<&[&str]>, zone: Option<&str>) -> Result<Self> {
        let zone = zone.map(clock::zone).transpose()?;
        let parse = |text: &&str| {
            let hint = "write it like %d/%m/%Y %H:%M, for 31/12/2026 23:59";
            let (format, sample) = Format::parse(text, hint)?;
            // chrono passes over such a name, and the time would be taken for one in `zone`.
            if format.items.contains(&Item::Fixed(Fixed::TimezoneName)) {
                return Err(wrong(text, "has a zone's short name, which several share", "use %z, or set `zone`"));
            }
            if format.items.iter().any(|item| matches!(item, Item::Numeric(Numeric::Nanosecond, _))) {
                return Err(wrong(text, "has %f, which counts nanoseconds", "write %.f for a point and a fraction"));
            }
            let is_offset = |pair: &[u8]| b"+-".contains(&pair[0]) && pair[1].is_ascii_digit();
            if literals(&format.items).any(|text| text.as_bytes().windows(2).any(is_offset)) {
                return Err(wrong(text, "has its offset as plain text", "write %z in its place"));
            }
            match sample.and_then(|sample| format.time(&sample)) {
                None => Err(wrong(text, "does not give a date, an hour and a minute", hint)),
                Some(Time::Wall(_)) if zone.is_none() => Err(Error::setting(
                    "zone",
                    format!("`{text}` has no offset; say where its times were taken, such as Africa/Nairobi or UTC"),
                )),
                Some(_) => Ok(format),
            }
        };
        let formats = formats.map(|formats| formats.iter().map(parse).collect()).transpose()?;
        Ok(Self { formats, zone })
    }

    /// RFC 3339, in UTC. `is_cell` is as for dates.
    pub(super) fn convert(&self, text: &str, is_cell: bool) -> Result<String, String> {
        let may_be_iso = is_cell || self.formats.is_none();
        let iso = may_be_iso.then(|| ISO.iter().find_map(|format| format.time(text))).flatten();
        let moment = match (iso, &self.formats) {
            (Some(time), _) => self.moment(time)?,
            (None, Some(formats)) => agreed(formats, "time", |format| format.time(text).map(|it| self.moment(it)))?,
            (None, None) => {
                return Err("is not a date with a time, such as 2026-12-31T23:59; correct it, or set `format`".into());
            }
        };
        Ok(moment.to_rfc3339_opts(SecondsFormat::AutoSi, true))
    }

    fn moment(&self, time: Time) -> Result<DateTime<Utc>, &'static str> {
        let moment = match (time, &self.zone) {
            (Time::Exact(moment), _) => moment,
            (Time::Wall(_), None) => {
                return Err("is a time with no offset; set `zone` to where it was taken, such as Africa/Nairobi");
            }
            (Time::Wall(wall), Some(zone)) => match zone.from_local_datetime(&wall) {
                LocalResult::Single(moment) => moment.to_utc(),
                LocalResult::Ambiguous(..) => {
                    return Err("is a time that the clocks of `zone` showed twice; give it its offset");
                }
                LocalResult::None => return Err("is a time that the clocks of `zone` skipped; correct it, or `zone`"),
            },
        };
        Some(moment).filter(has_full_year).ok_or("is outside the years 1000 to 9999 in UTC; correct it")
    }
}

/// What every format that can read a text makes of it. `what` is `date` or `time`.
fn agreed<T: PartialEq>(
    formats: &[Format],
    what: &str,
    read: impl Fn(&Format) -> Option<Result<T, &'static str>>,
) -> Result<T, String> {
    let mut readings = formats.iter().filter_map(|format| Some((&format.text, read(format)?)));
    let Some((one, first)) = readings.next() else {
        let all = Vec::from_iter(formats.iter().map(|format| format.text.as_str())).join("` or `");
        return Err(format!("is not a {what} in the format `{all}`; correct it, or the `format`"));
    };
    match readings.find(|(_, reading)| *reading != first) {
        Some((other, _)) => {
            Err(format!("is one {what} as `{one}` and another as `{other}`; correct it, or keep one in `format`"))
        }
        None => Ok(first?),
    }
}

fn wrong(format: &str, cause: &str, hint: &str) -> Error {
    Error::setting("format", format!("`{format}` {cause}; {hint}"))
}

/// chrono would take 1/2/26 for the year 26.
fn has_full_year(date: &impl Datelike) -> bool {
    (1000..=9999).contains(&date.year())
}

/// The plain text between a format's fields.
fn literals<'i>(items: &'i [Item<'_>]) -> impl Iterator<Item = &'i str> {
    items.iter().filter_map(|item| if let Item::OwnedLiteral(text) = item { Some(&**text) } else { None })
}

enum Time {
    Exact(DateTime<Utc>),
    /// As a clock showed it, somewhere.
    Wall(NaiveDateTime),
}

struct Format {
    text: String,
    items: Vec<Item<'static>>,
    /// The length of a text with every field padded, if it has one.
    full_length: Option<usize>,
    /// Its plain text names UTC, so `zone` does not apply.
    says_utc: bool,
}

impl Format {
    /// The format, and how it writes the start of 1970. It is usable if it can read that back.
    fn parse(text: &str, hint: &str) -> Result<(Self, Option<String>)> {
        let items = StrftimeItems::new(text).parse_to_owned().map_err(|_| wrong(text, "is not a date format", hint))?;
        if items.iter().any(|item| matches!(item, Item::Numeric(Numeric::YearMod100 | Numeric::IsoYearMod100, _))) {
            return Err(wrong(text, "has a two-digit year, whose century would be a guess", hint));
        }
        let mut sample = String::new();
        // chrono reads `%#z`, but cannot write it.
        let written = write!(sample, "{}", DateTime::UNIX_EPOCH.format(&text.replace("%#z", "%z")));
        let counts_seconds = items.iter().any(|item| matches!(item, Item::Numeric(Numeric::Timestamp, _)));
        let full_length = (!counts_seconds).then_some(sample.len());
        let is_utc = |word| ["Z", "UTC", "GMT", "utc", "gmt"].contains(&word);
        let names_utc = literals(&items).any(|text| text.split(|letter: char| !letter.is_alphabetic()).any(is_utc));
        // Elsewhere than at the end, `z` may be a word.
        let says_utc = names_utc || text.ends_with('z');
        Ok((Self { text: text.to_owned(), items, full_length, says_utc }, written.ok().map(|()| sample)))
    }

    fn fields(&self, text: &str) -> Option<Parsed> {
        // With no separators, 2026111 could be January or November.
        if is_digits(text) && self.full_length.is_some_and(|full| text.len() != full) {
            return None;
        }
        let mut fields = Parsed::new();
        chrono::format::parse(&mut fields, text, self.items.iter()).ok().map(|()| fields)
    }

    /// The date as written. A time or a zone beside it is read, and left out.
    fn date(&self, text: &str) -> Option<NaiveDate> {
        self.fields(text)?.to_naive_date().ok().filter(has_full_year)
    }

    fn time(&self, text: &str) -> Option<Time> {
        let fields = self.fields(text)?;
        // chrono takes a second 60 in any minute for a leap second.
        let is_real = |wall: &NaiveDateTime| has_full_year(wall) && wall.nanosecond() < 1_000_000_000;
        if fields.offset().is_none() && fields.timestamp().is_none() {
            let wall = fields.to_naive_datetime_with_offset(0).ok().filter(is_real)?;
            return Some(if self.says_utc { Time::Exact(wall.and_utc()) } else { Time::Wall(wall) });
        }
        fields.to_datetime().ok().filter(|time| is_real(&time.naive_local())).map(|time| Time::Exact(time.to_utc()))
    }
}
