//! The shapes of the template language. Declared types are in `types.rs`.

use connector_core::manifest::Manifest;
use serde_json::{Value, json};

use super::{field, mapped, problem, shaped, templated};

#[test]
fn the_manuals_example_maps_as_printed() {
    let manual = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/mapping.md"));
    let blocks = |language| manual.split("```").filter_map(move |block: &str| block.strip_prefix(language));
    let mapping = blocks("yaml\n").next().unwrap();
    let mut records = blocks("json\n");
    let pipeline = format!("slug: people\ntransport: {{ kind: push }}\ndelivery: {{ kind: scripted }}\n{mapping}");
    let manifest = Manifest::parse(&format!("pipelines:\n- {}", pipeline.replace('\n', "\n  "))).unwrap();
    assert_eq!(shaped(&manifest.pipelines()[0], records.next().unwrap()).unwrap(), records.next().unwrap().trim());
}

#[test]
fn a_path_gives_its_value_exactly_as_it_arrived() {
    let values = [
        "2.50",
        "1e-7",
        "-0",
        "1E400",
        "9007199254740993",
        "1234567890123456789012345",
        r#""007""#,
        r#""a\u0000b""#,
        r#""Zoé \"😀\"\n""#,
        r#""""#,
        "null",
        "false",
        "[]",
        "{}",
        r#"{"z":[1.10],"a":null}"#,
    ];
    for value in values {
        assert_eq!(field(json!("$.v"), value).unwrap(), value);
    }
}

