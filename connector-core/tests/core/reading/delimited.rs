use proptest::prelude::*;
use serde_json::{Value, json};

use super::{Item, check, read, records, refusal, reject_at, utf16};

const CLEAN: &str = "id,name,fee\n007,Zoé,2.50\n008,\"Abebe, K\",\n";
const RECORDS: [&str; 2] = [r#"{"id":"007","name":"Zoé","fee":"2.50"}"#, r#"{"id":"008","name":"Abebe, K","fee":""}"#];

fn table(format: Value, body: impl AsRef<[u8]>) -> Vec<Item> {
    read(json!({ "format": format }), "people.csv", body)
}

#[test]
fn a_table_as_people_save_it_gives_the_same_records_as_a_clean_one() {
    let semicolons = "id;name;fee\n007;Zoé;2.50\n008;Abebe, K;\n";
    let texts = [
        CLEAN.to_owned(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.replace('\n', ",,\n"),
        format!("Households of 2026,,\n\n{CLEAN}"),
        format!("sep=;\n{semicolons}"),
        semicolons.to_owned(),
        semicolons.replace(';', " | "),
        CLEAN.replace("008", "\u{feff}id,name,fee\n008"),
        CLEAN.replace("fee\n", "fee\n#meta+id,#contact +name,\n"),
        CLEAN.replace("fee\n", "fee\n#adm1,#adm2,\n—,___,\n"),
        CLEAN.replace("008", "sep=,\n008"),
        CLEAN.replace("fee\n", "fee\n---,:----:,=====\n"),
        CLEAN.replace("007", "=\"007\"").replace("008", "\"=\"\"008\"\"\""),
        CLEAN.replace(",Zoé", ",\u{a0}Zoé\u{202f}").replace(",\"", ",\u{a0}\"").replace("K\"", "K\"\u{a0}"),
    ];
    for body in texts.map(String::into_bytes).into_iter().chain([utf16(&semicolons.replace(';', "\t"))]) {
        assert_eq!(records(table(json!({}), &body)), RECORDS, "{}", body.escape_ascii());
    }
}

#[test]
fn the_kind_follows_the_setting_or_else_the_file_name() {
    assert_eq!(records(read(json!({}), "PEOPLE.TSV", "a\tb\n1,2\t3")), [r#"{"a":"1,2","b":"3"}"#]);
    assert_eq!(records(read(json!({ "format": { "kind": "csv" } }), "upload", CLEAN)), RECORDS);
    let values = read(json!({ "format": { "kind": "csv" } }), "values.json", "\u{feff}[{\"a\":1}]");
    assert_eq!(records(values), [r#"{"a":1}"#]);
}

#[test]
fn another_encoding_is_never_guessed() {
    let latin: Vec<u8> = CLEAN.chars().map(|letter| letter as u8).collect();
    let items = table(json!({}), &latin);
    assert!(reject_at(&items, 2).contains("`format.encoding`"));
    assert_eq!(records(table(json!({ "encoding": "windows-1252" }), &latin)), RECORDS);
    assert_eq!(records(table(json!({ "encoding": "windows-1252" }), format!("\u{feff}{CLEAN}"))), RECORDS);
}

#[test]
fn a_doubtful_table_is_refused_with_the_setting_that_decides() {
    let cases = [
        ("a,b;c\n1,2;3\n", "format.separator", json!({ "separator": ";" })),
        ("Exported,2026-03-01\nid,name\n1,a\n", "format.header_row", json!({ "header_row": 2 })),
        ("District,North\nid,name,fee\n1,a,2\n", "format.header_row", json!({ "columns": ["id"] })),
    ];
    for (body, setting, format) in cases {
        assert!(refusal(table(json!({}), body)).contains(setting), "{body}");
        assert_eq!(records(table(format, body)).len(), 1, "{body}");
    }
    assert!(refusal(table(json!({}), "id,name,id\n1,a,2")).contains("row 1, repeats a name in column 3"));
    assert!(refusal(table(json!({}), "[{\"id\":1}]")).contains("the body is JSON"));
}

#[test]
fn listed_columns_must_be_there_and_give_their_spelling() {
    let format = json!({ "columns": ["id", "Name"] });
    assert_eq!(records(table(format.clone(), " ID ,name,x\n1,a,b")), [r#"{"id":"1","Name":"a","x":"b"}"#]);
    assert!(refusal(table(format, "id,nom\n1,a")).contains("lacks `Name`"));
}

#[test]
fn a_bad_row_costs_only_itself_and_is_numbered_as_a_spreadsheet_shows_it() {
    let body = "id,name,fee\n1,\"two\nlines\",5\n\n2,a,b,c\n3,\"open,5\n4,short\n5,fine,5\nTotal,,15\n";
    let items = table(json!({}), body);
    for (row, cause) in [(4, "more cells"), (5, "not closed"), (6, "fewer cells"), (8, "a total")] {
        assert!(reject_at(&items, row).contains(cause), "{items:?}");
    }
    assert_eq!(items.iter().filter(|(_, item)| item.is_ok()).map(|(row, _)| *row).collect::<Vec<_>>(), [2, 7]);
}

#[test]
fn what_a_csv_writer_wrote_reads_back_cell_for_cell() {
    let row = ("[0-9]{1,3}", "[a,;\t|\"\r\n é😀=']{0,8}", "[a,;\"\n]{0,4}");
    let separator = prop::sample::select(b",;\t|".to_vec());
    check(200, (prop::collection::vec(row, 1..6), separator), |(rows, separator)| {
        let mut builder = csv::WriterBuilder::new();
        let mut writer = builder.delimiter(separator).quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
        writer.write_record(["id", "name", "note"]).unwrap();
        rows.iter().for_each(|(id, name, note)| writer.write_record([id, name, note]).unwrap());
        let read = records(table(json!({ "multiline": true }), writer.into_inner().unwrap()));
        let read: Vec<Value> = read.iter().map(|text| serde_json::from_str(text).unwrap()).collect();
        let expected = rows.iter().map(|(id, name, note)| json!({ "id": id, "name": name, "note": note }));
        assert_eq!(read, expected.collect::<Vec<_>>());
    });
}

#[test]
fn two_stray_quotes_fold_no_rows_unseen_and_a_true_cell_of_several_lines_arrives() {
    for separator in [",", "\t", ", "] {
        let body =
            "id|name|note\nA|One|\"tin roof\nB|Two|none\nC|Three|pipe of 2\"\nD|Four|none\n".replace('|', separator);
        let items = table(json!({}), &body);
        assert!(reject_at(&items, 2).contains("`format.multiline`") && items[1].1.is_ok(), "{items:?}");
        assert_eq!(records(table(json!({ "multiline": true }), &body)).len(), 2);
        let rows = table(json!({ "multiline": false }), &body).into_iter().filter(|(_, item)| item.is_ok());
        assert_eq!(Vec::from_iter(rows.map(|(row, _)| row)), [3, 4, 5]);
    }
    for body in ["id,name,note\na,A,\"new\nb,Z,ok\nc,S, tall 5\"", "id,name,v\na,\"A,X\nb,Z,Y\nc,S,Z\"", "id\n\"a\nb\""]
    {
        assert!(reject_at(&table(json!({}), body), 2).contains("stray quotes"), "{body}");
    }
    for note in ["Plot 4,\nbehind the mill", "Plot 4\nKivuli, North, Kenya", "a\n\nb", "seen\n"] {
        let expected = json!({ "id": "A", "name": "One", "note": note }).to_string();
        assert_eq!(records(table(json!({}), format!("id,name,note\nA,One,\"{note}\""))), [expected]);
    }
}

#[test]
fn rows_under_a_later_header_are_read_by_it() {
    let items = table(json!({}), "id,adults,children\nA,2,5\nCHILDREN,id,adults,roof\n6,C,1,tin\n7,D");
    assert_eq!(items[1], (4, Ok(r#"{"CHILDREN":"6","id":"C","adults":"1","roof":"tin"}"#.to_owned())));
    assert!(reject_at(&items, 5).contains("fewer cells"));
    let ticked = table(json!({}), "id,maize,teff\n1,maize,teff\nnumber,maize,teff");
    assert!(ticked[0].1.is_ok() && reject_at(&ticked, 3).contains("looks like a header"), "{ticked:?}");
    assert_eq!(records(table(json!({}), "id,plot\n#12,#7\n#A1,#B2\n#AB,#CD")).len(), 3);

    let with_id = |body: &str| read(json!({ "id_path": "id" }), "a.csv", body);
    assert_eq!(records(with_id("id,A,B,C\n1,A,A,A\n2,B,A,C\n3,C,C,id")).len(), 3);
    assert_eq!(
        records(with_id("\"id \",name,sex,age\nname,id,gender,years\nZoé,b,F,5")),
        [r#"{"name":"Zoé","id":"b","gender":"F","years":"5"}"#]
    );
    assert_eq!(records(with_id("id,a b,c d\nid,c_d,a_b\n1,2,3")), [r#"{"id":"1","c_d":"2","a_b":"3"}"#]);
    assert!(with_id("id,adults,children\nnumber,children,adults\nC,6,1").iter().all(|(_, item)| item.is_err()));
    let lacking = table(json!({ "columns": ["id", "a", "b"] }), "id,a,b\n1,2,3\na,id\n4,5\nb,a,id\n6,7,8");
    assert!(
        lacking[0].1.is_ok() && reject_at(&lacking, 4).contains("lacks `b`") && lacking[2].1.is_ok(),
        "{lacking:?}"
    );
}

#[test]
fn a_value_that_a_spreadsheet_has_lost_rejects_its_row() {
    let body = "id,size\n1.23457E+17,1\n\"1,2E+15\",1\n7,#REF!\n12E45,1.2E+17\n1.2e17,1\n8,#####";
    let items = read(json!({ "id_path": "id" }), "a.csv", body);
    for (row, cause) in [
        (2, "exponent"),
        (3, "exponent"),
        (6, "exponent"),
        (7, "the error"),
        (4, "column B, `size`, is the error #REF!"),
    ] {
        assert!(reject_at(&items, row).contains(cause), "{items:?}");
    }
    assert!(items[3].1.is_ok());
}

#[test]
fn data_above_the_header_is_left_out_only_when_header_row_says_so() {
    let body = "H-1,Abebe,4\nid,name,size\nH-3,Selam,5\n";
    assert!(refusal(table(json!({ "columns": ["id", "name"] }), body)).starts_with("row 1 looks like data"));
    assert_eq!(records(table(json!({ "columns": ["id", "name"], "header_row": 2 }), body)).len(), 1);
    assert!(refusal(table(json!({ "columns": ["id"] }), body.replace(",4", ""))).starts_with("row 1 looks like data"));
}

#[test]
fn a_column_with_no_name_stops_nothing_that_does_not_use_it() {
    let settings = json!({ "id_path": "id", "mapping": { "kind": "template", "template": { "name": "$.name" } } });
    for body in [",id,name\n0,a,Zoé", "id,,name\na,x,Zoé", "id,name,,\na,Zoé,x,y"] {
        assert_eq!(records(read(settings.clone(), "a.csv", body)), [r#"{"name":"Zoé"}"#], "{body}");
    }
    for body in ["id,name,,\na,Zoé,K", "id,name,\na,Zoé, K"] {
        assert!(refusal(read(settings.clone(), "a.csv", body)).contains("more cells"));
    }
}
