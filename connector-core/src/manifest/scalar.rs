//! What an unquoted YAML value means. It is never changed on the quiet.

use serde::de::IgnoredAny;
use serde_json::{Number, Value};

use crate::json::constant;

/// Only what JSON would call a number is one, so `007`, `+254700`, `0x1F`, `1_000` and `no` stay text.
pub(super) fn plain(text: &str, path: &str) -> Result<Value, &'static str> {
    // A schema's number is never written out, so its spelling may change.
    let only_compared = path.split('.').nth(2) == Some("schema");
    let is_number = text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
        && serde_json::from_str::<IgnoredAny>(text).is_ok();
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok(Value::Null),
        "true" | "True" | "TRUE" => Ok(true.into()),
        "false" | "False" | "FALSE" => Ok(false.into()),
        // One with an exponent, such as 12E4, is as likely to be a code.
        _ if is_number && !text.contains(['e', 'E']) && constant::is_sent(path.split('.')) => {
            Ok(constant::number(text))
        }
        _ if is_number => number(text, only_compared).map(Value::Number).ok_or(
            "as a number this would not stay as it is written; put it in quotes to keep it as text, \
             or write it with fewer digits, and no exponent or trailing zero",
        ),
        _ => Ok(text.into()),
    }
}

fn number(text: &str, only_compared: bool) -> Option<Number> {
    if !text.contains(['.', 'e', 'E']) {
        let whole = text.parse::<u64>().map(Number::from).or_else(|_| text.parse::<i64>().map(Number::from));
        return whole.ok().filter(|number| only_compared || number.to_string() == text);
    }
    let float: f64 = text.parse().ok()?;
    let number = Number::from_f64(float)?;
    let shortest = number.to_string();
    // YAML writers give an exponent's number a point.
    let is_kept = shortest == text || shortest == text.replace(".0e", "e") || float.to_string() == text;
    (is_kept || only_compared).then_some(number)
}
