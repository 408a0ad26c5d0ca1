use connector_core::PipelineSpec;
use connector_core::model::PluginSpec;

use super::{people, problem, shaped};

fn with_expression(expression: &str) -> PipelineSpec {
    people().mapping(PluginSpec::new("jmespath").with("expression", expression))
}

/// The JSON that an expression gives for a record.
fn search(expression: &str, record: &str) -> Result<String, String> {
    let output = shaped(&with_expression(&format!("{{a: 'kept', v: {expression}}}")), record)?;
    Ok(output.strip_prefix(r#"{"a":"kept","v":"#).and_then(|rest| rest.strip_suffix('}')).unwrap().to_owned())
}

#[test]
fn results_agree_with_pythons_jmespath() {
    let record = r#"{"id":"007","n":[1,2,3],"f":[1.5,2.5],"none":[],"neg":-3,"half":-2.5,"name":"Zoé",
        "big":9007199254740993,"tiny":1e-7,"people":[{"name":"b","age":30},{"name":"a","age":9},{"name":"c"}],
        "o":{"a":1,"b":"é"},"t":true,"z":0,"e":""}"#;
    // What jmespath 1.1.0 for Python gives, written by `json.dumps`.
    let cases = [
        ("sum(n)", "6"),
        ("sum(f)", "4.0"),
        ("sum(none)", "0"),
        ("avg(n)", "2.0"),
        ("avg(none)", "null"),
        ("abs(neg)", "3"),
        ("abs(half)", "2.5"),
        ("ceil(half)", "-2"),
        ("floor(half)", "-3"),
        ("max(n)", "3"),
        ("min(f)", "1.5"),
        ("length(name)", "3"),
        ("length(n)", "3"),
        ("to_number(id)", "7"),
        ("to_number(' +4.5 ')", "4.5"),
        ("to_number('1e3')", "1000.0"),
        ("to_number('four')", "null"),
        ("to_number(t)", "null"),
        ("to_string(sum(n))", r#""6""#),
        ("to_string(avg(n))", r#""2.0""#),
        ("to_string(tiny)", r#""1e-07""#),
        ("to_string(o)", r#""{\"a\":1,\"b\":\"\\u00e9\"}""#),
        ("to_string(name)", r#""Zoé""#),
        ("to_string(missing)", r#""null""#),
        ("to_string(t)", r#""true""#),
        ("big == `9007199254740992`", "false"),
        ("sum([big, `1`])", "9007199254740994"),
        ("'a' < 'b'", "true"),
        ("people[?age < `18`].name", r#"["a"]"#),
        ("people[*].age", "[30,9]"),
        ("sort_by(people, &name)[].name", r#"["a","b","c"]"#),
        ("max_by(people[:2], &age).name", r#""b""#),
        ("map(&age, people)", "[30,9,null]"),
        ("n[::-1]", "[3,2,1]"),
        ("n[-1]", "3"),
        ("[n, f][]", "[1,2,3,1.5,2.5]"),
        ("z || 'none'", "0"),
        ("e || 'none'", r#""none""#),
        ("none || 'none'", r#""none""#),
        ("!t", "false"),
        ("not_null(missing, z)", "0"),
        ("join('-', [id, name])", r#""007-Zoé""#),
        ("reverse(name)", r#""éoZ""#),
        ("contains(n, `2`)", "true"),
        ("starts_with(id, '00')", "true"),
        ("merge(o, {a: t})", r#"{"a":true,"b":"é"}"#),
        ("keys(o)", r#"["a","b"]"#),
        ("to_array(id)", r#"["007"]"#),
        ("type(big)", r#""number""#),
        ("missing.deeper", "null"),
        ("`1` == `1.0`", "true"),
        ("sort(['b','a','é','Z'])", r#"["Z","a","b","é"]"#),
        ("contains(name, 'é')", "true"),
        ("n[?@ > `1`] | [0]", "2"),
    ];
    for (expression, expected) in cases {
        assert_eq!(search(expression, record).as_deref(), Ok(expected), "{expression}");
    }
}

#[test]
fn numbers_that_pass_through_keep_their_digits() {
    let numbers = "[2.50,2.5,1e-7,-0,1E400,1234567890123456789012345,1234567890123456789012346,0.10000000000000000001]";
    let record = format!(r#"{{"v":{numbers}}}"#);
    assert_eq!(search("v", &record).unwrap(), numbers);
    let reordered = search("[v[6], v[1], v[5], v[0]]", &record).unwrap();
    assert_eq!(reordered, "[1234567890123456789012346,2.5,1234567890123456789012345,2.50]");
    let id = r#"{"id":1234567890123456789012345}"#;
    assert_eq!(search("to_string(id)", id).unwrap(), r#""1234567890123456789012345""#);
}

#[test]
fn a_number_that_would_be_rounded_fails_the_record() {
    let record = r#"{"text":"1234567890123456789012345","id":1234567890123456789012345,"top":18446744073709551615}"#;
    for expression in ["to_number(text)", "sum([id, `1`])", "abs(id)", "ceil(id)", "sum([top, top])"] {
        let reason = search(expression, record).unwrap_err();
        assert!(reason.contains("with a template instead") && !reason.contains("12345"), "{expression}: {reason}");
    }
}

#[test]
fn an_expression_must_give_an_object_with_something_in_it() {
    let record = r#"{"name":"CANARY","list":[1,2]}"#;
    let cases = [
        ("name", "other than an object"),
        ("missing", "finds nothing"),
        ("{a: missing, b: gone}", "finds nothing"),
        ("{a: abs(name)}", "fails at character"),
        ("{a: list[1::2147483647]}", "check its slices"),
    ];
    for (expression, cause) in cases {
        let reason = shaped(&with_expression(expression), record).unwrap_err();
        assert!(reason.contains(cause) && !reason.contains("CANARY"), "{expression}: {reason}");
    }
}

#[test]
fn a_wrong_expression_is_refused_when_it_is_saved() {
    let too_deep = format!("{}a{}", "[".repeat(50_000), "]".repeat(50_000));
    let cases = [
        ("{a: b", "this is not JMESPath"),
        (too_deep.as_str(), "this is not JMESPath"),
        ("{a: b[?c == to_numbr(d)]}", "there is no function `to_numbr`; the nearest is `to_number`"),
    ];
    for (expression, cause) in cases {
        let problem = problem(&with_expression(expression));
        assert_eq!(problem.key, "mapping.expression");
        assert!(problem.message.contains(cause), "{problem}");
    }
}

#[test]
fn integers_of_over_64_bits_are_compared_exactly() {
    let record = r#"{"a":1234567890123456789012346,"b":1234567890123456789012345,"c":1234567890123456789012346,
        "least":-9223372036854775808,"less":-9223372036854775809,"round":1e22,"near":9999999999999999999999}"#;
    let cases = [
        ("[a == b, a == c, a > b, contains([b], a)]", "[false,true,true,false]"),
        ("[least == less, less < least, near < round]", "[false,true,true]"),
        ("sort([a, b])", "[1234567890123456789012345,1234567890123456789012346]"),
        ("[max([b, a]), round]", "[1234567890123456789012346,1e22]"),
    ];
    for (expression, expected) in cases {
        assert_eq!(search(expression, record).as_deref(), Ok(expected), "{expression}");
    }
    assert!(problem(&with_expression("{is: a == `1234567890123456789012345`}")).message.contains("as text"));
    assert_eq!(search("[a < `1e30`, near < `1e22`]", record).unwrap(), "[true,true]");
}

#[test]
fn text_functions_are_those_of_the_community_specification() {
    let record = r#"{"name":"\u00a0 Éva ß\n","path":"a--b--c--d","none":null}"#;
    let cases = [
        ("lower('ΟΔΟΣ É')", r#""οδος é""#),
        ("upper(trim(name))", r#""ÉVA SS""#),
        ("trim(' a  b ', '')", r#""a  b""#),
        ("trim(path, 'd-a')", r#""b--c""#),
        ("split(path, '--')", r#"["a","b","c","d"]"#),
        ("split(path, '--', `2`)", r#"["a","b","c--d"]"#),
        ("split(path, '--', `0`)", r#"["a--b--c--d"]"#),
        ("split(',', ',')", r#"["",""]"#),
        ("split('éva', '')", r#"["é","v","a"]"#),
        ("split('éva', '', `1`)", r#"["é","va"]"#),
        ("split('', '')", "[]"),
        ("replace(path, '--', '.')", r#""a.b.c.d""#),
        ("replace(path, '--', '.', `1`)", r#""a.b--c--d""#),
        ("replace(path, '.', '', `0`)", r#""a--b--c--d""#),
        ("lower(none || '')", r#""""#),
    ];
    for (expression, expected) in cases {
        assert_eq!(search(expression, record).as_deref(), Ok(expected), "{expression}");
    }
    let wrong =
        ["lower(none)", "upper(path, path)", "trim()", "split(path, '-', `-1`)", "replace(path, 'a', 'b', `1.5`)"];
    for expression in wrong {
        assert!(!search(expression, record).expect_err(expression).contains("a--b"));
    }
    let long = format!(r#"{{"v":"{}"}}"#, "a".repeat(100_000));
    assert!(search("replace(v, 'a', v)", &long).unwrap_err().contains("would grow larger"));
}
