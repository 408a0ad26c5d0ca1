use serde_json::{Value, json};

use crate::support::Site;

fn manifest(template: &str, more: &str) -> String {
    format!(
        "pipelines:
  - slug: people
    transport: {{ kind: push }}
    id_path: $.id
    mapping: {{ kind: template, template: {template} }}
    delivery: {{ kind: file, path: out.jsonl }}
    {more}"
    )
}

const TEMPLATE: &str = "{ size: $.size, tel: $.phone }";

fn site(more: &str) -> Site {
    let site = Site::new();
    site.apply(&manifest(TEMPLATE, more));
    site.write("people.csv", "id,size,phone\n007,4,MARKER\n008,many,0711\n");
    site.ok("push people people.csv");
    site
}

fn deliver(site: &Site) -> String {
    site.ok("deliver");
    std::fs::read_to_string(site.path("out.jsonl")).unwrap_or_default()
}

#[test]
fn a_mapping_is_tried_applied_compared_and_gone_back_from() {
    let site = site("");
    site.write("draft.yaml", manifest("{ size: { $path: $.size, as: integer }, tel: $.phone }", ""));
    let trial = site.run("mappings try draft.yaml");
    assert_eq!(trial.status, 1, "{trial:?}");
    for line in ["0 fixed, 1 broken, 1 changed", r#"~ size: "4" -> 4 (1 record"#, "[configuration] (1 record"] {
        assert!(trial.stdout.contains(line), "{trial:?}");
    }
    assert_eq!(site.json("mappings try draft.yaml --id 007")[0]["passed"], 1);
    site.write("wrong.yaml", manifest("{ size: '$[' }", ""));
    assert!(site.run("mappings try wrong.yaml").stderr.starts_with("error: line 5:"));

    site.apply(&manifest("{ size: $.size }", ""));
    assert_eq!(site.ok("mappings diff people 1 2"), "- template.tel: \"$.phone\"\n");
    assert_eq!([site.json("mappings list").len(), site.json("mappings list people").len()], [1, 2]);
    site.ok("mappings revert people 1");
    assert!(deliver(&site).ends_with("{\"size\":\"many\",\"tel\":\"0711\"}\n"));
}

#[test]
fn what_is_shown_of_a_mapping_can_be_registered_as_a_profile() {
    let site = site("");
    let registered = site.run_on("mappings register person - --tenant north", &site.ok("mappings show people"));
    assert_eq!(registered.stdout, "mapping: { profile: person, version: 1 }\n");
    let shown = site.json("mappings show person 1 --tenant north").remove(0);
    assert_eq!(shown["definition"]["template"], json!({ "size": "$.size", "tel": "$.phone" }));
    assert_eq!(site.run("mappings show person").status, 1);
    let wrong = site.run_on("mappings register person -", "template: { a: $.a }");
    assert_eq!((wrong.status, &*wrong.stderr), (2, "error: line 1: `kind`: this is required; add it\n"));
}

#[test]
fn an_export_is_released_by_a_decision_and_reported() {
    let site = site("direction: export");
    let release = "release people --decision d-1 --author office --redact $.phone";
    assert_eq!([site.run(release).status, site.run(&format!("{release} --all --id 007")).status], [2, 2]);
    assert_eq!(deliver(&site), "");
    assert!(site.ok(&format!("{release} --all --dry-run")).contains("is removed from 2 records"));
    assert_eq!(site.json(&format!("{release} --id 007")), [json!({ "released": 1 })]);
    assert_eq!(deliver(&site), "{\"size\":\"4\"}\n");

    let report: Value = serde_json::from_str(&site.ok("report people")).unwrap();
    assert_eq!((&report["lines"][0]["decision"], &report["totals"]["held"]), (&json!("d-1"), &json!(1)));
    assert!(site.ok("report people --format csv --since 2020-01-01").contains(",'007,"));
    assert_eq!(site.ok("report people --format csv --until 2020-01-01").lines().count(), 1);
    assert_eq!(site.run("report people --run mistyped").status, 1);
    assert_eq!(site.json(&format!("{release} --all")), [json!({ "released": 1 })]);
}

fn data_holds_marker(site: &Site) -> bool {
    let files = std::fs::read_dir(site.path("connector-data")).unwrap();
    files.filter_map(|file| std::fs::read(file.unwrap().path()).ok()).any(|it| it.windows(6).any(|it| it == b"MARKER"))
}

#[test]
fn an_erased_person_is_gone_from_the_files_while_a_server_has_them_open() {
    let site = site("paused: true");
    let _server = site.serve();
    assert!(data_holds_marker(&site));
    assert!(site.ok("erase people 007 --dry-run").contains("would be wiped") && data_holds_marker(&site));
    assert_eq!(site.ok("erase people 007"), "people: 1 record, 1 payload wiped, and 1 unsettled record discarded.\n");
    assert!(!data_holds_marker(&site));
    let slip = site.run("erase people 7");
    assert!(slip.status == 1 && slip.stderr.contains("never seen"), "{slip:?}");
}

#[test]
fn deliver_applies_retention_where_no_server_runs() {
    let site = site("retention: 0s");
    assert!(data_holds_marker(&site));
    deliver(&site);
    assert!(!data_holds_marker(&site));
}

#[test]
fn an_imported_manifest_applies_under_the_same_address() {
    let site = Site::new();
    let python = json!([{
        "connector_id": "c-1", "name": "MIS", "transport_type": "webhook", "webhook_path_slug": "mis",
        "webhook_secret": "shared", "data_model_mnemonic": "HOUSEHOLD_V1", "g2p_sender_id": "coop-1",
        "g2p_register_mnemonic": "Household", "mapper_expression": "{id: nid}", "max_in_flight": 4,
    }]);
    let imported = site.run_on("import - --registry http://127.0.0.1:8002", &python.to_string());
    assert!(imported.stderr.contains("note: pipeline `mis`: `max_in_flight`: not carried"), "{imported:?}");
    site.write("manifest.yaml", imported.stdout);
    let applied = site.json("apply manifest.yaml").remove(0);
    assert_eq!([&applied["id"], &applied["slug"]], ["c-1", "mis"]);
}
