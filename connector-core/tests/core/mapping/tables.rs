//! Lookups that are read from a file.

use connector_core::engine::ApplyOptions;
use connector_core::manifest::{Manifest, to_yaml};
use connector_core::{PipelineSpec, Result, lookup};
use serde_json::{Value, json};

use super::{at_v, field, problem, refused, shaped, templated};
use crate::support::Rig;

fn table(file: &str) -> Value {
    json!({ "$table": file, "key": "code", "value": "name" })
}

fn loaded(template: Value, file: &[u8]) -> Result<PipelineSpec> {
    let mut spec = templated(template);
    lookup::read_uploads(&mut spec, &[("v.csv", file)]).map(|()| spec)
}

fn rows(table: &Value, file: &[u8]) -> Result<Value> {
    let spec = loaded(json!({ "out": { "$path": "$.v", "lookup": table } }), file)?;
    Ok(json!(spec)["mapping"]["template"]["out"]["lookup"]["rows"].take())
}

#[test]
fn a_file_as_people_save_it_gives_the_same_rows_as_a_clean_one() {
    let clean = "code,name\n007,Kédougou\n7,São João\n";
    let utf16 = "\u{feff}code\tname\r\n007\tKédougou\r\n7\tSão João\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let files: [&[u8]; 5] = [
        clean.as_bytes(),
        "\u{feff} Code ; NAME \r\n007; Kédougou\r\n\"7\";São João\r\n;\r\n\r\n".as_bytes(),
        &Vec::from_iter(utf16),
        "Villages\nx,name,code,x\n1,Kédougou,007,2\n1,São João,7,2\n3,Kédougou,007,4\nnote,,,\n".as_bytes(),
        "sep=|\ncode|name\n=\"007\"|Kédougou\n7|São João".as_bytes(),
    ];
    for file in files {
        assert_eq!(rows(&table("v.csv"), file).unwrap(), json!({ "007": "Kédougou", "7": "São João" }));
    }
}

#[test]
fn an_encoding_other_than_unicode_must_be_named() {
    let cyrillic = b"code,name\n1,\xce\xf8\xe0\n";
    for file in [&cyrillic[..], b"code,name\n1,\xa3\xf3d\x9f\n", b"code;name\r\n007;K\xe9dougou\r\n"] {
        assert!(rows(&table("v.csv"), file).unwrap_err().to_string().contains("set `encoding`"));
    }
    let mut named = table("v.csv");
    named["encoding"] = "windows-1251".into();
    assert_eq!(rows(&named, cyrillic).unwrap(), json!({ "1": "Оша" }));
}

#[test]
fn a_wrong_file_is_refused_with_the_cause_and_no_cell() {
    let many = String::from_iter((0..=100_000).map(|code| format!("{code},a\n")));
    let cases = [
        ("code,name\n1,CANARY\n2,b\n1,c\n", "$table", "rows 2 and 4 give one `code` different values"),
        ("code,name\n1,a\n,CANARY\n", "$table", "row 3 has no `code`"),
        ("code,name\n1,a\n2,b\n3,CANARY,c\n", "$table", "row 4: the row has more cells"),
        ("code,name\n1,#REF!\n", "$table", "is the error #REF!; correct it"),
        ("code,name\n\n", "$table", "no codes under its header"),
        ("", "$table", "the file is empty"),
        ("region,codes,name\nx,1,CANARY\n", "key", "no column `code`; the nearest is `codes`"),
        ("code,nam\n1,CANARY\n", "value", "the nearest is `nam`"),
        (&format!("code,name\n{many}"), "$table", "over 100000 codes"),
        (&"\n".repeat(lookup::MOST_BYTES + 1), "$table", "over 8 MiB"),
    ];
    for (file, key, cause) in cases {
        let problem = rows(&table("v.csv"), file.as_bytes()).unwrap_err().problems()[0].clone();
        assert_eq!(problem.key, format!("mapping.template.out.lookup.{key}"));
        assert!(problem.message.contains(cause) && problem.message.contains("`v.csv`"), "{problem}");
        assert!(!problem.message.contains("CANARY") && !problem.message.contains("format."), "{problem}");
    }
}

