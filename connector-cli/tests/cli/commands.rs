use std::time::Duration;

use serde_json::{Value, json};

use crate::support::Site;

const MANIFEST: &str = "\
pipelines:
  - slug: people
    transport: { kind: webhook, verify: { kind: shared_token, secret: CANARY-token } }
    id_path: $.id
    mapping:
      kind: template
      template: { person: $.id, size: { $path: $.size, as: integer }, fee: $.fee }
    delivery: { kind: file, path: out.jsonl, max_attempts: 1 }
";
const PEOPLE: &str = r#"[{"id":"A","size":"2","fee":2.50},{"id":"B","size":"many"},{"size":"1"}]"#;

fn site() -> Site {
    let site = Site::new();
    site.apply(MANIFEST);
    site.write("people.json", PEOPLE);
    site
}

fn delivered(site: &Site) -> String {
    std::fs::read_to_string(site.path("out.jsonl")).unwrap_or_default()
}

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

#[test]
fn the_demo_delivers_all_but_the_bad_household_and_leaves_nothing_behind() {
    let site = Site::new();
    let printed = site.ok("demo --exit");
    for expected in
        ["401", r#""duplicates":5"#, "validation", r#""monthly_grant":42.50"#, "Río Claro", "connector apply"]
    {
        assert!(printed.contains(expected), "{expected} is not in {printed}");
    }
    assert!(!site.path("connector-data").exists());
}

#[test]
fn a_file_is_pushed_delivered_and_accounted_for() {
    let site = site();
    let receipt = json!({ "payload_id": "pay-1-1", "records": 2, "duplicates": 0, "rejects": 1 });
    assert_eq!(site.json("push people people.json"), [receipt]);
    assert_eq!(site.run_on("push people -", PEOPLE).stdout, "pay-1-2: 0 records, 3 duplicates, 0 rejects\n");
    assert_eq!(site.ok("deliver"), "people: 1 delivered, 0 failed, 1 dead, in 1 call\n");
    assert!(delivered(&site).contains(r#""fee":2.50"#));

    let status = &site.json("status")[0];
    for (key, value) in [("received", 6), ("duplicates", 3), ("delivered", 1), ("dead", 2), ("held", 0), ("waiting", 0)]
    {
        assert_eq!(status[key], value, "{key}");
    }
    assert_eq!((status.get("position"), status.get("fault")), (Some(&Value::Null), Some(&Value::Null)));
    let dead = site.json("records people --state dead");
    assert_eq!(column(&dead, "category"), json!(["configuration", "permanent"]));
    assert_eq!(column(&site.json("records people --category configuration"), "external_id"), json!(["B"]));
    assert_eq!(column(&site.json("records people --id A --mapping-version 1"), "id"), json!(["rec-1-1"]));
    assert_eq!(site.json("records people --until 2020-01-01"), [] as [Value; 0]);
    for id in ["rec-1-1", "A"] {
        assert_eq!(site.json(&format!("trace {id}"))[0]["provenance"]["endpoint"], "file:people.json");
    }
    assert_eq!(site.json("trace pay-1-1").len(), 3);
    assert!(site.ok("trace pay-1-2").contains("3 duplicates"));
    assert_eq!(site.run("trace nobody").status, 1);
}

#[test]
fn dead_letters_are_corrected_replayed_or_discarded() {
    let site = site();
    site.ok("push people people.json");
    site.ok("deliver people");
    assert_eq!(site.json("replay people --dry-run")[0]["replayed"], 1);
    assert_eq!(site.run_on("correct rec-1-2 -", r#"{"id":"B","size":"9"}"#).status, 0);
    assert_eq!(site.run("discard people --reason none").status, 2);
    assert_eq!(site.run("retire people").status, 1);
    assert_eq!(site.json("discard people --state dead --reason unusable"), [json!({ "discarded": 1 })]);
    site.ok("deliver");
    assert_eq!(column(&site.json("records people"), "state"), json!(["delivered", "delivered", "discarded"]));
    assert!(site.ok("trace B --content").contains(r#""size":"many""#));
    site.ok("retire people");
    assert_eq!(site.run("push people people.json").status, 1);
}

#[test]
fn a_wrong_manifest_is_refused_whole_with_its_line_key_and_fix() {
    let site = Site::new();
    let second = "  - slug: other\n    transport: { kind: push }\n    delivery:\n      kind: openg2p\n";
    for (rest, expected) in [
        ("      batch_sise: 5\n", ["line 13", "batch_sise", "batch_size"]),
        (
            "      url: http://127.0.0.1:1\n      data_model: M\n    sender: s\n    register: r\n",
            ["line 11", "layout", "list"],
        ),
    ] {
        site.write("wrong.yaml", format!("{MANIFEST}{second}{rest}"));
        let ran = site.run("apply wrong.yaml");
        assert!(ran.status == 2 && expected.iter().all(|part| ran.stderr.contains(part)), "{ran:?}");
    }
    assert_eq!(site.ok("status"), "");
}

#[test]
fn apply_prints_the_difference_and_show_gives_a_manifest_that_changes_nothing() {
    let site = site();
    site.write("edit.yaml", MANIFEST.replace("max_attempts: 1", "max_attempts: 4"));
    assert_eq!(site.ok("apply edit.yaml --dry-run"), "people: updated\n  ~ delivery.max_attempts: 1 -> 4\n");
    let shown = site.ok("show people");
    assert!(!shown.contains("CANARY"));
    assert_eq!(site.run_on("apply -", &shown).stdout, "people: unchanged\n");
}

#[test]
fn preview_prints_records_and_reasons_and_stores_nothing() {
    let site = Site::new();
    site.write("manifest.yaml", MANIFEST.replace("CANARY-token", "{ env: NOT_SET_ANYWHERE }"));
    site.write("people.json", PEOPLE);
    let ran = site.run("preview manifest.yaml people.json");
    let record: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.status, record), (1, json!({ "person": "A", "size": 2, "fee": 2.5 })));
    assert!(ran.stderr.contains("row 2, id B") && ran.stderr.contains("row 3"), "{ran:?}");

    let registry =
        "kind: openg2p, url: 'http://127.0.0.1:1', data_model: M, layout: list }\n    sender: s\n    register: r\n#";
    site.write("manifest.yaml", MANIFEST.replace("kind: file,", registry));
    let envelope: Value =
        serde_json::from_str(&site.run("preview manifest.yaml people.json --envelope").stdout).unwrap();
    assert_eq!(envelope["message"]["payload"][0]["register_mnemonic"], "r");
    assert!(!site.path("connector-data").exists());
}

#[test]
fn a_partners_text_cannot_steer_the_terminal() {
    let site = site();
    site.run_on("push people -", r#"{"id":"\u001b[2J\nX"}"#);
    assert!(site.ok("records people").contains(r"\u{1b}[2J\nX"));
}

#[test]
fn an_unreadable_file_is_kept_and_the_push_fails() {
    let site = site();
    site.write("cut.json", r#"[{"id":"A"},{"id""#);
    assert_eq!(site.run("push people cut.json").status, 1);
    assert_eq!(site.json("status people")[0]["dead"], 1);
    assert_eq!(site.run("push people missing.json").status, 2);
}

#[test]
fn the_schema_and_completions_name_what_users_type() {
    let site = Site::new();
    assert!(site.ok("schema").contains("row_annotations"));
    assert!(site.ok("completions bash").contains("--dry-run"));
}

#[tokio::test]
async fn a_server_takes_webhooks_obeys_other_commands_and_stops_cleanly() {
    let site = site();
    site.ok("pause people");
    let server = site.serve();
    let post = |token: &str| {
        let request = reqwest::Client::new().post(format!("{}/webhook/by-slug/people", server.url));
        request.bearer_auth(token).body(r#"{"id":"A"}"#).send()
    };
    assert_eq!(post("wrong").await.unwrap().status(), 401);
    assert_eq!(post("CANARY-token").await.unwrap().status(), 200);
    assert_eq!(site.json("status")[0]["waiting"], 1);
    site.ok("resume people");
    for _ in 0..1200 {
        if !delivered(&site).is_empty() {
            break;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(server.stop(), Some(0));
    assert_eq!(site.json("status")[0]["delivered"], 1);
}

#[test]
fn an_id_that_is_twice_in_a_large_file_is_found_from_a_path_and_from_a_pipe() {
    let filler = String::from_iter((0..2500).map(|id| format!("{id},{}\n", "x".repeat(1000))));
    let table = format!("id,name\nb,Zoé\n{filler}b,Amina\n");
    for (source, input) in [("table.csv", ""), ("-", table.as_str())] {
        let site = Site::new();
        site.apply(
            "pipelines: [{ slug: p, id_path: id, format: { kind: csv }, transport: { kind: push }, delivery: { kind: file, path: o } }]",
        );
        site.write("table.csv", &table);
        site.run_on(&format!("push p {source}"), input);
        let status = &site.json("status p")[0];
        assert_eq!((&status["waiting"], &status["dead"]), (&2500.into(), &2.into()), "{source}");
    }
}
