//! A build has one validator or the other, so only here can the two be compared.

use serde_json::json;

use super::all_drafts::AllDrafts;
use super::draft7::Draft7;
use super::schema::validator;
use crate::Json;

#[test]
fn both_validators_give_the_same_verdicts_and_quote_no_value() {
    let cases = [
        (
            json!({ "type": "integer" }),
            "[4, -4, 4.0, 18446744073709551615, 1234567890123456789012345]",
            r#"[4.5, "CANARY", null]"#,
        ),
        (json!({ "type": ["string", "null"], "maxLength": 3 }), r#"["Zoé", null]"#, r#"["CANARY", 1]"#),
        (json!({ "minimum": 1, "exclusiveMaximum": 30 }), "[1, 29.5]", "[0, 30, 7654321]"),
        (json!({ "multipleOf": 5 }), "[0, 15, 15.0]", "[7654321, 2.5]"),
        (json!({ "enum": ["F", "M", 1] }), r#"["F", 1, 1.0]"#, r#"["CANARY", "f", true]"#),
        (json!({ "const": 2.5 }), "[2.5, 2.50]", "[7654321]"),
        (json!({ "pattern": "^[0-9]{3}$" }), r#"["007"]"#, r#"["CANARY", "٠٠٧"]"#),
        (json!({ "format": "date" }), r#"["2024-02-29"]"#, r#"["2026-02-29", "CANARY", "1/2/2026"]"#),
        (json!({ "format": "date-time" }), r#"["2026-03-01T10:00:00.000Z"]"#, r#"["2026-03-01T10:00:00", "CANARY"]"#),
        (json!({ "format": "email" }), r#"["a@example.org"]"#, r#"["CANARY"]"#),
        (json!({ "format": "uuid" }), r#"["2eb8aa08-aa98-11ea-b4aa-73b441d16380"]"#, r#"["CANARY"]"#),
        (json!({ "format": "ipv4" }), r#"["127.0.0.1"]"#, r#"["127.0.0.256"]"#),
        (
            json!({ "items": { "required": ["a"] }, "uniqueItems": true }),
            r#"[[], [{"a":1}]]"#,
            r#"[[{}], [{"a":1},{"a":1}]]"#,
        ),
        (json!({ "properties": { "a": true }, "additionalProperties": false }), r#"[{"a":1}]"#, r#"[{"b":"CANARY"}]"#),
        (json!({ "oneOf": [{ "type": "integer" }, { "minimum": 2 }] }), "[1, 2.5]", "[7654321, 1.5]"),
        (
            json!({ "if": { "type": "string" }, "then": { "minLength": 9 }, "else": { "not": {} } }),
            r#"["long enough"]"#,
            r#"["CANARY", 1]"#,
        ),
        (json!({ "dependencies": { "a": ["b"] } }), r#"[{"a":1,"b":1}, {}]"#, r#"[{"a":"CANARY"}]"#),
        (json!({ "type": "array", "items": { "$ref": "#/properties/v" } }), "[[[], [[]]]]", r#"[[["CANARY"]]]"#),
    ];
    for (rule, valid, invalid) in cases {
        let schema = json!({ "properties": { "v": rule } });
        for judge in [validator::<Draft7>(&schema), validator::<AllDrafts>(&schema)] {
            let judge = judge.unwrap();
            let verdicts = |values: &str| -> Vec<_> {
                let values: Vec<Json> = serde_json::from_str(values).unwrap();
                values.iter().map(|v| judge.validate(&Json::from_valid(format!(r#"{{"v":{}}}"#, v.as_str())))).collect()
            };
            assert!(verdicts(valid).iter().all(Result::is_ok), "{rule}: {:?}", verdicts(valid));
            for verdict in verdicts(invalid) {
                let reason = verdict.expect_err(&rule.to_string());
                assert!(
                    reason.starts_with("`v") && !reason.contains("CANARY") && !reason.contains("7654321"),
                    "{reason}"
                );
            }
        }
    }
}

#[test]
fn what_valico_would_misjudge_is_refused_by_name_without_the_other_judge() {
    let cases = [
        (json!({ "multipleOf": 0.01 }), "multipleOf"),
        (json!({ "prefixItems": [true] }), "prefixItems"),
        (json!({ "maximum": 9_007_199_254_740_992_u64 }), "maximum"),
        (json!({ "format": "time" }), "format"),
        (json!({ "pattern": "^\\d+$" }), "pattern"),
        (json!({ "$ref": "#", "required": ["a"] }), "$ref"),
    ];
    for (rule, keyword) in cases {
        let schema = json!({ "properties": { "v": rule } });
        let error = validator::<Draft7>(&schema).err().unwrap();
        assert_eq!(error.problems()[0].key, format!("properties.v.{keyword}"));
        assert!(error.to_string().contains("`jsonschema` feature"));
        assert!(validator::<AllDrafts>(&schema).is_ok());
    }
}
