//! JSONPath's filters and slices.

use serde_json::json;

use super::{field, problem, templated};

#[track_caller]
fn selects(path: &str, value: &str, expected: &str) {
    assert_eq!(field(json!({ "$each": path }), value).unwrap_or("[]".into()), expected, "{path}");
}

#[test]
fn a_filter_works_directly_on_the_item_of_another() {
    selects("$.v[?@[?@ < 5]]", "[[40,38],[31,2],7]", "[[31,2]]");
    selects("$.v[?count(@[?@.age < 18]) == 2].*.age", r#"[[{"age":3},{"age":9}],[{"age":1}]]"#, "[3,9]");
}

#[test]
fn a_filter_compares_values_by_what_they_mean() {
    let pairs = r#"[{"id":1,"a":{"x":1,"y":[2.50]},"b":{"y":[25e-1],"x":1.0}}, {"id":2,"a":{"x":1},"b":{"y":1}},
        {"id":3,"a":1234567890123456789012345,"b":1234567890123456789012346}, {"id":4}, {"id":5,"a":null},
        {"id":6,"a":-0,"b":0.0}, {"id":7,"a":-10,"b":-9.5}, {"id":8,"a":"é","b":"z"}, {"id":9,"a":1,"b":"1"}]"#;
    for (sign, ids) in [("==", "[1,4,6]"), ("!=", "[2,3,5,7,8,9]"), ("<", "[3,7]"), (">=", "[1,4,6,8]")] {
        selects(&format!("$.v[?@.a {sign} @.b].id"), pairs, ids);
    }
}

#[test]
fn a_filter_has_the_functions_of_the_standard() {
    let names = r#"["Zoé","Zo\n","Zoéline",7]"#;
    selects("$.v[?match(@, 'Zo.|x')]", names, r#"["Zoé"]"#);
    selects("$.v[?search(@, $.v[0]) && !(length(@) == 3)]", names, r#"["Zoéline"]"#);
    selects("$.v[?value(@..n) == 1]", r#"[{"a":{"n":1}},{"n":1,"a":{"n":1}}]"#, r#"[{"a":{"n":1}}]"#);
}

#[test]
fn a_slice_counts_from_either_end() {
    for (slice, expected) in
        [("1:", "[1,2,3]"), (":-1:2", "[0,2]"), ("::-1", "[3,2,1,0]"), ("9:0:-2", "[3,1]"), ("::0", "[]")]
    {
        selects(&format!("$.v[{slice}]"), "[0,1,2,3]", expected);
    }
}

#[test]
fn a_filter_that_could_only_miss_is_refused_when_saved() {
    for filter in ["length(@.*) == 1", "length(@)", "match(@, '(')", "in(@, $.v)", "@ == 1234567890123456789012345"] {
        let problem = problem(&templated(json!({ "out": format!("$.v[?{filter}]") })));
        assert_eq!(problem.key, "mapping.template.out", "{filter}");
    }
}
