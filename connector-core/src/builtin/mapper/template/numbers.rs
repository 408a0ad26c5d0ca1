//! From the text of a number to the same digits in JSON's spelling.

use std::borrow::Cow;

use crate::encoding::is_digits;
use crate::model::Typed;
use crate::splitter::Decimal;

/// Beside the mark that is not the decimal one: spaces of any width, and the Swiss apostrophe.
const GROUPING: [char; 6] = [' ', '\u{a0}', '\u{2009}', '\u{202f}', '\'', '’'];

const AMBIGUOUS: &str = "has a point before three digits, which may mark thousands; \
                         set `format.decimal`, or the field's `decimal`, to \",\" or \".\"";
const UNDECLARED: &str = "has a comma, a space or several points; \
                          set `format.decimal`, or the field's `decimal`, to \",\" or \".\"";
const UNGROUPED: &str =
    "is not a number with the declared `decimal` mark and groups of three; correct it, or `decimal`";

/// Who wrote a value's text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NumberStyle {
    /// It is a JSON number, or an entry that is written in a `lookup`.
    Program,
    /// We did, for a workbook's date or number.
    Cell(Typed),
    Person(Decimal),
    /// A person who may use either mark. `likely_comma` says that the table's separator hints at a decimal comma.
    Unknown {
        likely_comma: bool,
    },
}

impl NumberStyle {
    /// For a workbook's cell of which nobody knows any more whether it was text, which a person wrote in this style.
    pub(super) fn or_number_cell(self, text: &str) -> Self {
        match text.parse::<f64>().is_ok_and(|number| number.to_string() == text) {
            true => Self::Unknown { likely_comma: self == Self::Person(Decimal::Comma) },
            false => self,
        }
    }
}

type Converted<'t> = Result<Cow<'t, str>, &'static str>;
/// From plain digits to JSON's spelling, if they are a number of the declared type.
type Parser = fn(&str) -> Option<Cow<'_, str>>;

/// `4.0` is whole. An exponent is refused: a spreadsheet writes one where it has already dropped an id's last digits.
pub(super) fn integer(text: &str, style: NumberStyle) -> Converted<'_> {
    let style =
        if matches!(style, NumberStyle::Unknown { .. }) { NumberStyle::Unknown { likely_comma: true } } else { style };
    let wrong = "is not a whole number in plain digits; correct it, or declare `as: number` or `as: string`";
    convert(text, style, wrong, |text| {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let is_whole = is_digits(unsigned(whole)) && !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0');
        is_whole.then(|| in_json(whole)).flatten()
    })
}

pub(super) fn number(text: &str, style: NumberStyle) -> Converted<'_> {
    convert(text, style, "is not a number; correct it, or declare `as: string`", in_json)
}

fn convert<'t>(text: &'t str, style: NumberStyle, wrong: &'static str, read: Parser) -> Converted<'t> {
    let is_mark = |letter: char| letter == ',' || letter == '.' || GROUPING.contains(&letter);
    let read_with = |decimal| plain(text, decimal).filter(|plain| in_json(plain).is_some());
    match style {
        NumberStyle::Cell(Typed::Masked) => {
            read(&text.replace(|it: char| !it.is_ascii_digit(), "")).map(|it| it.into_owned().into()).ok_or(wrong)
        }
        NumberStyle::Person(decimal) if text.contains(is_mark) => match read_with(decimal) {
            Some(plain) => read(&plain).map(|digits| digits.into_owned().into()).ok_or(wrong),
            None => Err(if text.contains(char::is_alphabetic) { wrong } else { UNGROUPED }),
        },
        NumberStyle::Unknown { likely_comma } if text.contains(is_mark) => {
            match (in_json(text), read_with(Decimal::Comma)) {
                (Some(_), Some(_)) if likely_comma => Err(AMBIGUOUS),
                (None, comma) if comma.is_some() || read_with(Decimal::Point).is_some() => Err(UNDECLARED),
                _ => read(text).ok_or(wrong),
            }
        }
        _ => read(text).ok_or(wrong),
    }
}

/// The text with a point for decimals and no grouping. `None` if its groups are not of three.
fn plain(text: &str, decimal: Decimal) -> Option<String> {
    let (mark, other) = if decimal == Decimal::Comma { (',', '.') } else { ('.', ',') };
    let magnitude = unsigned(text);
    let (whole, fraction) = magnitude.split_at(magnitude.find(mark).unwrap_or(magnitude.len()));
    let mut digits = whole.to_owned();
    if let Some(grouping) = whole.chars().find(|letter| *letter == other || GROUPING.contains(letter)) {
        let is_gap = |letter: char| letter == grouping || letter.is_whitespace() && grouping.is_whitespace();
        let mut groups = whole.split(is_gap);
        let is_leading = |group: &&str| is_digits(group) && group.len() <= 3 && group.bytes().any(|it| it != b'0');
        groups.next().filter(is_leading)?;
        groups.all(|group| is_digits(group) && group.len() == 3).then_some(())?;
        digits.retain(|letter| !is_gap(letter));
    }
    Some([&text[..text.len() - magnitude.len()], &digits, &fraction.replacen(mark, ".", 1)].concat())
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

/// JSON's spelling has no plus sign, no leading zeros, and a digit before the point.
fn in_json(text: &str) -> Option<Cow<'_, str>> {
    let magnitude = unsigned(text);
    let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
    let well_formed = match mantissa.split_once('.') {
        Some((whole, fraction)) => (whole.is_empty() || is_digits(whole)) && is_digits(fraction),
        None => is_digits(mantissa),
    };
    if !well_formed || !is_digits(unsigned(exponent)) {
        return None;
    }
    let significant = magnitude.trim_start_matches('0');
    let sign = if text.starts_with('-') { "-" } else { "" };
    let zero = if significant.starts_with(|first: char| first.is_ascii_digit()) { "" } else { "0" };
    let has_prefix = !sign.is_empty() || !zero.is_empty();
    Some(if has_prefix { [sign, zero, significant].concat().into() } else { significant.into() })
}
