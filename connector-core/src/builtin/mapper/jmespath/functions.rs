//! The functions in which jpx-core differs from Python's jmespath, mostly by working in floats where Python has integers.

use std::sync::Arc;

use jpx_core::functions::{ArgumentType, CustomFunction, Signature, custom_error};
use jpx_core::{Context, Runtime, arg};
use serde_json::Value;

use super::numbers::{INDISTINCT, Spellings, integer};
use crate::json::float;

const TOO_LARGE: &str = "the result has too many digits for JMESPath; map it with a template instead";

type Outcome = Result<Value, &'static str>;

/// The standard functions, for a record with these spellings.
pub(super) fn runtime(spellings: Arc<Spellings>) -> Runtime {
    let mut runtime = Runtime::new();
    runtime.register_builtin_functions();
    super::text::register(&mut runtime);
    let mut replace = |name, takes: ArgumentType, function: fn(&Value, &Spellings) -> Outcome| {
        let spellings = spellings.clone();
        let call = move |arguments: &[Value], context: &mut Context<'_>| {
            function(&arguments[0], &spellings).map_err(|reason| custom_error(context, reason))
        };
        let signature = Signature::new(vec![takes], None);
        runtime.register_function(name, Box::new(CustomFunction::new(signature, Box::new(call))));
    };
    replace("abs", arg!(number), |value, spellings| match whole(value) {
        Some(whole) => integer(whole.abs()).ok_or(TOO_LARGE),
        None => Ok(operand(value, spellings)?.abs().into()),
    });
    replace("ceil", arg!(number), |value, spellings| rounded(value, spellings, f64::ceil));
    replace("floor", arg!(number), |value, spellings| rounded(value, spellings, f64::floor));
    replace("sum", arg!(array_number), sum);
    replace("avg", arg!(array_number), |list, spellings| match list.as_array().map_or(0, Vec::len) {
        0 => Ok(Value::Null),
        count => Ok((operand(&sum(list, spellings)?, &Spellings::default())? / count as f64).into()),
    });
    replace("to_number", arg!(any), |value, _| to_number(value));
    replace("to_string", arg!(any), |value, spellings| match value {
        Value::String(_) => Ok(value.clone()),
        other => python_json(other, spellings).map(Value::from),
    });
    runtime
}

fn whole(value: &Value) -> Option<i128> {
    value.as_i64().map(i128::from).or(value.as_u64().map(i128::from))
}

fn operand(value: &Value, spellings: &Spellings) -> Result<f64, &'static str> {
    value.as_f64().filter(|float| spellings.too_long(*float).is_none()).ok_or(INDISTINCT)
}

fn rounded(value: &Value, spellings: &Spellings, round: fn(f64) -> f64) -> Outcome {
    if whole(value).is_some() {
        Ok(value.clone())
    } else {
        integer(round(operand(value, spellings)?) as i128).ok_or(TOO_LARGE)
    }
}

fn sum(list: &Value, spellings: &Spellings) -> Outcome {
    let items = || list.as_array().into_iter().flatten();
    if let Some(total) = items().map(whole).sum() {
        return integer(total).ok_or(TOO_LARGE);
    }
    let total: f64 = items().map(|item| operand(item, spellings)).sum::<Result<_, _>>()?;
    total.is_finite().then(|| total.into()).ok_or(TOO_LARGE)
}

/// Python reads text with `int` and then `float`, which allow spaces around it, a plus sign and leading zeros.
fn to_number(value: &Value) -> Outcome {
    let Some(text) = value.as_str().map(str::trim) else {
        return Ok(if value.is_number() { value.clone() } else { Value::Null });
    };
    if text.parse::<f64>().is_err() || !text.contains(|c: char| c.is_ascii_digit()) {
        Ok(Value::Null)
    } else if float::is_integer(text) {
        text.parse().ok().and_then(integer).ok_or(TOO_LARGE)
    } else {
        float::exact(text.trim_start_matches('+')).map(Value::from).ok_or(TOO_LARGE)
    }
}

/// The text that Python's `json.dumps` gives, with no spaces.
fn python_json(value: &Value, spellings: &Spellings) -> Result<String, &'static str> {
    Ok(match value {
        Value::Array(items) => {
            let items = items.iter().map(|item| python_json(item, spellings));
            format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(","))
        }
        Value::Object(members) => {
            let members = members.iter().map(|(key, value)| Ok(ascii(key) + ":" + &python_json(value, spellings)?));
            format!("{{{}}}", members.collect::<Result<Vec<_>, &str>>()?.join(","))
        }
        Value::String(text) => ascii(text),
        Value::Number(number) if number.is_f64() => {
            let float = number.as_f64().unwrap_or_default();
            match spellings.too_long(float) {
                Some([only]) => only.clone(),
                Some(_) => return Err(INDISTINCT),
                None => python_float(float),
            }
        }
        other => other.to_string(),
    })
}

fn ascii(text: &str) -> String {
    let escape = |unit: u16| if unit < 0x80 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    Value::from(text).to_string().encode_utf16().map(escape).collect()
}

/// Python turns to an exponent where Rust does, but gives it a sign and two digits.
fn python_float(float: f64) -> String {
    let text = format!("{float:?}");
    match text.split_once('e').and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse::<i32>().ok()?))) {
        Some((mantissa, exponent)) => format!("{mantissa}e{exponent:+03}"),
        None => text,
    }
}
