//! A workbook's cell as text.

use std::borrow::Cow;

use calamine::{DataRef, ExcelDateTime};
use chrono::NaiveTime;

/// A spreadsheet keeps 15 digits of a number, and turns the rest to zeros.
const INEXACT_FROM: f64 = 1e15;
/// The serial number of the day after 9999-12-31.
const END_OF_DATES: f64 = 2_958_466.0;

/// `format` is the cell's number format. `None` for a number whose last digits cannot be trusted.
pub(super) fn text<'a>(value: &DataRef<'a>, format: &str) -> Option<Cow<'a, str>> {
    Some(match value {
        DataRef::SharedString(text) => text.trim_ascii().into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.trim_ascii().to_owned().into()
        }
        DataRef::Int(number) => padded(number.to_string(), format).into(),
        DataRef::Float(number) => padded(digits(*number)?, format).into(),
        DataRef::DateTime(serial) => moment(serial, format).or_else(|| digits(serial.as_f64()))?.into(),
        DataRef::Bool(value) => value.to_string().into(),
        DataRef::Error(error) => error.to_string().into(),
        DataRef::Empty => "".into(),
    })
}

/// The 15 digits that a spreadsheet shows, so that 0.1 + 0.2 is 0.3.
fn digits(number: f64) -> Option<String> {
    let shown: f64 = format!("{number:.14e}").parse().ok()?;
    (number.abs() < INEXACT_FROM).then(|| shown.to_string())
}

/// ISO 8601: a date, a time of day, or both. A duration is hours, minutes and seconds.
fn moment(serial: &ExcelDateTime, format: &str) -> Option<String> {
    let days = Some(serial.as_f64()).filter(|days| (0.0..END_OF_DATES).contains(days))?;
    if serial.is_duration() {
        let seconds = serial.as_duration()?.num_seconds();
        return Some(format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60));
    }
    let moment = serial.as_datetime()?;
    let shows_time = format.contains(':');
    let pattern = if days < 1.0 && shows_time && !format.contains(['y', 'Y']) {
        "%H:%M:%S%.f"
    } else if shows_time || moment.time() != NaiveTime::MIN {
        "%Y-%m-%dT%H:%M:%S%.f"
    } else {
        "%Y-%m-%d"
    };
    Some(moment.format(pattern).to_string())
}

/// Applies a format that pads with zeros, such as `00000` or `"HH-"000\-00`. Any other is only for the eye.
fn padded(number: String, format: &str) -> String {
    let Some(mask) = mask(format).filter(|_| number.bytes().all(|byte| byte.is_ascii_digit())) else { return number };
    let places = mask.iter().filter(|part| part.is_none()).count();
    let digits = format!("{number:0>places$}");
    // The first place also takes the digits for which there is no room.
    let mut start = 0;
    let mut end = digits.len() - places;
    mask.iter().fold(String::new(), |mut text, part| {
        match part {
            Some(literal) => text.push(*literal),
            None => {
                end += 1;
                text.push_str(&digits[std::mem::replace(&mut start, end)..end]);
            }
        }
        text
    })
}

/// The literal characters of a format, with `None` for each `0`, if it has several of those and no other code.
fn mask(format: &str) -> Option<Vec<Option<char>>> {
    let mut mask = Vec::new();
    let mut codes = format.chars();
    while let Some(code) = codes.next() {
        match code {
            ';' => break,
            '0' => mask.push(None),
            '"' => mask.extend(codes.by_ref().take_while(|literal| *literal != '"').map(Some)),
            '\\' => mask.push(Some(codes.next()?)),
            '-' | ' ' | '+' | '(' | ')' => mask.push(Some(code)),
            _ => return None,
        }
    }
    (mask.iter().filter(|part| part.is_none()).count() > 1).then_some(mask)
}
