use connector_core::Json;
use connector_core::deliverer::canonical_json;

fn canonical(text: &str) -> Result<String, String> {
    canonical_json(&Json::from_text(text).unwrap()).map_err(|error| error.to_string())
}

#[test]
fn canonical_json_is_what_the_registrys_serialiser_writes() {
    // What orjson gives, with sorted keys, for what Python's `json` reads.
    let cases = [
        ("[2.50, 1.0, 100e-2, 1e2, 0e9, -0.0, -0]", "[2.5,1.0,1.0,100.0,0.0,-0.0,0]"),
        ("[1E-5, 0.000001, 1e-7, 5e-324]", "[0.00001,1e-6,1e-7,5e-324]"),
        (
            "[1e15, 123456789012345.6, 0.30000000000000004]",
            "[1000000000000000.0,123456789012345.6,0.30000000000000004]",
        ),
        ("[18446744073709551615, -9223372036854775808]", "[18446744073709551615,-9223372036854775808]"),
        (r#""\u00e9\/\u0000\b\u001F\u007f\u2028\ud83d\ude00""#, "\"é/\\u0000\\b\\u001f\u{7f}\u{2028}😀\""),
        (
            r#"{"😀":1, "～":2, "é":3, "b":4, "B":5, "9":6, "10":7}"#,
            r#"{"10":7,"9":6,"B":5,"b":4,"é":3,"～":2,"😀":1}"#,
        ),
        (r#"{"a":1, "b":{"z":[], "y":{}}, "a":2}"#, r#"{"a":2,"b":{"y":{},"z":[]}}"#),
    ];
    for (text, expected) in cases {
        assert_eq!(canonical(text).unwrap(), expected);
    }
}

#[test]
fn a_number_that_the_registry_would_refuse_or_change_has_no_canonical_form() {
    let numbers = ["18446744073709551616", "-9223372036854775809", "0.10000000000000000001", "1e400", "1e-400", "1e16"];
    for number in numbers {
        let reason = canonical(&format!(r#"{{"members":[{{"nid":{number}}}]}}"#)).unwrap_err();
        assert!(reason.starts_with("`members[].nid` is ") && reason.ends_with("with `as: string`"), "{reason}");
    }
}
