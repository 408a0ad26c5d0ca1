use std::cell::Cell;
use std::io::{self, Read};

use connector_core::ErrorKind;
use connector_core::engine::Upload;
use connector_core::model::Limits;
use connector_core::splitter::{Part, parts};
use proptest::prelude::*;
use serde_json::json;

use super::{Item, check, preview, read, spec, utf16};

fn cut(name: &str, body: &[u8], part_bytes: usize) -> Vec<Part> {
    parts(body, &spec(json!({})), Some(name), part_bytes).unwrap().map(Result::unwrap).collect()
}

fn read_in_parts(name: &str, body: &[u8], part_bytes: usize) -> Vec<Item> {
    let read = |part: Part| {
        let mut upload = Upload::new(part.body).file_name(name);
        upload.rows_before = part.rows_before;
        preview(json!({}), upload)
    };
    cut(name, body, part_bytes).into_iter().flat_map(read).collect()
}

#[test]
fn a_file_that_fits_in_one_part_is_left_byte_for_byte() {
    let body = utf16("id;name\r\n1;Zoé\r\n");
    let parts = cut("people.csv", &body, 1000);
    assert_eq!(parts.iter().map(|part| &part.body[..]).collect::<Vec<_>>(), [&body[..]]);
}

#[test]
fn a_table_gives_the_same_records_and_rows_wherever_it_is_cut() {
    let row = prop_oneof![
        6 => ("[0-9]{1,3}", "[a-cé;,\n\r\" ]{0,6}").prop_map(|(id, name)| format!("{id};\"{}\"", name.replace('"', "\"\""))),
        1 => Just(String::new()),
        1 => Just("1;2;3".to_owned()),
        1 => prop::sample::select(vec!["name;id", "id;name"]).prop_map(String::from),
    ];
    let ending = prop::sample::select(vec!["\n", "\r\n"]);
    check(
        120,
        (prop::collection::vec(row, 0..12), ending, 1..60_usize, any::<bool>()),
        |(rows, ending, size, wide)| {
            let lines = ["Households", "", "id;name", "1;a", "2;b", "3;c", "4;d"].map(String::from);
            let text = [&lines[..], &rows].concat().join(ending);
            let body = if wide { utf16(&text) } else { text.into_bytes() };
            assert_eq!(read_in_parts("people.csv", &body, size), read(json!({}), "people.csv", &body));
        },
    );
}

#[test]
fn json_lines_give_the_same_records_and_rows_wherever_they_are_cut() {
    let line = prop_oneof![
        6 => "[a-cé\n]{0,6}".prop_map(|name| json!({ "name": name }).to_string()),
        1 => prop::sample::select(vec!["", "{\"broken\":", "7"]).prop_map(String::from),
    ];
    let ending = prop::sample::select(vec!["\n", "\r\n"]);
    check(120, (prop::collection::vec(line, 1..12), ending, 1..60_usize), |(lines, ending, size)| {
        let body = format!("{{}}{ending}{}{ending}{{}}", lines.join(ending)).into_bytes();
        assert_eq!(read_in_parts("people.jsonl", &body, size), read(json!({}), "people.jsonl", &body));
    });
}

/// A table with no end, which counts what is taken from it.
struct Endless<'a>(&'a Cell<usize>);

impl Read for Endless<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.0.replace(self.0.get() + buffer.len());
        buffer.iter_mut().zip(start..).for_each(|(byte, at)| *byte = b"aaaa,bbbb\n"[at % 10]);
        Ok(buffer.len())
    }
}

#[test]
fn a_file_is_read_no_further_than_the_part_that_is_asked_for() {
    let taken = Cell::new(0);
    let input = b"id,name\n".chain(Endless(&taken));
    for (part, nth) in parts(input, &spec(json!({})), Some("people.csv"), 70_000).unwrap().zip(0..4) {
        assert_eq!(part.unwrap().rows_before / 6_990, nth);
        assert!(taken.get() <= (nth as usize + 1) * 70_001, "{}", taken.get());
    }
}

#[test]
fn what_cannot_be_cut_is_refused_past_the_limit_with_the_fix() {
    let mut limits = Limits::default();
    limits.payload_bytes = 100;
    let document = serde_json::to_string_pretty(&vec![json!({ "id": 1 }); 40]).unwrap();
    let long_row = format!("id,name\n1,a\n2,{}\n3,c\n", "b".repeat(200));
    for (name, body, hint) in
        [("a.json", document, "save it as CSV or JSON Lines"), ("a.csv", long_row, "after 1 rows")]
    {
        let all = parts(body.as_bytes(), &spec(json!({})), Some(name), 50).unwrap().within(limits);
        let error = all.last().unwrap().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
        assert!(error.to_string().contains(hint), "{error}");
    }
}
