//! A mapping on a table: columns that it misses, and how the table writes its values.

use connector_core::PipelineSpec;
use connector_core::engine::{ReplayOptions, Upload};
use connector_core::model::{PluginSpec, RecordFilter};
use serde_json::{Value, json};

use super::{people, read, templated};
use crate::support::{PEOPLE, Rig};

fn row(spec: &PipelineSpec, table: &str) -> Result<String, String> {
    read(spec, Upload::new(table.to_owned()).file_name("people.csv")).unwrap()
}

fn formatted(template: Value, format: Value) -> PipelineSpec {
    let mut spec = templated(template);
    spec.format = Some(serde_json::from_value(format).unwrap());
    spec
}

const TABLE: &str = "ID,Birth_Date,head,head/name,gps.lat\na,1990,yes,Zoé,9";

#[test]
fn a_path_to_no_column_fails_and_shows_how_to_write_the_nearest() {
    let cases = [
        (json!("$.birthdate"), "`$.birthdate` names no column of the source, and the nearest is `$.Birth_Date`"),
        (json!({ "$path": "$.birthdate", "required": true }), "`$.Birth_Date`"),
        (json!({ "$join": ["$.id", "$.birthdate"] }), "`$.Birth_Date`"),
        (json!({ "$each": "$.birthdates" }), "`$.Birth_Date`"),
        (json!("$.head.name"), "`$['head/name']`"),
        (json!("$.gps.lat"), "`$['gps.lat']`"),
    ];
    for (field, expected) in cases {
        let reason = row(&templated(json!({ "id": "$.id", "out": field })), TABLE).unwrap_err();
        assert!(reason.contains(expected) && reason.contains("`optional: true`"), "{reason}");
    }
    assert!(row(&people().id_path("gps.lat"), TABLE).unwrap_err().contains("`$['gps.lat']`"));
}

#[test]
fn a_column_matches_in_any_case_and_may_be_absent_where_the_mapping_says_so() {
    let template = json!({
        "born": "$.birth_date", "head": "$['HEAD/name']", "programme": "$.Programme", "id": "$.id",
        "phone": { "$path": "$.phone", "optional": true }, "size": { "$path": "$.size", "default": 1 },
        "kin": { "$each": "$.kin", "template": { "name": "$.name" }, "optional": true },
    });
    let spec = templated(template).id_path("$.id").annotate("programme", "cash").annotate("birth_date", "unknown");
    assert_eq!(row(&spec, TABLE).unwrap(), r#"{"born":"1990","head":"Zoé","id":"a","programme":"cash","size":1}"#);
}

#[test]
fn an_expression_is_held_to_the_columns_too() {
    let with =
        |expression: &str| row(&people().mapping(PluginSpec::new("jmespath").with("expression", expression)), TABLE);
    let lenient = "{born: to_number(birth_date), a: not_null(phone), b: tel || id}";
    assert_eq!(with(lenient).unwrap(), r#"{"a":null,"b":"a","born":1990}"#);
    assert!(with("{id: id, name: head.name}").unwrap_err().contains(r#"the nearest is `"head/name"`"#));
    assert!(with("{id: id, born: to_number(birthdate)}").unwrap_err().contains("`birthdate` names no column"));
    assert!(with("{sex: haed == 'yes' && 'head' || 'member'}").unwrap_err().contains("`haed` names no column"));
    let merged = with("merge(@, {born: birth_date})").unwrap();
    assert_eq!(merged.matches("1990").count(), 2, "{merged}");
}

#[test]
fn a_repeated_name_fails_only_a_path_that_could_mean_two_values() {
    let with = |field: Value, cells: &str| {
        row(&templated(json!({ "out": field })), &format!("id,note,note,Tel,TEL\n{cells},1,2"))
    };
    assert_eq!(with(json!("$.id"), "a,new,seen").unwrap(), r#"{"out":"a"}"#);
    assert_eq!(with(json!("$.note"), "a,new,new").unwrap(), r#"{"out":"new"}"#);
    assert_eq!(with(json!("$['note (column 3)']"), "a,new,seen").unwrap(), r#"{"out":"seen"}"#);
    for field in [json!("$.note"), json!({ "$path": "$.note", "default": "" }), json!("$.tel")] {
        assert!(with(field, "a,new,seen").unwrap_err().contains("names several columns"));
    }
}

#[test]
fn a_point_before_three_digits_is_in_doubt_among_semicolons_and_tabs() {
    let spec = templated(json!({ "fee": { "$path": "$.fee", "as": "number" }, "code": "$.fee" }));
    assert_eq!(row(&spec, "id,fee\na,25.125").unwrap(), r#"{"code":"25.125","fee":25.125}"#);
    assert_eq!(row(&spec, "id;fee\na;0.125").unwrap(), r#"{"code":"0.125","fee":0.125}"#);
    for table in ["id;fee\na;25.125", "id\tfee\na\t25.125"] {
        assert!(row(&spec, table).unwrap_err().contains("`format.decimal`"));
    }
}

#[test]
fn a_cell_that_means_no_answer_is_null_and_no_id() {
    let mut spec = people().id_path("id");
    spec.format = serde_json::from_value(json!({ "missing": ["NA", "-", -99, "#N/A"] })).unwrap();
    let expected = r#"{"id":"a","b":null,"c":null,"d":null,"e":null,"f":"na","g":"-3"}"#;
    assert_eq!(row(&spec, "id,b,c,d,e,f,g\na,NA, - ,-99,#N/A,na,-3").unwrap(), expected);
    assert!(row(&spec, "id,name\nNA,Zoé").unwrap_err().contains("the id is missing"));
    assert_eq!(super::shaped(&spec, r#"{"id":"NA"}"#).unwrap(), r#"{"id":"NA"}"#);
}

#[tokio::test]
async fn rows_that_wait_for_a_setting_go_once_it_is_given() {
    let template = json!({ "fee": { "$path": "$.fee", "as": "number" } });
    let rig = Rig::with(templated(template.clone())).await;
    rig.push_bytes(PEOPLE, Upload::new("id;Fee\na;25.000\nb;NA").file_name("people.csv")).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken(), [""; 0]);
    let fixed = formatted(template, json!({ "decimal": ",", "missing": ["NA"] }));
    assert_eq!(rig.try_draft(PEOPLE, &(&fixed).into(), &RecordFilter::all(), 9).await.unwrap().fixed, 2);
    rig.apply(fixed).await.unwrap();
    rig.replay(PEOPLE, &RecordFilter::all(), ReplayOptions::default()).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken(), [r#"{"fee":25000}"#, r#"{"fee":null}"#]);
}
