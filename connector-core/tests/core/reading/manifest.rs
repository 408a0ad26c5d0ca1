use connector_core::manifest::{Manifest, to_yaml};
use connector_core::{Error, PipelineSpec};
use proptest::prelude::*;
use serde_json::{Value, json};

const PLAIN: &str = "\
pipelines:
  - slug: households
    name: Enquête
    transport: { kind: push }
    delivery:
      kind: file
      path: out.jsonl
";

/// Line 8 is the first that is added.
fn with(more: &str) -> String {
    format!("{PLAIN}{more}\n")
}

fn spec(text: &str) -> PipelineSpec {
    Manifest::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}")).pipelines()[0].clone()
}

fn refusal(text: &str) -> String {
    Manifest::parse(text).expect_err(text).to_string()
}

#[test]
fn every_problem_is_given_with_its_line_key_and_fix() {
    let text = with(
        "      batch_size: many\n    id_pth: $.id\n    enabled: no\n  - slug: households\n    transport: { kind: push }",
    );
    let expected = [
        "line 8: pipeline `households`: `delivery.batch_size`: this is text; give a whole number, without quotes",
        "line 9: pipeline `households`: `id_pth`: unknown key; the nearest known key is `id_path`",
        "line 10: pipeline `households`: `enabled`: this is text; write true or false",
        "line 11: pipeline `households`: `delivery`: this is required; add it",
        "line 11: pipeline `households`: `slug`: line 2 has this slug too; give each pipeline its own",
    ];
    assert_eq!(refusal(&text), expected.join("\n"));
}

#[test]
fn a_misspelt_required_key_is_one_problem() {
    let error = Manifest::parse(&PLAIN.replace("delivery:", "delivry:")).unwrap_err();
    assert_eq!(error.problems().len(), 1, "{error}");
    assert!(error.to_string().contains("`delivry`: unknown key; the nearest known key is `delivery`"));
}

#[test]
fn a_repeated_key_is_refused() {
    assert_eq!(
        refusal(&with("      path: other.jsonl")),
        "line 8: pipeline `households`: `delivery.path`: this key is given twice; remove one"
    );
}

#[test]
fn what_is_no_manifest_is_refused_with_the_shape_of_one() {
    for text in ["", "# nothing", "- slug: a", "slug: a", "pipelines:", "pipelines: { slug: a }", "text"] {
        assert!(refusal(text).contains("- slug: NAME"), "{text}");
    }
    assert!(refusal(&PLAIN.replace("slug: ", "slug:\u{a0}")).contains("no-break space"));
    assert!(refusal("pipeline: []").contains("nearest known key is `pipelines`"));
    assert!(refusal(&with(&format!("---\n{PLAIN}"))).starts_with("line 9: a second document"));
    assert!(refusal(&with("\tsender: a")).starts_with("line 8: this line is indented with a tab"));
}

#[test]
fn an_error_never_quotes_a_secret() {
    for line in [
        "authentication: Bearer CANARY",
        "authentication: { kind: basic, password: \"CANARY }",
        "authentication: { kind: basic, password:CANARY }",
        "authentication: { kind: basic, password: abc,CANARY }",
        "authentication: { kind: basic, password: *CANARY }",
        "authentication: { kind: basic, password: &CANARY }",
        "authentication: { kind: basic, password: !CANARY }",
        "authentication: { kind: basic, password: !a!CANARY }",
        "authentication: { kind: basic, password: 777777777777777777777777 }",
        "authentication: 7777777",
        "direction: CANARY",
        "each: CANARY",
        "enabled: CANARY",
        "id_path: { password: CANARY }",
        "  max_attempts: -7777777",
    ] {
        let message = refusal(&with(&format!("    {line}")));
        assert!(message.starts_with("line "), "{message}");
        assert!(!message.contains("CANARY") && !message.contains("7777"), "{message}");
    }
}

#[test]
fn unquoted_values_and_keys_stay_as_written() {
    let text = "    row_annotations: { a: 007, b: no, c: 0x1F, d: 1_000, e: +254700, f: 2024-01-31, g: 12:30, h: .inf,
        i: 2.5, j: -3, k: true, l: 18446744073709551615, m: !!str 2.50, n: 1e-7, 007: x, 2.50: y, no: z, null: w }";
    let expected = json!({
        "a": "007", "b": "no", "c": "0x1F", "d": "1_000", "e": "+254700", "f": "2024-01-31", "g": "12:30", "h": ".inf",
        "i": 2.5, "j": -3, "k": true, "l": u64::MAX, "m": "2.50", "n": 1e-7,
        "007": "x", "2.50": "y", "no": "z", "null": "w",
    });
    assert_eq!(json!(spec(&with(text)).row_annotations), expected);
}

