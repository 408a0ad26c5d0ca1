//! Carries the digits of numbers past an evaluator that knows only 64-bit integers and floats.
//!
//! Numbers that differ get floats that differ, in the same order, so comparisons are exact. Each float in the result
//! gets back the spelling that it had in the record. Where one number has several spellings, as with `2.5` and `2.50`,
//! the expression runs a second time on a copy in which each spelling is a slightly different float, and that result
//! tells which one went where.

use std::cmp::Ordering;
use std::collections::HashMap;

use serde_json::{Number, Value};

use crate::json::{Node, compare_numbers, float};

/// The most spellings of one float that are told apart.
const MOST_TRACED: usize = 64;
/// The size of the lowest 64-bit integer.
const END_OF_INTEGERS: f64 = -(i64::MIN as f64);

#[derive(Default)]
pub(super) struct Spellings {
    /// For the bits of each float in a record, the ways in which it is written there.
    written: HashMap<u64, Vec<String>>,
    /// The float for each number, where some are too long to be their own.
    stand_ins: HashMap<String, f64>,
}

impl Spellings {
    /// The record as the evaluator takes it, and the spellings of its floats.
    pub(super) fn read(record: &Node<'_>) -> (Value, Self) {
        let mut spellings = Self::default();
        let mut numbers = Vec::new();
        let mut value = value_of(record, &mut |text| {
            numbers.push(text);
            nearest_float(text)
        });
        if numbers.iter().any(|number| is_too_long(number)) {
            spellings.stand_ins = stand_ins(numbers.clone());
            value = value_of(record, &mut |text| spellings.float_for(text));
        }
        for text in numbers {
            let known = spellings.written.entry(spellings.float_for(text).to_bits()).or_default();
            if known.len() <= MOST_TRACED && !known.iter().any(|spelling| spelling == text) {
                known.push(text.to_owned());
            }
        }
        (value, spellings)
    }

    fn float_for(&self, text: &str) -> f64 {
        self.stand_ins.get(text).copied().unwrap_or_else(|| nearest_float(text))
    }

    pub(super) fn any_too_long(&self) -> bool {
        !self.stand_ins.is_empty()
    }

    /// The spellings of a float, if it only stands for their number.
    pub(super) fn too_long(&self, float: f64) -> Option<&[String]> {
        Some(self.of(float)).filter(|all| all.iter().any(|text| is_too_long(text) || nearest_float(text) != float))
    }

    fn of(&self, float: f64) -> &[String] {
        self.written.get(&float.to_bits()).map_or(&[], Vec::as_slice)
    }

    /// The copy for a second run, if one is needed: the nth spelling of a float is moved n steps.
    pub(super) fn traced(&self, record: &Node<'_>) -> Option<Value> {
        self.written.values().any(|spellings| spellings.len() > 1).then(|| {
            value_of(record, &mut |text| {
                let float = self.float_for(text);
                let nth = self.of(float).iter().position(|spelling| spelling == text).unwrap_or(MOST_TRACED + 1);
                f64::from_bits(float.to_bits() + nth as u64)
            })
        })
    }

