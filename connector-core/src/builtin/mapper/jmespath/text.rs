//! The functions on text that the JMESPath Community specification adds.

use std::collections::BTreeSet;

use jpx_core::functions::{ArgumentType, Signature, custom_error};
use jpx_core::{Context, Runtime, arg};
use serde_json::Value;

use crate::model::Limits;

type Outcome = Result<Value, &'static str>;
/// It takes the texts that it requires, and its optional last argument.
type Function = fn(&[&str], Option<&Value>) -> Outcome;

pub(super) fn register(runtime: &mut Runtime) {
    let mut add = |name, texts: usize, optional: Option<ArgumentType>, function: Function| {
        // A signature of jpx-core has no optional argument.
        let short = Signature::new(vec![arg!(string); texts], None);
        let long = Signature::new(short.inputs.iter().cloned().chain(optional).collect(), None);
        let call = move |arguments: &[Value], context: &mut Context<'_>| {
            let signature = if arguments.len() > texts { &long } else { &short };
            signature.validate(arguments, context)?;
            let required = Vec::from_iter(arguments[..texts].iter().filter_map(Value::as_str));
            function(&required, arguments.get(texts)).map_err(|reason| custom_error(context, reason))
        };
        runtime.register_function(name, Box::new(call));
    };
    add("lower", 1, None, |texts, _| Ok(texts[0].to_lowercase().into()));
    add("upper", 1, None, |texts, _| Ok(texts[0].to_uppercase().into()));
    add("trim", 1, Some(arg!(string)), |texts, marks| Ok(trim(texts[0], marks.and_then(Value::as_str)).into()));
    add("split", 2, Some(arg!(number)), |texts, most| Ok(split(texts[0], texts[1], count(most)?)));
    add("replace", 3, Some(arg!(number)), |texts, most| replace(texts[0], texts[1], texts[2], count(most)?));
}

fn count(argument: Option<&Value>) -> Result<usize, &'static str> {
    let Some(argument) = argument else { return Ok(usize::MAX) };
    let whole = argument.as_f64().filter(|count| *count >= 0.0 && count.fract() == 0.0);
    whole.map(|count| count as usize).ok_or("the count is negative or not whole; give one such as `2`")
}

fn trim<'t>(subject: &'t str, marks: Option<&str>) -> &'t str {
    let Some(marks) = marks.filter(|marks| !marks.is_empty()) else { return subject.trim() };
    // Both may come from the record, and be long.
    let marks = BTreeSet::from_iter(marks.chars());
    subject.trim_matches(|letter| marks.contains(&letter))
}

fn split(subject: &str, search: &str, count: usize) -> Value {
    if !search.is_empty() || count == 0 {
        return subject.splitn(count.saturating_add(1), search).collect();
    }
    let (letters, rest) = subject.split_at(subject.char_indices().nth(count).map_or(subject.len(), |(at, _)| at));
    letters.chars().map(String::from).chain((!rest.is_empty()).then(|| rest.to_owned())).collect()
}

fn replace(subject: &str, old: &str, new: &str, count: usize) -> Outcome {
    let growth = subject.matches(old).take(count).count().saturating_mul(new.len().saturating_sub(old.len()));
    if growth > 0 && subject.len().saturating_add(growth) > Limits::default().record_bytes {
        return Err("the text would grow larger than a record; replace less, or with something shorter");
    }
    Ok(subject.replacen(old, new, count).into())
}
