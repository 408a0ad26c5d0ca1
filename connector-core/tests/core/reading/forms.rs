//! What a body's content type says: its charset, or that it is a form.

use connector_core::engine::Upload;
use serde_json::{Value, json};

use super::stored::replay;
use super::{Item, preview, records, refusal, spec};
use crate::support::{PEOPLE, Rig};

const ENCODED: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data; boundary=cut";

fn posted(settings: Value, content_type: &str, body: impl AsRef<[u8]>) -> Vec<Item> {
    preview(settings, Upload::new(body.as_ref().to_vec()).content_type(content_type))
}

/// Each part is what follows `name=` in its headers, and its content.
fn multipart(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let part = |(head, content): &(&str, &[u8])| {
        [b"--cut\r\nContent-Disposition: form-data; name=", head.as_bytes(), b"\r\n\r\n", content, b"\r\n"].concat()
    };
    parts.iter().flat_map(part).chain(*b"--cut--\r\n").collect()
}

#[test]
fn a_declared_charset_is_honoured() {
    let cases: [(&str, &[u8]); 6] = [
        ("text/csv; charset=windows-1252", b"name\nZo\xe9"),
        ("application/json;charset=\"ISO-8859-1\"", b"{\"name\":\"Zo\xe9\"}"),
        ("text/csv; charset=utf-16le", b"n\0a\0m\0e\0\n\0Z\0o\0\xe9\0"),
        ("text/csv; charset=windows-1252", "\u{feff}name\nZoé".as_bytes()),
        ("text/csv; charset=us-ascii", "name\nZoé".as_bytes()),
        ("application/x-www-form-urlencoded ; charset=latin1", b"name=Zo%E9"),
    ];
    for (content_type, body) in cases {
        assert_eq!(records(posted(json!({}), content_type, body)), [r#"{"name":"Zoé"}"#], "{content_type}");
    }
    for body in ["name\nZoé".as_bytes(), b"name\nZo\xe9"] {
        let items = posted(json!({ "format": { "encoding": "windows-1252" } }), "text/csv; charset=utf-8", body);
        assert_eq!(records(items), [r#"{"name":"Zoé"}"#]);
    }
}

#[tokio::test]
async fn a_correction_is_not_read_in_the_senders_charset() {
    let rig = Rig::with(spec(json!({}))).await;
    let upload = Upload::new(&b"{\"name\":\"Zo\xe9\""[..]).content_type("application/json; charset=latin1");
    rig.correct(rig.push_bytes(PEOPLE, upload).await.unwrap().first_record, r#"{"name":"Zoé"}"#).await.unwrap();
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken(), [r#"{"name":"Zoé"}"#]);
}

#[test]
fn a_key_that_is_repeated_with_different_values_is_a_reject() {
    let many = String::from_iter((0..30).map(|nth| format!(r#""k{nth}":0,"#)));
    let body = format!(r#"[{{"a":1,"a":1.0}}, {{"m":[{{"size":1,"size":2}}]}}, {{{many}"k7":1}}]"#);
    let items = posted(json!({}), "application/json", body);
    assert!(items[0].1.is_ok());
    assert!(
        super::reject_at(&items, 2).contains("repeats the key `size`")
            && super::reject_at(&items, 3).contains("repeats a key")
    );
}

#[test]
fn the_fields_of_a_form_are_one_record() {
    let expected = [r#"{"id":"007","name":"Zoé K","From":"+254","crop":["teff","maize"],"a[]":["1"],"none":""}"#];
    let body = "id=007&name=Zo%c3%a9+K&From=%2B254&crop=teff&a%5B%5D=1&crop=maize&none\n";
    assert_eq!(
        records(posted(json!({ "records_path": "data", "format": { "kind": "json" } }), ENCODED, body)),
        expected
    );
    assert_eq!(records(posted(json!({}), ENCODED, "école=a\nb")), [r#"{"école":"a\nb"}"#]);
    assert!(refusal(posted(json!({}), ENCODED, "name=Zo%E9")).contains("`charset`"));
}

#[test]
fn a_body_that_is_only_labelled_as_a_form_is_read_as_it_is() {
    assert_eq!(records(posted(json!({}), ENCODED, r#"{"a":"b=c"}"#)), [r#"{"a":"b=c"}"#]);
    assert_eq!(records(posted(json!({ "format": { "kind": "csv" } }), ENCODED, "a\nb=c")), [r#"{"a":"b=c"}"#]);
}

#[test]
fn a_file_that_holds_no_records_is_attached() {
    let photo = "\"front\"; filename=\"a.jpg\"\r\nContent-Type: image/jpeg";
    let body = multipart(&[("id", b"a"), (photo, b"\xff\xd8"), ("back; filename=\"\"", b"")]);
    let record: Value = serde_json::from_str(&records(posted(json!({}), MULTIPART, &body))[0]).unwrap();
    let file = json!({ "field": "front", "name": "a.jpg", "content_type": "image/jpeg", "size": 2, "base64": "/9g=" });
    assert_eq!(record, json!({ "id": "a", "__attachments": [file] }));
    assert!(refusal(posted(json!({}), MULTIPART, &body[..body.len() - 12])).contains("cut off"));
}

#[test]
fn a_table_or_json_in_a_form_is_read_and_its_records_gain_the_fields_that_they_lack() {
    let json = ("j\r\nContent-Type: application/json", &br#"{"data":[{"id":"b"}]}"#[..]);
    let body = multipart(&[("id", b"form"), ("f; filename=\"a.csv\"", b"ID\na"), json, ("district", b"North")]);
    let expected = [r#"{"ID":"a","district":"North"}"#, r#"{"id":"b","district":"North"}"#];
    assert_eq!(records(posted(json!({ "records_path": "data" }), MULTIPART, body)), expected);
    let empty = multipart(&[("id", b"form"), ("f; filename=\"a.json\"", b"[]")]);
    assert!(refusal(posted(json!({}), MULTIPART, empty)).contains("holds no records"));
}

#[tokio::test]
async fn a_reject_from_a_form_has_its_fields_when_it_is_replayed() {
    let members = br#"{"data":[{"m":[{"id":"a"},{"nid":"b"}]}]}"#;
    let opened = |id| json!({ "id_path": id, "records_path": "data", "each": { "path": "$.m" } });
    let cases: [(_, &[u8], _, _, _); 3] = [
        (
            "a.json\"\r\nContent-Type: application/json; charset=\"latin1",
            b"[{\"id\":\"a\"},{\"nid\":\"Zo\xe9\"}]",
            json!({ "id_path": "id" }),
            json!({ "id_path": "id || nid" }),
            r#""nid":"Zoé""#,
        ),
        ("a.csv", b"id\na\nZo\xe9", json!({}), json!({ "format": { "encoding": "latin1" } }), r#""id":"Zoé""#),
        ("a.json", members, opened("id"), opened("id || nid"), r#""nid":"b""#),
    ];
    for (name, file, before, after, own) in cases {
        let rig = Rig::with(spec(before)).await;
        let body = multipart(&[("district", b"North"), (&format!("f; filename=\"{name}\""), file)]);
        assert_eq!(rig.push_bytes(PEOPLE, Upload::new(body).content_type(MULTIPART)).await.unwrap().rejects, 1);
        rig.apply(spec(after)).await.unwrap();
        replay(&rig).await;
        assert_eq!(rig.taken(), [r#""id":"a""#, own].map(|own| format!(r#"{{{own},"district":"North"}}"#)));
    }
}
