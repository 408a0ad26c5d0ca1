use std::io::{Cursor, Read, Write};

use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::{read, records, refusal, reject_at};

/// The number formats that a cell's `s` chooses among, from 1.
const FORMATS: [&str; 3] = ["CODE", "dd/mm/yyyy", "#,##0.00"];

pub(crate) fn text(value: &str) -> String {
    format!(r#"<c t="inlineStr"><is><t>{value}</t></is></c>"#)
}

pub(crate) fn number(value: &str, style: usize) -> String {
    format!(r#"<c s="{style}"><v>{value}</v></c>"#)
}

/// Each sheet is its name and the cells of its rows.
pub(crate) fn workbook(sheets: &[(&str, &[String])]) -> Vec<u8> {
    const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation =
        |id, kind, target: &str| format!(r#"<Relationship Id="r{id}" Type="{RELATION}/{kind}" Target="{target}"/>"#);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, xml: String| {
        archive.start_file(name, SimpleFileOptions::default()).unwrap();
        archive.write_all(xml.as_bytes()).unwrap();
    };
    let (mut names, mut relations, mut formats, mut styles) = <(String, String, String, String)>::default();
    for ((name, rows), nth) in sheets.iter().zip(1..) {
        let rows: String =
            rows.iter().zip(1..).map(|(cells, row)| format!(r#"<row r="{row}">{cells}</row>"#)).collect();
        add(&format!("xl/worksheets/{nth}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
        names += &format!(r#"<sheet name="{name}" sheetId="{nth}" r:id="r{nth}"/>"#);
        relations += &relation(nth, "worksheet", &format!("worksheets/{nth}.xml"));
    }
    for (format, id) in FORMATS.iter().zip(164..) {
        formats += &format!(r#"<numFmt numFmtId="{id}" formatCode="{format}"/>"#);
        styles += &format!(r#"<xf numFmtId="{id}"/>"#);
    }
    add("_rels/.rels", format!("<Relationships>{}</Relationships>", relation(1, "officeDocument", "xl/workbook.xml")));
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATION}"><sheets>{names}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{relations}</Relationships>"));
    let styles = format!(r#"<numFmts>{formats}</numFmts><cellXfs><xf numFmtId="0"/>{styles}</cellXfs>"#);
    add("xl/styles.xml", format!("<styleSheet>{styles}</styleSheet>"));
    archive.finish().unwrap().into_inner()
}

/// The workbook with the name and the text of each part changed.
fn edited(body: &[u8], edit: impl Fn(&str, String) -> (String, String)) -> Vec<u8> {
    let mut old = ZipArchive::new(Cursor::new(body)).unwrap();
    let mut new = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..old.len() {
        let mut part = old.by_index(index).unwrap();
        let mut xml = String::new();
        part.read_to_string(&mut xml).unwrap();
        let (name, xml) = edit(str::from_utf8(part.name_raw()).unwrap(), xml);
        new.start_file(name, SimpleFileOptions::default()).unwrap();
        new.write_all(xml.as_bytes()).unwrap();
    }
    new.finish().unwrap().into_inner()
}

fn replaced(body: &[u8], old: &str, new: &str) -> Vec<u8> {
    edited(body, |name, xml| (name.to_owned(), xml.replace(old, new)))
}

/// A header, and one record with this cell.
fn holding(xml: &str) -> Vec<u8> {
    workbook(&[("People", &[text("id") + &text("value"), text("a") + xml])])
}

fn formatted(value: &str, code: &str) -> Vec<u8> {
    replaced(&holding(&number(value, 1)), "CODE", &code.replace('"', "&quot;").replace('<', "&lt;"))
}

#[track_caller]
fn value_in(body: &[u8]) -> String {
    let record: Value = serde_json::from_str(&records(read(json!({}), "upload", body))[0]).unwrap();
    record["value"].as_str().unwrap().to_owned()
}

#[test]
fn cells_are_text() {
    let cells = [
        (number("0.30000000000000004", 0), "0.3"),
        (number("254700000001", 0), "254700000001"),
        (text("\u{a0}007 "), "007"),
        (r#"<c t="b"><v>1</v></c>"#.to_owned(), "true"),
        ("<c><f>1-1</f><v>0</v></c>".to_owned(), "0"),
    ];
    for (xml, expected) in cells {
        assert_eq!(value_in(&holding(&xml)), expected);
    }
}

#[test]
fn ids_keep_the_digits_of_their_format_while_amounts_stay_plain_and_dates_iso() {
    let cells = [
        ("7", "00000", "00007"),
        ("7", r#""HH-"000"#, "HH-007"),
        ("7", "[$-2000000]00000", "00007"),
        ("7", "t0000", "0007"),
        ("712345678", "0##-###-####", "071-234-5678"),
        ("712345678", "[$-409]0000000000", "0712345678"),
        ("712345678", r"\0#########", "0712345678"),
        ("712345678", r#""0"General"#, "0712345678"),
        ("612345678", r###"0#" "##" "##" "##" "##"###, "06 12 34 56 78"),
        ("1234567890", r"000\.000\.000\-00", "012.345.678-90"),
        ("1234", r"[<=99999]00000;00000\-0000", "01234"),
        ("712345678", r#""0"@"#, "0712345678"),
        ("1500", "G/標準", "1500"),
        ("7.5", "00000", "7.5"),
        ("1500.5", r##""$"#,##0.00"##, "1500.5"),
        ("1500", "#,##0 Ksh", "1500"),
        ("1500", r#"0" m2""#, "1500"),
        ("5", "00.00", "5"),
        ("0.25", "0%", "0.25"),
        ("32966", "dd/mm/yyyy", "1990-04-03"),
        ("32966", "[$-1060401]B2dd/mm/yyyy", "1990-04-03"),
        ("32966", "[$-107041E]d mmmm bbbb", "1990-04-03"),
        ("32966", r#"[$-411]ggge"年"m"月"d"日""#, "1990-04-03"),
        ("32966", "yyyy-mm-dd hh.mm", "1990-04-03T00:00:00"),
        ("32966.5", "yyyy-mm-dd", "1990-04-03T12:00:00"),
        ("0.75", "hh:mm:ss.00", "18:00:00"),
        ("0.75", r#"h"h"mm"#, "18:00:00"),
        ("0", "h AM/PM", "00:00:00"),
        ("1.5", "[h]:mm", "36:00:00"),
    ];
    for (value, code, expected) in cells {
        assert_eq!(value_in(&formatted(value, code)), expected, "{code}");
    }
}

#[test]
fn a_cell_whose_value_is_lost_rejects_its_row_by_name() {
    let unsaved =
        replaced(&holding("<c><f>2+3</f><v>0</v></c>"), "</sheets>", r#"</sheets><calcPr fullCalcOnLoad="1"/>"#);
    let cases = [
        (holding(&number("1.23456789012346E+17", 0)), "over 15 digits"),
        (holding("<c><f>1+1</f></c>"), "no result"),
        (unsaved, "no result"),
        (holding(r#"<c t="e"><f>X</f><v>#N/A</v></c>"#), "the error #N/A"),
        (holding(r#"<c t="e"><v>#BUSY!</v></c>"#), "the error"),
        (formatted("7", "00/00/000"), "number format"),
        (formatted("7", "*0#####"), "number format"),
        (formatted("32966", "ว/ด/ปปปป"), "number format"),
    ];
    for (body, cause) in cases {
        let items = read(json!({}), "upload", body);
        let reason = reject_at(&items, 2);
        assert!(reason.starts_with("the cell in column B, `value`,") && reason.contains(cause), "{reason}");
    }
}

#[test]
fn so_do_the_rows_that_an_uncalculated_array_formula_fills() {
    let rows = [
        text("n"),
        r#"<c><f t="array" ref="A2:A3">X</f><v>0</v></c>"#.into(),
        number("0", 0),
        number("4", 0),
        number("0", 0),
    ];
    let body = replaced(&workbook(&[("People", &rows)]), "</sheets>", r#"</sheets><calcPr fullCalcOnLoad="true"/>"#);
    assert_eq!(
        Vec::from_iter(read(json!({}), "upload", body).iter().map(|(_, item)| item.is_ok())),
        [false, false, true, true]
    );
}

#[test]
fn a_merged_cell_gives_its_value_to_every_row_that_it_spans() {
    let rows = [text("Villages"), text("id") + &text("village"), text("a") + &text("Kivuli"), text("b"), String::new()];
    let body = workbook(&[("People", &[&rows[..], &[text("c") + &text("hidden"), text("d")]].concat())]);
    let merged = r#"</sheetData><mergeCells><mergeCell ref="A1:B1"/><mergeCell ref="B3:B6"/></mergeCells>"#;
    let expected = [("a", "Kivuli"), ("b", "Kivuli"), ("c", "Kivuli"), ("d", "")];
    assert_eq!(
        records(read(json!({}), "upload", replaced(&body, "</sheetData>", merged))),
        expected.map(|(id, village)| json!({ "id": id, "village": village }).to_string())
    );
}

#[test]
fn dates_and_numbers_convert_whatever_the_mapping_says_of_text() {
    let template = json!({ "on": { "$path": "$.on", "as": "date", "format": "%d/%m/%Y" }, "fee": { "$path": "$.fee", "as": "number" } });
    let settings = json!({ "format": { "decimal": "," }, "mapping": { "kind": "template", "template": template } });
    let rows =
        [text("On") + &text("Fee"), number("32966.5", 2) + &number("1.234", 3), text("03/04/1990") + &text("1.234")];
    let expected = [r#"{"fee":1.234,"on":"1990-04-03"}"#, r#"{"fee":1234,"on":"1990-04-03"}"#];
    assert_eq!(records(read(settings, "upload", workbook(&[("People", &rows)]))), expected);
    let mapping = json!({ "kind": "template", "template": { "n": { "$path": "$.value", "as": "number" } } });
    assert_eq!(
        records(read(json!({ "mapping": mapping }), "upload", formatted("150000", r"0\.000"))),
        [r#"{"n":150000}"#]
    );
}

#[test]
fn a_workbook_that_is_zipped_another_way_opens() {
    let body = holding(&text("b"));
    for prefix in ["/", "./", "People/"] {
        assert_eq!(value_in(&edited(&body, |name, xml| (format!("{prefix}{name}"), xml))), "b");
    }
    assert_eq!(value_in(&edited(&body, |name, xml| (name.replace('/', r"\"), xml))), "b");
    assert_eq!(value_in(&[b"PK\x07\x08", &body[..]].concat()), "b");
    // Only the first part's own header says that its sizes follow it.
    let mut streamed = body;
    streamed[6] |= 8;
    assert_eq!(value_in(&streamed), "b");
}

#[test]
fn an_archive_of_another_sort_is_refused_by_name() {
    let cases = [
        ("xl/workbook.xml", "xl/workbook.bin", ".xlsb"),
        ("_rels/.rels", "content.xml", ".ods"),
        ("_rels/.rels", "a.csv", "zip"),
    ];
    for (old, new, sort) in cases {
        let body = edited(&holding(""), |name, xml| (if name == old { new } else { name }.to_owned(), xml));
        let reason = refusal(read(json!({}), "upload", body));
        assert!(reason.contains(sort) && !reason.contains("damaged"), "{reason}");
    }
}

#[test]
fn a_second_sheet_with_some_of_the_columns_is_not_passed_over() {
    let people = [text("id") + &text("name") + &text("size"), text("a") + &text("Zoé") + &text("4")];
    let with = |other: &[String]| {
        let body = workbook(&[("Other", other), ("People", &people)]);
        read(json!({ "format": { "columns": ["id", "name", "size"] } }), "upload", body)
    };
    assert!(refusal(with(&[text("id") + &text("nom"), text("b") + &text("Noor")])).contains("`People` and `Other`"));
    assert_eq!(
        records(with(&[text("id") + &text("The number"), text("name") + &text("The head"), text("size")])).len(),
        1
    );
}

#[test]
fn among_several_sheets_with_data_the_settings_choose() {
    let people = [text("id"), text("1")];
    let notes = [text("note"), text("2")];
    let with = |format: Value, body: &[u8]| read(json!({ "format": format }), "people.xlsx", body);
    assert_eq!(records(with(json!({}), &workbook(&[("Empty", &[]), ("People", &people)]))), [r#"{"id":"1"}"#]);
    let body = workbook(&[("Notes", &notes), ("People", &people)]);
    assert!(refusal(with(json!({}), &body)).contains("set `format.sheet`"));
    assert!(refusal(with(json!({ "sheet": "Farms" }), &body)).ends_with("one of `Notes`, `People`"));
    for format in [json!({ "sheet": "people" }), json!({ "columns": ["id"] })] {
        assert_eq!(records(with(format, &body)), [r#"{"id":"1"}"#]);
    }
    let months = workbook(&[("Notes", &notes), ("March", &people), ("April", &people)]);
    assert!(refusal(with(json!({ "columns": ["id"] }), &months)).contains("such as `March` and `April`"));
}

#[test]
fn a_title_and_blank_rows_are_passed_over_and_a_total_is_a_reject() {
    let row = |id, size| text(id) + &number(size, 0);
    let rows = [text("Households"), String::new(), text("id") + &text("size"), row("a", "4"), row("Total", "4")];
    let items = read(json!({}), "people.xlsx", workbook(&[("People", &rows)]));
    assert_eq!(items[0], (4, Ok(r#"{"id":"a","size":"4"}"#.to_owned())));
    assert!(reject_at(&items, 5).contains("a total"));
}

#[test]
fn a_damaged_or_old_workbook_is_refused_by_name() {
    let whole = workbook(&[("People", &[text("id"), text("1")])]);
    assert!(refusal(read(json!({}), "a.xlsx", &whole[..whole.len() / 2])).contains("damaged"));
    assert!(refusal(read(json!({}), "a.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")).contains("password-protected"));
}
