//! Free-form JSON that its mapping no longer fits.

use connector_core::engine::Upload;
use connector_core::mapper::Drift;
use connector_core::model::{PluginSpec, RecordFilter};
use serde_json::json;

use super::{people, templated};
use crate::support::{PEOPLE, Rig};

fn lists(drift: Drift) -> [String; 2] {
    [drift.unmatched.join(" "), drift.unmapped.join(" ")]
}

#[tokio::test]
async fn a_preview_lists_the_paths_that_found_nothing_and_the_new_fields() {
    let template = json!({
        "id": "$.id", "tel": "$.phone_no", "size": { "$path": "$.size", "default": 1 }, "seen": "$.seen",
        "fax": { "$path": "$.fax", "optional": true }, "home": "$.home", "kind": "$.programme",
        "sex": "$.answers[?@.code == 'sex'].value", "pets": "$.pets[*].name",
        "members": { "$each": "$.members", "template": { "name": "$.name", "age": "$.age" } },
    });
    let old = json!({ "id": "a", "old": 1, "members": [{ "name": "Zoé" }], "answers": [{ "code": "x", "value": 1 }], "pets": [] });
    let new = json!({ "id": "b", "old": 1, "seen": null, "disability": 1, "home": { "plot": 7 }, "members": { "name": "Noor", "job": 1 }, "pets": [] });
    let expression = PluginSpec::new("jmespath")
        .with("expression", "{id: id, t: phone_no, m: members[*].name, h: home, s: seen || x}");
    let cases = [
        (
            templated(template).annotate("programme", "cash"),
            ["$.answers[?@.code == 'sex'].value $.members[*].age $.phone_no $.size", "$.disability $.members[*].job"],
        ),
        (people().mapping(expression), ["phone_no", "disability members[*].job"]),
        (templated(json!({ "all": "$" })), ["", ""]),
        (people(), ["", ""]),
    ];
    let rig = Rig::new().await;
    for (spec, expected) in cases {
        let mut preview = rig.preview(&spec).await.unwrap();
        let records = preview.read(Upload::new(json!([old, new]).to_string())).await.unwrap();
        assert!(records.iter().all(|record| record.outcome.is_ok()));
        assert_eq!(lists(preview.drift(&records)), expected);
    }
}

#[tokio::test]
async fn the_status_shows_drift_until_the_mapping_is_edited_and_the_records_still_go() {
    let rig = Rig::with(templated(json!({ "id": "$.id", "tel": "$.phone" }))).await;
    let drift = async || lists(rig.status(PEOPLE).await.unwrap().drift);
    rig.push(PEOPLE, &json!({ "id": 0, "phone": "1", "old": 1 })).await.unwrap();
    assert_eq!(drift().await, ["", ""]);
    let renamed = Vec::from_iter((1..=200).map(|id| json!({ "id": id, "mobile": "1", "old": 1, "ignored": 1 })));
    rig.push(PEOPLE, &renamed).await.unwrap();
    assert_eq!(drift().await, ["$.phone", "$.ignored $.mobile"]);
    assert_eq!(rig.deliver_due(PEOPLE).await.unwrap().delivered, 201);

    let edited = templated(json!({ "id": "$.id", "tel": "$.mobile" }));
    let trial = rig.try_draft(PEOPLE, &(&edited).into(), &RecordFilter::all(), 9).await.unwrap();
    assert_eq!(lists(trial.drift), ["", "$.ignored"]);
    rig.apply(edited).await.unwrap();
    assert_eq!(drift().await, ["", ""]);
}

#[tokio::test]
async fn a_path_is_followed_into_filters_and_past_choices_and_functions() {
    let record = json!({ "m": [{ "name": "Zoé", "age": 3, "l": [[{ "n": 1 }]] }] }).to_string();
    let jmespath =
        |it: &str| people().mapping(PluginSpec::new("jmespath").with("expression", format!("{{a: 'a', b: {it}}}")));
    let cases = [
        (jmespath("(m || `[]`)[*].nme"), "m[*].nme"),
        (jmespath("(none || `[]`)[*].nme"), ""),
        (jmespath("map(&nme, m)"), "m[*].nme"),
        (jmespath("m[?age > `1`] | [0].nme"), "m[*].nme"),
        (jmespath("sort_by(m, &age)[0].name"), ""),
        (jmespath("m[*].l[][].n"), ""),
        (templated(json!({ "m": "$.m", "n": { "$each": "$.m[?@.agee != 18].name" } })), "$.m.*.agee"),
    ];
    let rig = Rig::new().await;
    for (spec, expected) in cases {
        let mut preview = rig.preview(&spec).await.unwrap();
        let records = preview.read(Upload::new(record.clone())).await.unwrap();
        assert_eq!(preview.drift(&records).unmatched.join(" "), expected, "{:?}", spec.mapping.unwrap().settings.0);
    }
}
