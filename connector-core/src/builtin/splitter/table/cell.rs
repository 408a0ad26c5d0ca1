//! A workbook's cell as text. ssfmt reads the number formats.

use std::borrow::Cow;

use calamine::{DataRef, ExcelDateTime, ExcelDateTimeType};
use chrono::NaiveTime;
use ssfmt::ast::{DatePart, DigitPlaceholder, FormatPart};
use ssfmt::{NumberFormat, Section};

use super::lines::unwrapped;
use super::lost;
use crate::model::Typed;

/// A spreadsheet keeps 15 digits of a number, and turns the rest to zeros.
const INEXACT_FROM: f64 = 1e15;
/// The serial number of the day after 9999-12-31.
const END_OF_DATES: f64 = 2_958_466.0;
/// Excel's limit.
const LONGEST_FORMAT: usize = 255;
/// Some programs save the default format under its local name, whose letters would pass for a date's.
const GENERAL: [&str; 7] = ["General", "general", "GENERAL", "Standard", "G/標準", "G/通用格式", "G/표준"];

pub(super) struct Cell<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) typed: Option<Typed>,
}

/// What a number format makes of a number.
pub(super) enum Style {
    /// An amount, whose format is only for the eye.
    Plain,
    /// An id or a phone number, of which the format gives some digits.
    Mask(NumberFormat),
    Moment {
        shows_time: bool,
    },
    Duration,
    /// It names no digit and no part of a date that we know.
    Blank,
    Unknown,
}

impl<'a> Cell<'a> {
    pub(super) fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), typed: None }
    }

    fn typed(text: String) -> Self {
        Self { text: text.into(), typed: Some(Typed::Plain) }
    }

    pub(super) fn of(value: &DataRef<'a>, style: &Style, is_1904: bool) -> Self {
        let (number, style) = match (value, style) {
            (DataRef::SharedString(text), _) => return Self::text(unwrapped(text.trim().into())),
            (DataRef::String(text) | DataRef::DurationIso(text), _) => {
                return Self::text(unwrapped(text.trim().to_owned().into()));
            }
            (DataRef::DateTimeIso(text), _) => return Self::typed(text.trim().to_owned()),
            (DataRef::Bool(value), _) => return Self::text(value.to_string()),
            (DataRef::Error(error), _) => {
                let known = Some(error.to_string()).filter(|text| lost::fault_of(text).is_some());
                return Self::text(known.unwrap_or_else(|| lost::OTHER_ERROR.into()));
            }
            (DataRef::Empty, _) => return Self::text(""),
            // calamine knows the dates of East Asian formats.
            (DataRef::DateTime(serial), Style::Blank | Style::Unknown) => {
                (serial.as_f64(), &Style::Moment { shows_time: false })
            }
            (DataRef::DateTime(serial), _) => (serial.as_f64(), style),
            (DataRef::Int(number), _) => (*number as f64, style),
            (DataRef::Float(number), _) => (*number, style),
        };
        let Some(digits) = digits(number) else { return Self::text(lost::ROUNDED) };
        let is_day = (0.0..END_OF_DATES).contains(&number);
        let shown = match style {
            Style::Unknown => Some(Self::text(lost::UNKNOWN_FORMAT)),
            Style::Mask(format) if digits.bytes().all(|byte| byte.is_ascii_digit()) => Some(masked(&digits, format)),
            Style::Duration if is_day => Some(Self::text(duration(number))),
            Style::Moment { shows_time } if is_day => moment(number, *shows_time, is_1904).map(Self::typed),
            _ => None,
        };
        shown.unwrap_or_else(|| Self { typed: digits.contains('.').then_some(Typed::Plain), text: digits.into() })
    }
}

