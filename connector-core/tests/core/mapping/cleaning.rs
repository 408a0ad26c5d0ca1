//! `trim`, `case`, `replace` and `extract`.

use serde_json::{Value, json};

use super::{at_v, field, mapped, refused};

/// The JSON that these options make of a text.
#[track_caller]
fn cleaned(options: &Value, text: &str) -> Result<Value, String> {
    field(at_v(options), &json!(text).to_string()).map(|json| json.parse().unwrap())
}

fn replace(pattern: &str, with: &str) -> Value {
    json!({ "replace": { "pattern": pattern, "with": with } })
}

#[test]
fn trim_drops_outer_spaces_and_folds_inner_ones_of_any_kind() {
    assert_eq!(cleaned(&json!({ "trim": true }), "\u{a0} a \t\r\n b\u{3000}c ").unwrap(), "a b c");
    let pasted = "\u{feff}\u{200f} a\u{200b}b\u{200c} \u{202a}c\u{202c}";
    assert_eq!(cleaned(&json!({ "trim": true }), pasted).unwrap(), "a\u{200b}b\u{200c} c");
    assert_eq!(cleaned(&json!({ "trim": false }), " a  b ").unwrap(), " a  b ");
}

#[test]
fn case_is_right_in_any_script() {
    let cases = [
        ("upper", "straße éva ǆ иван", "STRASSE ÉVA Ǆ ИВАН"),
        ("lower", "ΟΔΥΣΣΕΑΣ ÉVA ALİ", "οδυσσεας éva ali"),
        ("title", "éva  DIALLO-ba (j.r.)", "Éva  Diallo-Ba (J.R.)"),
        ("title", "o'neil N’DIAYE NG'ANG'A sa'id 'abd", "O'Neil N’Diaye Ng'ang'a Sa'id 'Abd"),
        ("title", "ǆemal ǄEMAL ßa ﬁona ᾳδω", "ǅemal ǅemal Ssa Fiona ᾼδω"),
        ("title", "ΟΔΥΣΣΕΑΣ ΩΣ WEISS weiß İPEK ALİ", "Οδυσσεας Ως Weiss Weiß İpek Ali"),
        ("title", "e\u{301}VA ọ\u{300}ṢUN oʻzbek ʻiolani", "E\u{301}va Ọ\u{300}ṣun Oʻzbek ʻIolani"),
        ("title", "გიორგი አበበ محمد 3RD", "გიორგი አበበ محمد 3rd"),
    ];
    for (case, text, expected) in cases {
        assert_eq!(cleaned(&json!({ "case": case }), text).unwrap(), expected);
    }
}

#[test]
fn replace_changes_every_match_and_may_use_groups() {
    assert_eq!(cleaned(&replace("[^0-9+]", ""), "+254 (0)71-23").unwrap(), "+25407123");
    assert_eq!(cleaned(&replace("^0(7)", "+254$1x"), "0712").unwrap(), "+2547x12");
    assert_eq!(cleaned(&replace(r"(?<a>\w+), (\w+)(!)?", "$2 ${a}$3 $$"), "Ba, Éva").unwrap(), "Éva Ba $");
}

#[test]
fn replace_is_bounded_in_size_and_in_time() {
    let grown = cleaned(&replace(".", &"x".repeat(5000)), &"a".repeat(1000));
    assert!(grown.unwrap_err().contains("grows past the limit"));
    let many = replace("A", "b");
    assert_eq!(cleaned(&many, &"A".repeat(16_000)).unwrap(), "b".repeat(16_000));
    assert!(cleaned(&many, &"A".repeat(1_000_000)).unwrap_err().contains("too long for `replace`"));
    let backtracking = "a".repeat(5000) + "!";
    assert_eq!(cleaned(&replace("^(a+)+$", ""), &backtracking).unwrap(), backtracking);
}

#[test]
fn extract_keeps_the_first_group_and_no_match_fails_even_with_a_default() {
    let code = json!({ "extract": r"\((\d+)\)|none", "default": "0" });
    assert_eq!(cleaned(&code, "Kisi (042) (7)").unwrap(), "042");
    for (text, how) in [("CANARY", ""), ("none", " with its first group")] {
        let reason = format!("`out`: the value at `$.v` does not match `extract`{how}; correct it, or the pattern");
        assert_eq!(cleaned(&code, text).unwrap_err(), reason);
    }
}

