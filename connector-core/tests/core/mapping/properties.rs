//! Seeded properties of the template parser and of canonical JSON.

use connector_core::Json;
use connector_core::deliverer::canonical_json;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{field, preview, templated};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() }
}

fn nested(leaf: impl Strategy<Value = Value> + 'static, key: BoxedStrategy<String>) -> impl Strategy<Value = Value> {
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::btree_map(key.clone(), inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        (-1e15..1e15, -30..1).prop_map(|(digits, power): (f64, i32)| Value::from(digits * 10_f64.powi(power))),
        "(?s).{0,6}".prop_map(Value::from),
    ];
    nested(leaf, "(?s).{0,3}".boxed())
}

/// The words of the template language, put together with no regard for its grammar.
fn any_template() -> impl Strategy<Value = Value> {
    let keys = "$path $each $join $const $$a a b as format required default lookup split template separator";
    let words =
        "$ $.a $.b $.a[*] $..a $.b[0].a $.b[?@.a] $parent.a $root.b string integer number boolean date %Y%m%d ,";
    let leaf = prop_oneof![
        8 => select(Vec::from_iter(words.split(' '))).prop_map(Value::from),
        1 => r"\$[a.*\[\]?@'0-9:é-]{0,6}".prop_map(Value::from),
        1 => select(vec![json!(true), json!(null), json!(""), json!(1.5)]),
    ];
    nested(leaf, select(Vec::from_iter(keys.split(' '))).prop_map(str::to_owned).boxed())
}

fn canonical(text: String) -> String {
    canonical_json(&Json::from_text(text).unwrap()).unwrap()
}

/// The same value with its keys in reverse, spaces between its parts, and every character escaped.
fn respelt(value: &Value) -> String {
    let escaped = |text: &str| format!("\"{}\"", String::from_iter(text.encode_utf16().map(|u| format!("\\u{u:04X}"))));
    match value {
        Value::String(text) => escaped(text),
        Value::Array(items) => format!("[ {} ]", Vec::from_iter(items.iter().map(respelt)).join(" ,\n")),
        Value::Object(members) => {
            let members = members.iter().rev().map(|(key, member)| format!("{} : {}", escaped(key), respelt(member)));
            format!("{{ {} }}", Vec::from_iter(members).join(",\t"))
        }
        Value::Number(number) if number.is_f64() => format!("{:E}", number.as_f64().unwrap()),
        other => other.to_string(),
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_template_is_refused_by_its_key_or_gives_an_object_or_a_reason(template in any_template()) {
        let spec = templated(json!({ "id": "$.id", "out": template }));
        match preview(&spec, r#"{"id":1,"a":"1,2","b":[{"a":2.50},{"a":null,"b":[]}]}"#) {
            Err(error) => prop_assert!(error.problems()[0].key.starts_with("mapping.template.out"), "{error}"),
            Ok(Ok(text)) => prop_assert_eq!(&serde_json::from_str::<Value>(&text).unwrap()["id"], 1),
            Ok(Err(reason)) => prop_assert!(reason.starts_with("`out"), "{reason}"),
        }
    }

    #[test]
    fn a_path_and_a_constant_give_back_any_value(value in any_json()) {
        let read = |text: String| serde_json::from_str::<Value>(&text).unwrap();
        prop_assert_eq!(&read(field(json!("$.v"), &respelt(&value)).unwrap()), &value);
        prop_assert_eq!(&read(field(json!({ "$const": value }), "0").unwrap()), &value);
    }

    #[test]
    fn a_declared_number_is_json_of_the_same_value(text in r"[+-]?[0-9]{0,4}(\.[0-9]{0,3})?([eE][+-]?[0-9]{0,2})?") {
        if let Ok(number) = field(json!({ "$path": "$.v", "as": "number" }), &format!("\"{text}\"")) {
            prop_assert_eq!(serde_json::from_str::<Option<f64>>(&number).unwrap(), text.parse().ok());
        }
    }

    #[test]
    fn canonical_json_depends_on_the_value_and_not_on_its_spelling(value in any_json()) {
        let text = canonical(respelt(&value));
        prop_assert_eq!(&text, &canonical(value.to_string()));
        prop_assert_eq!(&text, &canonical(text.clone()));
        prop_assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