impl Style {
    pub(super) fn of(format: Option<&calamine::NumberFormat>) -> Self {
        let Some(format) = format else { return Self::Blank };
        let code = format.format_code.as_str();
        // Some built-in formats have no code outside their own country: the East Asian times, and all of Thailand's.
        match format.format_id.filter(|_| code.is_empty() || code == "General") {
            Some(32 | 33 | 75..=78 | 80) => return Self::Moment { shows_time: true },
            Some(71..=74 | 81) => return Self::Moment { shows_time: false },
            Some(79) => return Self::Duration,
            _ if code.is_empty() || code.eq_ignore_ascii_case("General") => return Self::Blank,
            _ if GENERAL.contains(&code) => return Self::Plain,
            _ if code.chars().count() > LONGEST_FORMAT => return Self::Unknown,
            _ => {}
        }
        // `t` asks for Thai digits. ssfmt leaves the number out where `General` or `@` follows a literal.
        let code = code.strip_prefix('t').filter(|rest| rest.starts_with(['0', '#'])).unwrap_or(code);
        let whole =
            GENERAL.iter().chain(&["@"]).find_map(|name| code.strip_suffix(name).filter(|_| !code.contains(';')));
        let Ok(parsed) = NumberFormat::parse(&whole.map_or(code.into(), |literal| format!("{literal}0"))) else {
            return Self::Unknown;
        };
        let Some(first) = parsed.sections().first() else { return Self::Blank };
        let positive = if parsed.has_condition() { parsed.sections() } else { std::slice::from_ref(first) };
        let parts = || positive.iter().flat_map(|section| &section.parts);
        if let Some(section) = positive.iter().find(|section| is_mask(section)) {
            // ssfmt takes a bare slash for a fraction, and does not fill.
            let is_beyond = |part: &FormatPart| {
                part.is_date_part()
                    || matches!(part, FormatPart::Fraction { .. } | FormatPart::DecimalPoint | FormatPart::Fill('0'))
            };
            if section.parts.iter().any(is_beyond) { Self::Unknown } else { Self::Mask(parsed) }
        } else if parts().any(|part| matches!(part, FormatPart::Digit(_) | FormatPart::Fraction { .. })) {
            Self::Plain
        } else if parts().any(|part| matches!(part, FormatPart::Elapsed(_))) {
            Self::Duration
        } else if parts().any(FormatPart::is_date_part) {
            Self::Moment { shows_time: parts().any(is_time) }
        } else if !code.contains(['"', '\\', '[']) && code.contains(|it: char| it.is_alphabetic() && !it.is_ascii()) {
            // The letters of a date, in another script.
            Self::Unknown
        } else {
            Self::Blank
        }
    }
}

fn is_time(part: &FormatPart) -> bool {
    use DatePart::{Hour, Hour2, Minute, Minute2, Second, Second2};
    matches!(part, FormatPart::AmPm(_) | FormatPart::DatePart(Hour | Hour2 | Minute | Minute2 | Second | Second2))
}

/// Whether it is no amount, and can put a digit before the number's own.
fn is_mask(section: &Section) -> bool {
    let mut has_digit = false;
    let mut pads = false;
    let mut points = 0;
    for part in &section.parts {
        let places = match part {
            FormatPart::ThousandsSeparator | FormatPart::Percent | FormatPart::Scientific { .. } => return false,
            FormatPart::Locale(locale) if locale.currency.as_ref().is_some_and(|it| !it.is_empty()) => return false,
            FormatPart::Digit(place) => vec![*place],
            FormatPart::GeneralNumber => vec![DigitPlaceholder::Hash],
            FormatPart::Fraction { integer_digits, numerator_digits, .. } => {
                [&integer_digits[..], numerator_digits].concat()
            }
            _ => Vec::new(),
        };
        points += usize::from(*part == FormatPart::DecimalPoint);
        has_digit |= match part {
            FormatPart::Literal(text) | FormatPart::EscapedLiteral(text) => {
                text.contains(|it: char| it.is_ascii_digit())
            }
            other => *other == FormatPart::Fill('0'),
        };
        for place in places {
            pads |= has_digit;
            has_digit |= place.is_required();
        }
    }
    pads && points != 1
}

/// The 15 digits that a spreadsheet shows, so that 0.1 + 0.2 is 0.3. `None` if its last digits cannot be trusted.
fn digits(number: f64) -> Option<String> {
    let shown: f64 = format!("{number:.14e}").parse().ok()?;
    (number.abs() < INEXACT_FROM).then(|| shown.to_string())
}

/// What the format shows is taken only if it has all of the number's own digits.
fn masked(digits: &str, format: &NumberFormat) -> Cell<'static> {
    let shown = digits.parse().ok().and_then(|number| format.try_format(number, &Default::default()).ok());
    match shown.map(|shown| (shown.replace(|it: char| !it.is_ascii_digit(), ""), shown)) {
        Some((all, shown)) if all.contains(digits) => {
            let is_marked = all.len() < shown.trim().len() && all.trim_start_matches('0') == digits;
            Cell { text: shown.trim().to_owned().into(), typed: is_marked.then_some(Typed::Masked) }
        }
        // Formats often hide a zero.
        _ => Cell::text(if digits == "0" { "0" } else { lost::UNKNOWN_FORMAT }),
    }
}

fn duration(days: f64) -> String {
    let seconds = (days * 86_400_000.0).round() as u64 / 1000;
    format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

/// ISO 8601: a date, a time of day, or both, whatever calendar the cell is shown in. The day 0 is no date.
fn moment(days: f64, shows_time: bool, is_1904: bool) -> Option<String> {
    let moment = ExcelDateTime::new(days, ExcelDateTimeType::DateTime, is_1904).as_datetime()?;
    let pattern = match (days < 1.0, shows_time || moment.time() != NaiveTime::MIN) {
        (true, true) => "%H:%M:%S%.f",
        (true, false) => return None,
        (false, true) => "%Y-%m-%dT%H:%M:%S%.f",
        (false, false) => "%Y-%m-%d",
    };
    Some(moment.format(pattern).to_string())
}