#[test]
fn a_number_that_would_change_is_refused_with_advice_to_quote_it() {
    for number in ["2.50", "1234567890123456789012345", "1e3", "12E4", "1e400", "0.12345678901234567890", "-0"] {
        let message = refusal(&with(&format!("      fee: {number}")));
        assert!(message.starts_with("line 8: pipeline `households`: `delivery.fee`"), "{message}");
        assert!(message.contains("put it in quotes"), "{message}");
    }
    let schema = spec(&with("    schema: { minimum: 2.50, maximum: 1e3 }")).schema;
    assert_eq!(schema, Some(json!({ "minimum": 2.5, "maximum": 1000.0 })));
}

#[test]
fn a_constant_that_is_sent_keeps_its_digits() {
    let template = "{ a: 2.50, b: [{ $const: { n: 1234567890123456789012345 } }], c: { $path: $.x, default: 0.10 },
        d: { $path: $.id, lookup: { a: -0.0 } }, e: $.fee }";
    let spec = spec(&with(&format!(
        "    row_annotations: {{ fee: 1.00 }}\n    mapping: {{ kind: template, template: {template} }}"
    )));
    assert_eq!(self::spec(&to_yaml(std::slice::from_ref(&spec)).unwrap()), spec);
    let settings = json!({ "mapping": spec.mapping, "row_annotations": spec.row_annotations });
    let expected = r#"{"a":2.50,"b":[{"n":1234567890123456789012345}],"c":0.10,"d":-0.0,"e":1.00}"#;
    assert_eq!(super::records(super::read(settings, "a.json", r#"{"id":"a"}"#)), [expected]);
}

#[test]
fn a_manifest_reads_the_same_however_it_was_saved() {
    let clean = spec(PLAIN);
    let json = serde_json::to_string_pretty(&json!({ "pipelines": [clean] })).unwrap().replace("  ", "\t");
    let texts = [
        format!("\u{feff}{PLAIN}"),
        PLAIN.replace('\n', "\r\n"),
        format!("---\n{PLAIN}---\n"),
        json.replace('ê', "\\u00ea"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([super::utf16(PLAIN)]) {
        assert_eq!(Manifest::from_bytes(&bytes).unwrap().pipelines(), std::slice::from_ref(&clean));
    }
    let latin: Vec<u8> = PLAIN.chars().map(|c| c as u8).collect();
    assert_eq!(
        Manifest::from_bytes(&latin).unwrap_err().to_string(),
        "line 3: the file is not UTF-8; save it as UTF-8"
    );
    assert_eq!(spec(&with(r#"    sender: "\ud83d\ude00""#)).sender.unwrap(), "😀");
}

#[test]
fn aliases_and_merges_are_followed_within_a_limit() {
    let text = PLAIN.replace("delivery:", "delivery: &out")
        + "  - { slug: b, transport: { kind: push }, delivery: { <<: *out, path: b.jsonl } }";
    let second = Manifest::parse(&text).unwrap().pipelines()[1].delivery.plugin.clone();
    assert_eq!(json!(second), json!({ "kind": "file", "path": "b.jsonl" }));

    let doubling: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for text in [format!("a0: &a0 [x]\n{doubling}"), "a: &a [*a]".into(), "[".repeat(200) + &"]".repeat(200)] {
        assert!(refusal(&text).contains("too large, or nested"));
    }
}

#[test]
fn a_problem_that_names_no_pipeline_gets_no_line() {
    let error = Manifest::parse(PLAIN).unwrap().locate(Error::setting("delivery.path", "wrong"));
    assert_eq!(error.problems()[0].line, None);
}

fn values() -> impl Strategy<Value = Value> {
    let tricky =
        prop::sample::select(vec!["007", "2.50", "no", "null", "~", "", " a", "1e3", "<<", "a: b", "a\n", "True"]);
    let text =
        prop_oneof![tricky.prop_map(String::from), "[ -~\n\t\ré😀\u{85}\u{2028}\u{feff}]{0,12}", "[a-z \n]{70,200}"];
    let floats = prop_oneof![prop::num::f64::NORMAL, (-9..22).prop_map(|power| 10f64.powi(power))];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        floats.prop_map(Value::from),
        text.clone().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

#[test]
fn written_settings_read_back_the_same() {
    super::check(600, values(), |value| {
        let written = spec(PLAIN).annotate("value", value);
        let text = to_yaml(std::slice::from_ref(&written)).unwrap();
        assert_eq!(spec(&text), written, "{text}");
    });
}
