//! A template's declared types.

use serde_json::{Value, json};

use super::field;

fn declared(name: &str) -> Value {
    json!({ "$path": "$.v", "as": name })
}

fn date(format: &str) -> Value {
    json!({ "$path": "$.v", "as": "date", "format": format })
}

/// Each text converts to the JSON beside it, and each of the others fails with a reason that does not quote it.
#[track_caller]
fn converts(template: &Value, good: &[(&str, &str)], bad: &[&str]) {
    let convert = |text: &str| field(template.clone(), &json!(text).to_string());
    for (text, expected) in good {
        assert_eq!(convert(text).as_deref(), Ok(*expected), "{text}");
    }
    for text in bad {
        let reason = convert(text).expect_err(text);
        assert!(reason.starts_with("`out`: the value at `$.v` is "), "{reason}");
        assert_eq!(reason, convert("CANARY").unwrap_err(), "failures of one field share a reason");
        assert!(!reason.contains("CANARY"));
    }
}

#[test]
fn a_string_keeps_the_digits_as_written() {
    for scalar in ["2.50", "1e-7", "1234567890123456789012345", "true"] {
        assert_eq!(field(declared("string"), scalar).unwrap(), format!("\"{scalar}\""));
    }
    assert_eq!(field(declared("string"), r#"" 007 ""#).unwrap(), r#"" 007 ""#);
}

#[test]
fn an_integer_is_plain_digits_of_any_length() {
    let long = "1234567890123456789012345";
    let good = [("007", "7"), (" +4 ", "4"), ("-012", "-12"), ("4.00", "4"), ("000", "0"), (long, long)];
    converts(&declared("integer"), &good, &["4.5", "4.", "1.2E+17", "1e3", "-", "0x1F", "٣", " "]);
    assert_eq!(field(declared("integer"), "4.0").unwrap(), "4");
}

#[test]
fn a_number_keeps_its_digits_and_guesses_at_no_separator() {
    let good =
        [("2.50", "2.50"), ("+007.10", "7.10"), (".5", "0.5"), ("-.5", "-0.5"), ("1e-7", "1e-7"), ("0e1", "0e1")];
    converts(&declared("number"), &good, &["NaN", "inf", "1.", "1e", "1.2.3", "--1"]);
}

#[test]
fn a_boolean_is_one_of_six_words() {
    let good = [("TRUE", "true"), ("Yes", "true"), ("1", "true"), ("false", "false"), (" no", "false"), ("0", "false")];
    converts(&declared("boolean"), &good, &["y", "oui", "2", "1.0"]);
    assert_eq!(field(declared("boolean"), "0").unwrap(), "false");
}

#[test]
fn a_date_is_read_in_its_stated_format_only() {
    converts(
        &declared("date"),
        &[("2024-02-29", r#""2024-02-29""#)],
        &["2026-02-29", "03/04/1990", "2024-02-29T10:00"],
    );
    let good = [("03/04/1990", r#""1990-04-03""#), ("3/4/1990", r#""1990-04-03""#)];
    converts(&date("%d/%m/%Y"), &good, &["04/13/1990", "1/2/26", "1990-04-03"]);
    converts(&date("%Y%m%d"), &[("20260111", r#""2026-01-11""#)], &["2026111"]);
    converts(&date("%b %d, %Y %I:%M:%S %p"), &[("Sep 30, 2026 11:59:00 PM", r#""2026-09-30""#)], &[]);
}

#[test]
fn a_date_with_a_zone_stays_the_day_that_was_written() {
    converts(&date("%+"), &[("2026-03-01T01:00:00.000+03:00", r#""2026-03-01""#)], &[]);
}

#[test]
fn null_stays_null_and_an_empty_cell_is_null_under_any_type_but_string() {
    for name in ["string", "integer", "number", "boolean", "date"] {
        assert_eq!(field(declared(name), "null").unwrap(), "null");
        assert_eq!(field(declared(name), r#""""#).unwrap(), if name == "string" { r#""""# } else { "null" });
        for nested in ["[1]", r#"{"a":1}"#] {
            assert!(field(declared(name), nested).unwrap_err().contains("where text or a number is needed"));
        }
    }
}

#[test]
fn a_declared_decimal_mark_converts_and_groups_must_be_of_three() {
    let with = |name: &str, mark: &str| json!({ "$path": "$.v", "as": name, "decimal": mark });
    let comma =
        [("2,50", "2.50"), ("1.234,56", "1234.56"), ("25.000", "25000"), ("-0,5", "-0.5"), ("1,5E+03", "1.5E+03")];
    let spaced = [("1 000", "1000"), ("1\u{a0}234\u{202f}567", "1234567"), ("-1'000", "-1000"), ("\u{a0}7\u{a0}", "7")];
    converts(&with("number", ","), &[&comma[..], &spaced].concat(), &["2,5 kg"]);
    converts(&with("number", "."), &[&[("1,234.500", "1234.500")], &spaced[..]].concat(), &[]);
    converts(&with("integer", ","), &[("25.000", "25000"), ("4,00", "4")], &["2,5"]);
    converts(&with("integer", "."), &[("25.000", "25")], &[]);
    for text in ["2.5", "12.34,5", "1 00", "1234.567", "0.125", "1.234 567", "1,234.5", "1,2,3", "1.000.", ",5 000"] {
        assert!(field(with("number", ","), &json!(text).to_string()).expect_err(text).contains("groups of three"));
    }
}

#[test]
fn a_mark_that_could_be_read_two_ways_waits_for_decimal() {
    for (name, text) in
        [("integer", "25.000"), ("integer", "025.000"), ("integer", "1,000"), ("number", "2,50"), ("number", "1 000")]
    {
        assert!(field(declared(name), &json!(text).to_string()).expect_err(text).contains("`decimal`"));
    }
    converts(&declared("number"), &[("25.000", "25.000")], &[]);
    converts(&declared("integer"), &[("1234.000", "1234"), ("0.000", "0")], &[]);
}

#[test]
fn decimal_is_only_for_text_that_a_person_wrote() {
    assert_eq!(field(declared("integer"), "25.000").unwrap(), "25");
    let mut template = json!({ "$path": "$.v", "as": "number", "decimal": "," });
    assert_eq!(field(template.clone(), "1.234").unwrap(), "1.234");
    template["lookup"] = json!({ "a": "1.234" });
    assert_eq!(field(template, r#""a""#).unwrap(), "1.234");
    for (options, cause) in
        [(json!({ "decimal": "," }), "add `as: number`"), (json!({ "as": "number", "decimal": ";" }), "give")]
    {
        let mut field = options;
        field["$path"] = "$.v".into();
        let problem = super::problem(&super::templated(json!({ "out": field })));
        assert!(problem.key.ends_with("out.decimal") && problem.message.contains(cause), "{problem:?}");
    }
}
