use serde_json::{Value, json};

use super::{people, problem, shaped, templated};

fn judge(schema: &Value, record: &str) -> Result<String, String> {
    shaped(&people().schema(schema.clone()), record)
}

#[test]
fn the_schema_judges_the_mapped_record() {
    let spec = templated(json!({ "national_id": "$.id", "size": "$.size" }))
        .schema(json!({ "type": "object", "required": ["national_id"] }));
    assert_eq!(shaped(&spec, r#"{"id":1}"#).unwrap(), r#"{"national_id":1}"#);
    assert_eq!(shaped(&spec, r#"{"national_id":1,"size":2}"#).unwrap_err(), "`national_id`: it is required");
}

#[test]
fn decimals_pass_multiple_of_and_keep_their_digits() {
    let schema = json!({ "additionalProperties": { "multipleOf": 0.01 } });
    let record = r#"{"grant":19.99,"fee":2.50}"#;
    assert_eq!(judge(&schema, record).unwrap(), record);
    assert!(judge(&schema, r#"{"grant":19.995}"#).unwrap_err().starts_with("`grant`: "));
}

#[test]
fn a_reason_names_at_most_five_faults_and_each_only_once() {
    let members = json!({ "properties": { "members": { "items": { "required": ["age"] } } } });
    assert_eq!(judge(&members, r#"{"members":[{},{},{}]}"#).unwrap_err(), "`members[].age`: it is required");
    let reason = judge(&json!({ "required": ["a", "b", "c", "d", "e", "f"] }), r#"{"z":1}"#).unwrap_err();
    assert!(reason.ends_with("`e`: it is required; and more"), "{reason}");
}

#[test]
fn later_keywords_and_rules_beside_a_reference_are_enforced() {
    let schemas = [
        json!({ "dependentRequired": { "a": ["b"] } }),
        json!({ "unevaluatedProperties": false, "properties": { "b": true } }),
        json!({ "$defs": { "any": true }, "$ref": "#/$defs/any", "required": ["b"] }),
    ];
    for schema in schemas {
        assert!(judge(&schema, r#"{"b":1}"#).is_ok(), "{schema}");
        assert!(judge(&schema, r#"{"a":1}"#).is_err(), "{schema}");
    }
}

#[test]
fn a_schema_may_refer_to_itself_from_inside_the_record() {
    let family = json!({ "required": ["name"], "properties": { "children": { "items": { "$ref": "#" } } } });
    assert!(judge(&family, r#"{"name":"a","children":[{"name":"b"}]}"#).is_ok());
    let reason = judge(&family, r#"{"name":"a","children":[{"name":"b","children":[{}]}]}"#).unwrap_err();
    assert_eq!(reason, "`children[].children[].name`: it is required");
}

#[test]
fn a_schema_that_would_check_nothing_or_never_finish_is_refused_when_it_is_saved() {
    let cycle = json!({ "definitions": { "a": { "allOf": [{ "$ref": "#/definitions/a" }] } } });
    let cases = [
        (json!("object"), "schema", "a schema is an object"),
        (json!({ "$ref": "#/definitions/gone" }), "schema.$ref", "points at no schema"),
        (json!({ "$ref": "https://schemas.example/a.json" }), "schema.$ref", "nothing is fetched"),
        (json!({ "$ref": "#" }), "schema", "go round in a circle"),
        (cycle, "schema.definitions.a", "go round in a circle"),
        (json!({ "requierd": ["a"] }), "schema.requierd", "write `required`"),
        (json!({ "items": { "min_length": 1 } }), "schema.items.min_length", "write `minLength`"),
        (json!({ "format": "phone" }), "schema.format", "would not be checked"),
        (json!({ "type": "text" }), "schema.type", "not valid in a schema"),
        (json!({ "pattern": "(" }), "schema.pattern", "not valid in a schema"),
    ];
    for (schema, key, cause) in cases {
        let problem = problem(&people().schema(schema));
        assert!(problem.key.starts_with(key) && problem.message.contains(cause), "{problem}");
    }
}

#[test]
fn annotations_and_fields_named_like_keywords_are_left_alone() {
    let schema =
        json!({ "title": "People", "x-owner": "MIS", "properties": { "format": { "type": "string" }, "typ": true } });
    assert!(judge(&schema, r#"{"format":"long"}"#).is_ok());
}