    /// The result with its digits back. `traced` is the same part of the second run's result.
    pub(super) fn restore<'a>(&'a self, output: &'a Value, traced: Option<&Value>) -> Result<Node<'a>, String> {
        Ok(match output {
            Value::String(text) => Node::Text(text.into()),
            Value::Array(items) => {
                let traced = traced.and_then(Value::as_array).filter(|traced| traced.len() == items.len());
                let item = |(nth, item)| self.restore(item, traced.map(|traced: &Vec<Value>| &traced[nth]));
                Node::List(items.iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            Value::Object(members) => {
                let member = |(key, value): (&'a String, &'a Value)| {
                    let value = self.restore(value, traced.and_then(|traced| traced.get(key)));
                    Ok((key.into(), value.map_err(|reason| format!("`{key}`: {reason}"))?))
                };
                Node::Object(members.iter().map(member).collect::<Result<_, String>>()?)
            }
            Value::Number(number) if number.is_f64() => {
                let float = number.as_f64().unwrap_or_default();
                let steps =
                    traced.and_then(Value::as_f64).and_then(|moved| moved.to_bits().checked_sub(float.to_bits()));
                let spelling = match self.of(float) {
                    [only] => Some(only),
                    several => steps.and_then(|steps| several.get(usize::try_from(steps).ok()?)),
                };
                match spelling {
                    Some(spelling) => Node::Number(spelling.into()),
                    None if self.too_long(float).is_none() => output.into(),
                    None => return Err(INDISTINCT.to_owned()),
                }
            }
            other => other.into(),
        })
    }
}

pub(super) const INDISTINCT: &str =
    "the record has numbers too long for JMESPath to work with; map them with a template instead";

fn is_too_long(spelling: &str) -> bool {
    (float::is_integer(spelling) && spelling != "-0") || float::exact(spelling).is_none()
}

/// The bound leaves room for steps.
fn nearest_float(text: &str) -> f64 {
    text.parse().unwrap_or(0.0_f64).clamp(-1.797e308, 1.797e308)
}

/// Going away from zero, each number gets its nearest float, or the next one that is free.
fn stand_ins(mut numbers: Vec<&str>) -> HashMap<String, f64> {
    let size = |number| str::trim_start_matches(number, '-');
    numbers.sort_by(|left, right| compare_numbers(size(*left), size(*right)));
    let mut floats = HashMap::new();
    let mut last = 0.0_f64;
    for alike in numbers.chunk_by(|left, right| compare_numbers(size(*left), size(*right)).is_eq()) {
        let text = size(alike[0]);
        let nearest = nearest_float(text);
        // An integer must not pass for the float beside it, which the expression may hold.
        let nearest = match float::is_integer(text).then(|| compare_numbers(text, &format!("{nearest:.0}"))) {
            Some(Ordering::Less) => nearest.next_down(),
            Some(Ordering::Greater) => nearest.next_up(),
            _ => nearest,
        };
        let is_taken = nearest == END_OF_INTEGERS || nearest <= last && !floats.is_empty();
        last = if is_taken { nearest.max(last).next_up() } else { nearest };
        floats.extend(alike.iter().map(|text| ((*text).to_owned(), last.copysign(nearest_float(text)))));
    }
    floats
}

/// Whether a literal of this expression holds an integer that the parser has turned into a float.
pub(super) fn is_rounded(literal: &Value, expression: &str) -> bool {
    match literal {
        Value::Array(items) => items.iter().any(|item| is_rounded(item, expression)),
        Value::Object(members) => members.values().any(|value| is_rounded(value, expression)),
        Value::Number(number) if number.is_f64() => {
            let size = number.as_f64().unwrap_or_default().abs();
            size >= END_OF_INTEGERS
                && expression.split(|it: char| !it.is_ascii_digit()).any(|it| it.parse() == Ok(size))
        }
        _ => false,
    }
}

/// `stand_in` chooses the float for each number that is not a 64-bit integer.
fn value_of<'n>(node: &'n Node<'_>, stand_in: &mut impl FnMut(&'n str) -> f64) -> Value {
    match node {
        Node::Null => Value::Null,
        Node::Bool(value) => (*value).into(),
        Node::Text(text) => text.as_ref().into(),
        Node::List(items) => items.iter().map(|item| value_of(item, stand_in)).collect(),
        Node::Object(members) => members.iter().map(|(key, value)| (key.as_ref(), value_of(value, stand_in))).collect(),
        Node::Number(text) => match text.parse().ok().and_then(integer).filter(|_| text != "-0") {
            Some(integer) => integer,
            None => stand_in(text).into(),
        },
    }
}

/// The integer as a value, if it fits in 64 bits.
pub(super) fn integer(integer: i128) -> Option<Value> {
    u64::try_from(integer).map(Number::from).or_else(|_| i64::try_from(integer).map(Number::from)).ok().map(Value::from)
}
