use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Item, check, read, records, refusal, reject_at, utf16};

fn plain(body: impl AsRef<[u8]>) -> Vec<Item> {
    read(json!({}), "body", body)
}

#[test]
fn an_array_is_its_items_and_an_object_is_one_record() {
    assert_eq!(records(plain(r#"[{"a":1}, {"a":2}]"#)), [r#"{"a":1}"#, r#"{"a":2}"#]);
    assert_eq!(records(plain(r#" {"a":[{"b":1}]} "#)), [r#"{"a":[{"b":1}]}"#]);
    assert_eq!(plain("[]"), []);
}

#[test]
fn json_reads_the_same_however_it_was_saved() {
    let clean = ["{\"fee\":2.50,\"name\":\"Zoé\"}", "{\"nid\":123456789012345678901234}"];
    let array = format!("[{}]", clean.join(",\n"));
    let lines = clean.join("\n");
    let joined = format!("\u{feff}{}\r\n\r\n\u{feff}{}\r\n", clean[0], clean[1]);
    let texts = [format!("\u{feff}{array}"), lines.replace('\n', "\r"), joined, lines.clone()];
    for body in texts.map(String::into_bytes).into_iter().chain([utf16(&array), utf16(&lines)]) {
        for name in ["body", "body.json", "body.jsonl"] {
            assert_eq!(records(read(json!({}), name, &body)), clean, "{name}");
        }
    }
}

#[test]
fn a_bad_line_costs_only_itself_and_names_its_row() {
    let items = plain(b"{\"a\":1}\n\n{\"a\":\n[1]\n{\"a\":\"\xe9\"}\n{\"a\":\"\\ud800\"}\n{\"a\":2}");
    for (row, cause) in [(3, "not JSON"), (4, "is a list"), (5, "not UTF-8"), (6, "surrogate")] {
        assert!(reject_at(&items, row).contains(cause), "{items:?}");
    }
    assert_eq!(items[5..], [(7, Ok(r#"{"a":2}"#.to_owned()))]);
}

#[test]
fn a_body_that_is_no_json_is_one_reject_that_names_what_it_is() {
    let bodies: [(&[u8], &str); 8] = [
        (b"", "empty"),
        (b"// CANARY\n[\n{\n}\n]", "remove any comment"),
        (b"\x1f\x8b\x08\0", "gzip"),
        (b"<!DOCTYPE html>", "HTML"),
        (b"id,name\n1,CANARY", "format.kind"),
        (b"[\n{\"a\":\"CANARY\"},\n{\"a\":2}", "line 3"),
        (b"[\n{\"a\":\"\xe9\"}\n]", "not UTF-8 at line 2"),
        (b"[\0{\0}\0]\0", "UTF-16"),
    ];
    for (body, cause) in bodies {
        let reason = refusal(plain(body));
        assert!(reason.contains(cause) && !reason.contains("CANARY"), "{reason}");
    }
}

#[test]
fn records_path_opens_each_item_and_each_line() {
    let envelopes =
        [r#"{"data":{"items":[{"a":1},{"a":2}]}}"#, r#"{"data":{"items":[]}}"#, r#"{"data":{"items":[{"a":3}]}}"#];
    for path in ["data.items", "$.data.items", "$.data.items[*]", "$.data.items[?@.a > 0]"] {
        for body in [envelopes.join("\n"), format!("[{}]", envelopes.join(","))] {
            let items = read(json!({ "records_path": path }), "body", body);
            assert_eq!(records(items), [r#"{"a":1}"#, r#"{"a":2}"#, r#"{"a":3}"#], "{path}");
        }
    }
}

#[test]
fn a_records_path_that_misses_is_a_reject_and_never_silence() {
    for (body, found) in [(r#"{"rows":[]}"#, "nothing"), (r#"{"data":null}"#, "null"), (r#"{"data":{}}"#, "an object")]
    {
        let reason = refusal(read(json!({ "records_path": "data" }), "body", body));
        assert!(reason.starts_with(&format!("`records_path` `data` finds {found}")), "{reason}");
    }
}

#[test]
fn each_member_is_a_record_that_carries_its_parent_less_the_list() {
    let settings = json!({ "each": { "path": "$.members", "parent_as": "household" } });
    let body = r#"[{"hh":1,"members":[{"n":"a"},5,{},{"household":0}]}, {"hh":2}, {"hh":3,"members":"a b"}]"#;
    let items = read(settings, "body", body);
    let taken: Vec<_> = items.iter().filter_map(|(_, item)| item.as_deref().ok()).collect();
    assert_eq!(taken, [r#"{"n":"a","household":{"hh":1}}"#, r#"{"household":{"hh":1}}"#]);
    let reasons: Vec<_> = items.iter().filter_map(|(_, item)| item.as_ref().err()).collect();
    assert_eq!(reasons.len(), 3);
    for (reason, cause) in reasons.into_iter().zip(["is a number", "another `each.parent_as`", "finds text"]) {
        assert!(reason.contains(cause), "{reason}");
    }
}

#[test]
fn a_record_without_its_id_or_past_a_limit_costs_only_itself() {
    let deep = format!(r#"{{"id":1,"a":{}{}}}"#, "[".repeat(100), "]".repeat(100));
    let large = format!(r#"{{"id":1,"a":"{}"}}"#, "a".repeat(4 << 20));
    let body = format!(r#"[{{"a":1}},{{"id":" "}},{{"id":[1]}},{deep},{large},{{"id":0}}]"#);
    let items = read(json!({ "id_path": "$.id" }), "body", body);
    for (row, cause) in (1..).zip(["finds nothing", "empty text", "a list", "100 deep", "over the limit"]) {
        assert!(reject_at(&items, row).contains(cause), "{row}");
    }
    assert_eq!(items[5..], [(6, Ok(r#"{"id":0}"#.to_owned()))]);
}

/// The text of one JSON value, with numbers that a float would change.
fn texts() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        prop::sample::select(vec!["2.50", "1e-7", "-0", "1234567890123456789012345", "null", "true"])
            .prop_map(String::from),
        "[a,\\]}\\[{\"\\\\\n\0é😀]{0,6}".prop_map(|text| Value::from(text).to_string()),
    ];
    leaf.prop_recursive(3, 10, 3, |inner| {
        let members = prop::collection::vec(inner.clone(), 0..3).prop_map(|values| {
            let members: Vec<_> = values.iter().zip("zam".chars()).map(|(it, key)| format!("\"{key}\": {it}")).collect();
            format!("{{{}}}", members.join(" ,"))
        });
        prop_oneof![3 => members, 1 => prop::collection::vec(inner, 0..3).prop_map(|all| format!("[{}]", all.join(",")))]
    })
}

#[test]
fn splitting_accounts_for_every_item_in_order_and_keeps_its_text() {
    check(150, (prop::collection::vec(texts(), 2..8), 0..3), |(values, form)| {
        let list = format!("[ {} ]", values.join(",\r\n "));
        let items = match form {
            0 => plain(list),
            1 => read(json!({}), "body.jsonl", format!("{{}}\n{}", values.join("\n"))).split_off(1),
            _ => read(json!({ "records_path": "data" }), "body", format!(r#"{{"data":{list}}}"#)),
        };
        let expected: Vec<_> = values.into_iter().map(|text| text.starts_with('{').then_some(text)).collect();
        assert_eq!(items.into_iter().map(|(_, item)| item.ok()).collect::<Vec<_>>(), expected);
    });
}

#[test]
fn no_bytes_make_a_reader_panic() {
    let pieces = ["\"", ",", ";", "\n", "\r", "{", "}", "[", "]", ":", "a", "1", " ", "\u{feff}", "sep=", "\t", "é"];
    check(400, prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..24), |pieces| {
        for name in ["body.csv", "body.jsonl"] {
            let items = read(json!({}), name, pieces.concat());
            assert!(!format!("{items:?}").contains("reader failed"), "{name}");
        }
    });
}