#[test]
fn the_steps_run_in_order_on_each_piece() {
    let all = json!({
        "split": ";", "trim": true, "case": "upper", "replace": { "pattern": "^NO [A-Z]|^-$", "with": "" },
        "extract": "^-(.)", "lookup": { "A": "01", "B": "02" }, "as": "integer",
    });
    assert_eq!(cleaned(&all, " no   x-a ; - ;no y-b").unwrap(), json!([1, 2]));
    let name = json!({ "name": { "$join": ["$.a", "$.b"], "separator": " ", "trim": true, "case": "title" } });
    assert_eq!(mapped(name, r#"{"a":" éva ","b":"BA"}"#).unwrap(), r#"{"name":"Éva Ba"}"#);
}

#[test]
fn a_value_that_is_cleaned_away_is_missing_and_no_pattern_sees_it() {
    let with = |key: &str, value: Value| {
        let options = json!({ "trim": true, "replace": { "pattern": "^", "with": "+" }, "extract": "(x)", key: value });
        cleaned(&options, "  ")
    };
    assert_eq!(with("optional", json!(true)).unwrap(), "");
    assert_eq!(with("default", json!("none")).unwrap(), "none");
    assert_eq!(with("as", json!("integer")).unwrap(), Value::Null);
    assert_eq!(with("lookup", json!({ "": "blank" })).unwrap(), "blank");
    assert!(with("required", json!(true)).unwrap_err().contains("is required, but is empty once it is cleaned"));
}

#[test]
fn a_number_is_cleaned_as_its_digits_and_null_stays() {
    let trimmed = at_v(&json!({ "trim": true }));
    assert_eq!(field(trimmed.clone(), "2.50").unwrap(), r#""2.50""#);
    assert_eq!(field(trimmed.clone(), "null").unwrap(), "null");
    assert!(field(trimmed, "[1]").unwrap_err().contains("where text or a number is needed"));
    assert_eq!(field(at_v(&json!({ "trim": true, "as": "number", "decimal": "," })), "1.234").unwrap(), "1.234");
}

#[test]
fn wrong_options_are_refused_when_they_are_saved() {
    refused(&[
        (json!({ "trim": "yes" }), "trim", "true or false"),
        (json!({ "case": "Title" }), "case", "upper, lower or title"),
        (json!({ "replace": "a" }), "replace", "such as { pattern"),
        (json!({ "replace": { "pattern": "a" } }), "replace.with", "required"),
        (json!({ "replace": { "pattern": "a", "whith": "" } }), "replace.whith", "`with`"),
        (replace("", "a"), "replace.pattern", "is empty"),
        (replace("(a", ""), "replace.pattern", "unclosed group"),
        (replace("a(?=b)", ""), "replace.pattern", "look-around"),
        (replace(r"(\w{500}){500}", ""), "replace.pattern", "too large"),
        (replace("(a)", "$2"), "replace.with", "`$2` is no group"),
        (replace("(a)", "US$"), "replace.with", "$$ for a dollar sign"),
        (replace("(a)", r"\1"), "replace.with", "write $1"),
        (json!({ "extract": "[0-9]+" }), "extract", "has no group"),
    ]);
}

#[test]
fn a_list_that_cleaning_leaves_with_no_piece_is_missing() {
    let digits =
        |key: &str, value: Value| json!({ "split": ",", "replace": { "pattern": "[^0-9]", "with": "" }, key: value });
    assert!(cleaned(&digits("required", json!(true)), "n/a").unwrap_err().contains("empty in every piece"));
    assert_eq!(cleaned(&digits("default", json!("none")), "n/a, -").unwrap(), "none");
    assert_eq!(cleaned(&json!({ "split": ",", "default": "none" }), ", ,").unwrap(), "none");
    assert_eq!(cleaned(&digits("default", json!("none")), "n/a, 7").unwrap(), json!(["7"]));
    assert_eq!(cleaned(&digits("required", json!(false)), "n/a").unwrap(), json!([]));
}
