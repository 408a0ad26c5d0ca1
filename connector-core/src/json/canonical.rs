//! The form of JSON over which an OpenG2P registry checks a signature: Python's orjson, with sorted keys.

use serde::Serialize;

use super::node::is_same;
use super::{Node, float, write_string};
use crate::model::Json;
use crate::{Error, Result};

/// From here on, versions of orjson disagree on whether the exponent has a plus sign.
const FIRST_DISPUTED_FLOAT: f64 = 1e16;

/// The text over which an OpenG2P registry checks the signature of this value.
///
/// Keys are sorted, there are no spaces, and decimals take their shortest form. It is not RFC 8785. It fails for a
/// number that the registry would refuse or round.
///
/// ```
/// use connector_core::{Json, deliverer::canonical_json};
///
/// let sent = Json::from_text(r#"{"name": "Zo\u00e9", "fee": 2.50}"#)?;
/// assert_eq!(canonical_json(&sent)?, r#"{"fee":2.5,"name":"Zoé"}"#);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn canonical_json(value: &Json) -> Result<String> {
    let value = Node::parse(value.as_str()).map_err(Error::invalid)?;
    let mut out = Vec::new();
    write(&value, &mut out).map_err(Error::invalid)?;
    Ok(String::from_utf8(out).expect("JSON made of strings is UTF-8"))
}

/// Appends the canonical text, or says which field has none.
pub(crate) fn write(value: &Node<'_>, out: &mut Vec<u8>) -> Result<(), String> {
    write_node(value, out).map_err(|Unwritable { field, cause }| {
        let field = field.strip_prefix('.').unwrap_or(&field);
        format!("`{field}` is {cause}; map it as a string, with `as: string`")
    })
}

struct Unwritable {
    field: String,
    cause: &'static str,
}

impl Unwritable {
    fn inside(self, step: &str) -> Self {
        Self { field: step.to_owned() + &self.field, ..self }
    }
}

fn write_node(value: &Node<'_>, out: &mut Vec<u8>) -> Result<(), Unwritable> {
    match value {
        Node::Null => write_scalar((), out),
        Node::Bool(value) => write_scalar(value, out),
        Node::Text(text) => write_string(out, text),
        Node::Number(text) => write_number(text, out).map_err(|cause| Unwritable { field: String::new(), cause })?,
        Node::List(items) => {
            out.push(b'[');
            for (nth, item) in items.iter().enumerate() {
                out.extend((nth > 0).then_some(b','));
                write_node(item, out).map_err(|unfit| unfit.inside("[]"))?;
            }
            out.push(b']');
        }
        Node::Object(_) => {
            let sorted = value.sorted();
            // Of a repeated key, the last value stays.
            let kept = sorted.chunk_by(|left, right| is_same(&left.0, &right.0)).map(|alike| alike[alike.len() - 1]);
            out.push(b'{');
            for (nth, (key, member)) in kept.enumerate() {
                out.extend((nth > 0).then_some(b','));
                write_string(out, key);
                out.push(b':');
                write_node(member, out).map_err(|unfit| unfit.inside(&format!(".{key}")))?;
            }
            out.push(b'}');
        }
    }
    Ok(())
}

fn write_number(text: &str, out: &mut Vec<u8>) -> Result<(), &'static str> {
    if float::is_integer(text) {
        let fits = |integer: &i128| (i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(integer);
        let integer = text.parse().ok().filter(fits);
        write_scalar(integer.ok_or("a whole number of over 64 bits, which the registry cannot take")?, out);
    } else {
        let float = float::exact(text).ok_or("a number that the registry would round")?;
        if float.abs() >= FIRST_DISPUTED_FLOAT {
            return Err("a decimal of 1e16 or more, whose signature only some registries would accept");
        }
        write_scalar(float, out);
    }
    Ok(())
}

/// serde_json spells numbers as orjson does.
fn write_scalar(value: impl Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, &value).expect("writing a scalar to memory cannot fail");
}