#[test]
fn a_code_is_matched_exactly_and_an_empty_cell_is_a_missing_value() {
    let with = |key: &str, value: Value, code: &str| {
        let template = json!({ "out": { "$path": "$.v", "lookup": table("v.csv"), key: value } });
        shaped(&loaded(template, b"code,name\n007,Kisi\n008,\n").unwrap(), &json!({ "v": code }).to_string())
    };
    assert_eq!(with("trim", json!(true), " 007").unwrap(), r#"{"out":"Kisi"}"#);
    assert!(with("default", json!("x"), "7").unwrap_err().contains("is not a code in `v.csv`"));
    assert_eq!(with("default", json!("x"), "008").unwrap(), r#"{"out":"x"}"#);
    assert!(with("required", json!(true), "008").unwrap_err().contains("empty in its table"));
}

#[test]
fn tables_are_found_wherever_a_field_stands_and_nowhere_else() {
    let field = json!({ "$path": "$.v", "lookup": table("v.csv") });
    let template = json!({
        "lookup": [{ "$join": [field, "!"] }],
        "members": { "$each": "$.m", "template": { "village": field } },
        "sent": { "$const": field },
    });
    let output = shaped(&loaded(template, b"code,name\n1,a\n").unwrap(), r#"{"v":1,"m":[{"v":"1"}]}"#).unwrap();
    let expected = json!({ "lookup": ["a!"], "members": [{ "village": "a" }], "sent": field });
    assert_eq!(output.parse::<Value>().unwrap(), expected);
}

#[test]
fn among_several_tables_an_upload_goes_by_its_name() {
    let field = |file| json!({ "$path": "$.v", "lookup": table(file) });
    let mut spec = templated(json!({ "a": field("codes/a.csv"), "b": field("b.csv") }));
    let stray = lookup::read_uploads(&mut spec, &[("c.csv", b"code,name\n1,c\n")]).unwrap_err();
    assert!(stray.to_string().contains("no `$table` names the file `c.csv`"));
    lookup::read_uploads(&mut spec, &[("b.csv", b"code,name\n1,b\n"), ("a.csv", b"code,name\n1,a\n")]).unwrap();
    assert_eq!(shaped(&spec, r#"{"v":1}"#).unwrap(), r#"{"a":"a","b":"b"}"#);
}

#[test]
fn the_engine_opens_no_file_that_settings_name() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("v.csv");
    std::fs::write(&path, "code,name\n1,a\n").unwrap();
    let mut spec = templated(json!({ "out": { "$path": "$.v", "lookup": table(path.to_str().unwrap()) } }));
    let problem = problem(&spec);
    assert!(problem.key.ends_with("out.lookup.$table") && problem.message.contains("upload it"), "{problem}");
    lookup::read_files(&mut spec, folder.path()).unwrap();
    assert_eq!(shaped(&spec, r#"{"v":1}"#).unwrap(), r#"{"out":"a"}"#);
}

#[test]
fn rows_come_back_from_a_manifest_as_they_were() {
    let odd = ["007", "2.50", "1e3", "12E4", "null", "~", "true", "<<", "$number", "a: b", "#1", "- x", "*a", "a\nb"];
    let file = String::from_iter(odd.map(|text| format!("\"{text}\",\"{text}\"\n")));
    let template = json!({ "out": { "$path": "$.v", "lookup": table("v.csv") } });
    let specs = [loaded(template, format!("code,name\n{file}").as_bytes()).unwrap()];
    assert_eq!(json!(specs[0])["mapping"]["template"]["out"]["lookup"]["rows"].as_object().unwrap().len(), odd.len());
    assert_eq!(json!(Manifest::parse(&to_yaml(&specs).unwrap()).unwrap().pipelines()), json!(specs));
}

#[tokio::test]
async fn a_changed_table_is_a_new_version_and_one_short_difference() {
    let rig = Rig::new().await;
    let apply = async |name: &str| {
        let file = String::from_iter((0..5000).map(|code| format!("{code},{name}\n")));
        let field = json!({ "$path": "$.v", "lookup": table("v.csv") });
        let spec = loaded(json!({ "one": field, "list": [field] }), format!("code,name\n{file}").as_bytes());
        rig.apply_all(&[spec.unwrap()], ApplyOptions::default()).await.unwrap().remove(0)
    };
    assert!(json!(apply("a").await.changes).to_string().len() < 3000);
    assert_eq!(apply("a").await.mapping_version, 1);
    let changed = apply("b").await;
    assert_eq!((changed.mapping_version, changed.changes.len()), (2, 2));
    let shown = json!(changed.changes).to_string();
    assert!(shown.contains("5000 rows") && shown.len() < 1000, "{shown}");
    assert_eq!(rig.compare_mappings("people", 1, 2).await.unwrap().len(), 2);
}

#[test]
fn an_amount_in_a_table_is_read_as_a_person_wrote_it() {
    let amount = |file: &str, cell: &str, decimal: Option<&str>| {
        let mut options = json!({ "as": "number", "lookup": table(file) });
        options["lookup"]["rows"] = json!({ "1": cell });
        decimal.into_iter().for_each(|mark| options["decimal"] = mark.into());
        field(at_v(&options), "1")
    };
    assert!(amount("v.csv", "25.000", None).unwrap_err().contains("set the field's `decimal`"));
    assert_eq!(amount("v.csv", "25.000", Some(",")).unwrap(), "25000");
    assert_eq!(amount("v.csv", "2.50", None).unwrap(), "2.50");
    // A workbook's number cell comes with a point, wherever it was typed.
    assert_eq!(amount("v.xlsx", "1.234", None).unwrap(), "1.234");
    assert!(amount("v.xlsx", "1.234", Some(",")).is_err());
}

#[test]
fn a_table_without_its_dollar_sign_is_not_taken_for_three_codes() {
    refused(&[(json!({ "lookup": { "table": "v.csv", "key": "a", "value": "b" } }), "lookup.table", "write `$table`")]);
}
