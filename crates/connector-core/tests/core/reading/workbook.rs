use std::io::{Cursor, Write};

use serde_json::{Value, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{Item, read, records, refusal, reject_at};

/// The number formats that a cell's `s` chooses among, from 1.
const FORMATS: [&str; 6] = ["00000", "dd/mm/yyyy", "yyyy-mm-dd hh:mm", "hh:mm", "#,##0.00", "&quot;HH-&quot;000"];

pub(crate) fn text(value: &str) -> String {
    format!(r#"<c t="inlineStr"><is><t>{value}</t></is></c>"#)
}

fn number(value: &str, style: usize) -> String {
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

/// The one cell of the one record under a header.
fn cell(xml: &str) -> Vec<Item> {
    read(json!({}), "upload", workbook(&[("People", &[text("id") + &text("value"), text("a") + xml])]))
}

#[test]
fn cells_are_text_with_iso_dates_and_their_zero_padding() {
    let cells = [
        (number("7", 1), "00007"),
        (number("7", 6), "HH-007"),
        (number("32966", 2), "1990-04-03"),
        (number("32966.5", 3), "1990-04-03T12:00:00"),
        (number("0.75", 4), "18:00:00"),
        (number("1234.5", 5), "1234.5"),
        (number("0.30000000000000004", 0), "0.3"),
        (number("254700000001", 0), "254700000001"),
        (text("007"), "007"),
        (r#"<c t="b"><v>1</v></c>"#.to_owned(), "true"),
        ("<c><f>1+1</f><v>2</v></c>".to_owned(), "2"),
    ];
    for (xml, expected) in cells {
        assert_eq!(records(cell(&xml)), [json!({ "id": "a", "value": expected }).to_string()]);
    }
}

#[test]
fn a_cell_whose_value_is_lost_is_refused_by_its_place() {
    for (xml, cause) in [(&*number("1.23456789012346E+17", 0), "over 15 digits"), ("<c><f>1+1</f></c>", "no result")] {
        let reason = refusal(cell(xml));
        assert!(reason.starts_with("the cell in row 2, column 2") && reason.contains(cause), "{reason}");
    }
}

#[test]
fn among_several_sheets_with_data_the_settings_choose() {
    let (people, notes) = ([text("id"), text("1")], [text("note"), text("2")]);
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