#[test]
fn constants_objects_and_lists_keep_their_shape() {
    let template = json!({
        "text": "cash", "number": 3, "flag": true, "nothing": null, "empty": [{}, []],
        "price": { "$const": "$5" },
        "whole": { "$const": { "$path": "$.id" } },
        "$$ref": "$.id",
        "pair": ["$.id", { "again": "$.id" }],
        "a \"key\"": "$['group/name']",
    });
    assert_eq!(
        mapped(template, r#"{"id":1,"group/name":"Zoé"}"#).unwrap(),
        concat!(
            r#"{"$ref":1,"a \"key\"":"Zoé","empty":[{},[]],"flag":true,"nothing":null,"number":3,"#,
            r#""pair":[1,{"again":1}],"price":"$5","text":"cash","whole":{"$path":"$.id"}}"#
        )
    );
}

#[test]
fn an_absent_value_stays_absent_and_so_does_what_held_only_that() {
    let template = json!({
        "a": "$.gone", "b": "$.id", "c": { "d": { "e": "$.gone" } }, "f": ["$.gone"],
        "g": ["$.gone", "$.id", "$.id.deeper"], "h": { "$path": "$.gone", "as": "integer" },
    });
    assert_eq!(mapped(template, r#"{"id":1}"#).unwrap(), r#"{"b":1,"g":[1]}"#);
}

#[test]
fn a_template_may_be_one_path_to_an_object() {
    assert_eq!(mapped(json!("$.data"), r#"{"data":{"fee":2.50}}"#).unwrap(), r#"{"fee":2.50}"#);
    assert!(mapped(json!("$.data"), r#"{"data":[1]}"#).unwrap_err().contains("other than an object"));
}

#[test]
fn a_template_meant_for_another_form_fails_and_sends_no_row_of_constants() {
    let template = json!({ "id": "$.id", "programme": "cash", "size": { "$path": "$.size", "default": 1 } });
    assert!(mapped(template, r#"{"other":1}"#).unwrap_err().contains("finds nothing in the record"));
}

#[test]
fn required_fails_and_default_fills_what_is_absent_null_or_empty() {
    for record in [r#"{"id":1}"#, r#"{"id":1,"v":null}"#, r#"{"id":1,"v":""}"#] {
        let reason = mapped(json!({ "name": { "given": { "$path": "$.v", "required": true } } }), record).unwrap_err();
        assert_eq!(reason, "`name.given`: the value at `$.v` is required, but is absent, null or empty");
        let with_default = json!({ "id": "$.id", "v": { "$path": "$.v", "as": "integer", "default": "unknown" } });
        assert_eq!(mapped(with_default, record).unwrap(), r#"{"id":1,"v":"unknown"}"#);
    }
    for present in ["0", "false", "[]", r#"" ""#] {
        assert_eq!(field(json!({ "$path": "$.v", "required": true }), present).unwrap(), present);
        assert_eq!(field(json!({ "$path": "$.v", "default": 9 }), present).unwrap(), present);
    }
}

#[test]
fn lookup_translates_codes_and_fails_an_unknown_one_even_with_a_default() {
    let sex = json!({ "$path": "$.v", "lookup": { "1": "male", "true": [1], "9": null }, "default": "unknown" });
    for (code, value) in [("1", r#""male""#), (r#""1""#, r#""male""#), ("true", "[1]"), ("9", "null")] {
        assert_eq!(field(sex.clone(), code).unwrap(), value);
    }
    assert_eq!(field(sex.clone(), "null").unwrap(), r#""unknown""#);
    let reason = field(sex, r#""CANARY""#).unwrap_err();
    assert_eq!(reason, "`out`: the value at `$.v` is not a code in `lookup`; correct it, or add the code");
    assert_eq!(field(json!({ "$path": "$.v", "lookup": { "": "blank" } }), r#""""#).unwrap(), r#""blank""#);
}

#[test]
fn a_value_is_split_then_looked_up_then_converted() {
    let pieces = json!({ "$path": "$.v", "split": "," });
    assert_eq!(field(pieces.clone(), r#"" teff, ,maize,""#).unwrap(), r#"["teff","maize"]"#);
    assert_eq!(field(pieces.clone(), r#""""#).unwrap(), "[]");
    assert_eq!(field(pieces.clone(), "null").unwrap(), "null");
    assert!(field(pieces, r#"["teff"]"#).unwrap_err().contains("is a list"));
    let all = json!({ "$path": "$.v", "split": " ", "lookup": { "a": "01", "b": "02" }, "as": "integer" });
    assert_eq!(field(all, r#""b a""#).unwrap(), "[2,1]");
}

#[test]
fn join_leaves_out_missing_parts_and_is_absent_when_the_record_gives_none() {
    let template = json!({ "id": "$.id", "v": { "$join": ["HH", "$.a", "$.b"], "separator": "-" } });
    let cases = [
        (r#"{"id":1,"a":"x","b":2.50}"#, r#"{"id":1,"v":"HH-x-2.50"}"#),
        (r#"{"id":1,"a":"","b":["y",null,"z"]}"#, r#"{"id":1,"v":"HH-y-z"}"#),
        (r#"{"id":1,"a":null}"#, r#"{"id":1}"#),
    ];
    for (record, expected) in cases {
        assert_eq!(mapped(template.clone(), record).unwrap(), expected);
    }
    assert_eq!(mapped(template, r#"{"a":{"x":1}}"#).unwrap_err(), "`v`: a part is an object, which cannot be joined");
}

#[test]
fn joined_text_takes_the_options_and_so_do_its_parts() {
    let born = json!({ "$join": ["$.v.d", "$.v.m", "$.v.y"], "separator": "/", "as": "date", "format": "%d/%m/%Y" });
    assert_eq!(field(born, r#"{"d":3,"m":4,"y":1990}"#).unwrap(), r#""1990-04-03""#);
    let id = json!({ "$join": ["$.v.a", { "$path": "$.v.b", "required": true }] });
    assert!(field(id, r#"{"a":1}"#).unwrap_err().starts_with("`out`: the value at `$.v.b` is required"));
}

#[test]
fn each_maps_every_item_with_its_parents_in_reach() {
    let crop = json!({ "crop": "$", "plot": "$parent.n", "member": "$parent.$parent.name", "household": "$root.id" });
    let plot = json!({ "$each": "$.crops", "template": crop });
    let template = json!({ "v": { "$each": "$.members", "template": { "$each": "$.plots", "template": plot } } });
    let record = r#"{"id":7,"members":[{"name":"Zoé","plots":[{"n":1,"crops":["teff"]},{"n":2,"crops":[]}]}]}"#;
    assert_eq!(
        mapped(template, record).unwrap(),
        r#"{"v":[[[{"crop":"teff","household":7,"member":"Zoé","plot":1}],[]]]}"#
    );
}

#[test]
fn each_keeps_empty_null_and_absent_lists_apart() {
    let template = json!({ "id": "$.id", "v": { "$each": "$.v" } });
    for record in [r#"{"id":1,"v":[]}"#, r#"{"id":1,"v":null}"#, r#"{"id":1}"#, r#"{"id":1,"v":[1.0,null]}"#] {
        assert_eq!(mapped(template.clone(), record).unwrap(), record);
    }
    assert_eq!(field(json!({ "$each": "$.v", "default": [] }), "null").unwrap(), "[]");
    assert!(field(json!({ "$each": "$.v", "required": true }), "null").unwrap_err().contains("is required"));
    assert!(field(json!({ "$each": "$.v" }), "1").unwrap_err().contains("`$each` needs a list"));
}

#[test]
fn a_member_that_cannot_be_mapped_fails_the_record_and_is_never_dropped() {
    let members = json!({ "$each": "$.v", "template": { "age": { "$path": "$.age", "as": "integer" } } });
    let wrong_type = field(members.clone(), r#"[{"age":1},{"age":"x"}]"#).unwrap_err();
    assert!(wrong_type.starts_with("`out[].age`: the value at `$.age` is not a whole number"), "{wrong_type}");
    assert!(field(members, r#"[{"age":1},{"years":2}]"#).unwrap_err().contains("finds nothing in an item of `$.v`"));
}

#[test]
fn the_path_alone_decides_between_one_value_and_a_list() {
    let one = r#"[{"k":"a","n":"01"}]"#;
    let two = r#"[{"k":"a","n":"01"},{"k":"a","n":"02"}]"#;
    assert_eq!(field(json!("$.v[-1].n"), two).unwrap(), r#""02""#);
    for many in ["$.v[*].n", "$.v[0:5].n", "$..n"] {
        assert_eq!(field(json!(many), one).unwrap(), r#"["01"]"#);
        assert_eq!(field(json!({ "$path": many, "as": "integer" }), two).unwrap(), "[1,2]");
    }
    let filter = "$.v[?@.k == 'a'].n";
    assert_eq!(field(json!(filter), one).unwrap(), r#""01""#);
    assert!(field(json!(filter), two).unwrap_err().contains("finds several values"));
    assert_eq!(field(json!({ "$each": filter }), one).unwrap(), r#"["01"]"#);
    assert_eq!(field(json!({ "$each": filter }), two).unwrap(), r#"["01","02"]"#);
}

#[test]
fn a_template_that_multiplies_a_record_stops_at_the_limit() {
    let copies = json!({ "v": { "$each": "$.v", "template": { "$each": "$root.v", "template": "$root" } } });
    let record = json!({ "v": vec![0; 20_000] }).to_string();
    assert!(mapped(copies, &record).unwrap_err().contains("over the limit"));
}

#[test]
fn a_wrong_template_is_refused_when_it_is_saved_with_its_key_and_the_fix() {
    let cases: [(Value, &str, &str); 19] = [
        (json!({ "$pth": "$.a" }), ".$pth", "the nearest known key is `$path`"),
        (json!({ "path": "$.a", "as": "string" }), ".path", "written `$path`"),
        (json!({ "$path": "$.a", "requird": true }), ".requird", "the nearest known key is `required`"),
        (json!({ "$path": "$.a", "$const": 1 }), ".$const", "remove it"),
        (json!({ "$path": 1 }), ".$path", "must be a path"),
        (json!("$.a["), "", "is not a JSONPath"),
        (json!("$parent.id"), "", "only inside `$each`"),
        (json!({ "$each": "$.a", "template": "$parent.$parent.id" }), ".template", "further out than the record"),
        (json!({ "$path": "$.a", "as": "int" }), ".as", "use string, integer, number, boolean, date or datetime"),
        (json!({ "$path": "$.a", "format": "%Y" }), ".format", "add `as: date`"),
        (json!({ "$path": "$.a", "as": "date", "format": "dd/mm/yyyy" }), ".format", "write it like %d/%m/%Y"),
        (json!({ "$path": "$.a", "as": "date", "format": "%d/%m/%y" }), ".format", "two-digit year"),
        (json!({ "$path": "$.a", "as": "date", "format": "%Y-%m" }), ".format", "a year, a month and a day"),
        (json!({ "$path": "$.a", "required": "yes" }), ".required", "true or false"),
        (json!({ "$path": "$.a", "required": true, "default": 1 }), ".required", "remove one of the two"),
        (json!({ "$path": "$.a", "default": "$.b" }), ".default", "cannot be a path"),
        (json!({ "$path": "$.a", "split": "" }), ".split", "the text between the pieces"),
        (json!({ "$path": "$.a", "lookup": ["a"] }), ".lookup", "a table of codes"),
        (json!({ "$join": ["a", "b"] }), ".$join", "with a path among them"),
    ];
    for (wrong, key, hint) in cases {
        let problem = problem(&templated(json!({ "out": wrong })));
        assert_eq!(problem.key, format!("mapping.template.out{key}"));
        assert!(problem.message.contains(hint), "{problem}");
    }
    for no_object in [json!({}), json!(["$.a"]), json!("text"), json!({ "$each": "$.a" })] {
        assert!(problem(&templated(no_object)).message.contains("a template is an object"));
    }
}

#[test]
fn a_lone_repeat_is_a_list_of_one_under_each_and_after_a_name() {
    let lone = r#"{"name":"Zoé","home":{"name":"Kivuli"}}"#;
    let names = r#"["Zoé"]"#;
    assert_eq!(field(json!({ "$each": "$.v", "template": "$.name" }), lone).unwrap(), names);
    assert_eq!(field(json!("$.v[*].name"), lone).unwrap(), names);
    assert_eq!(field(json!("$['v'][ * ]"), r#""Zoé""#).unwrap(), names);
    assert_eq!(field(json!({ "$each": "$.v" }), "{}").unwrap(), "[]");
    assert_eq!(field(json!("$.v.*.name"), lone).unwrap(), r#"["Kivuli"]"#);
    assert_eq!(field(json!("$.v..[*]"), r#"{"*":1,"b":2}"#).unwrap(), "[1,2]");
    assert_eq!(field(json!("$.v['*'].*"), r#"{"*":{"a":1}}"#).unwrap(), "[1]");
}
