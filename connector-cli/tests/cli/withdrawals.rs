//! Withdrawals, filters and followers, as the commands show them.

use connector_sqlite::sea_orm::{ConnectionTrait, Database};
use serde_json::{Value, json};

use crate::support::Site;

/// The follower's slug sorts before its parent's.
const MANIFEST: &str = "\
pipelines:
  - slug: adults
    transport: { kind: follow, pipeline: homes }
    each: { path: $.members }
    id_path: $.id
    mapping: { kind: template, template: { member: $.id } }
    withdrawal:
      mapping: { kind: template, template: { left: $.id } }
    delivery: { kind: file, path: adults.jsonl }
  - slug: homes
    transport: { kind: push }
    id_path: $.id
    when: \"@.consent == 'yes'\"
    delivery: { kind: file, path: homes.jsonl }
";

const HOMES: &str =
    r#"[{"id":"h1","consent":"yes","members":[{"id":"a"}]},{"id":"h2","consent":"no","members":[{"id":"b"}]}]"#;

fn site() -> Site {
    let site = Site::new();
    site.apply(MANIFEST);
    site.write("homes.json", HOMES);
    site.ok("push homes homes.json");
    site
}

fn written(site: &Site, name: &str) -> String {
    std::fs::read_to_string(site.path(name)).unwrap_or_default()
}

#[test]
fn one_deliver_sends_parents_and_then_members() {
    let site = site();
    let alone = site.run("deliver adults");
    assert!(alone.stderr.contains("wait for their parents") && written(&site, "adults.jsonl").is_empty(), "{alone:?}");
    site.ok("deliver");
    assert_eq!(written(&site, "adults.jsonl").lines().count(), 1);
    let member = &site.json("records adults --state delivered")[0];
    let parent = site.json("records homes --state delivered")[0]["id"].clone();
    assert_eq!(member["parent"], parent);
    assert!(site.ok(&format!("trace {}", member["id"].as_str().unwrap())).contains(parent.as_str().unwrap()));
}

#[test]
fn a_withdrawal_is_a_task_until_it_is_discarded_and_its_members_leave() {
    let site = site();
    site.ok("deliver");
    assert_eq!(site.ok("withdraw homes h1"), "homes: 1 id withdrawn\n");
    assert_eq!(site.json("withdraw homes h1"), [json!({ "withdrawn": 0 })]);
    assert!(site.run("withdraw homes h3").stderr.contains("no record with that id"));
    site.ok("deliver");
    assert!(written(&site, "adults.jsonl").contains(r#"{"left":"a"}"#));
    assert!(site.ok("status").contains("homes: 1 held withdrawal"));
    assert!(site.ok("records homes --state held --category configuration").contains("held (withdrawal)"));
    assert!(site.ok("trace h1").contains("a withdrawal, is held"));
    let report = site.ok("report homes --format csv");
    assert!(report.lines().next().unwrap().ends_with(",withdrawal,parent"), "{report}");
    assert!(report.lines().any(|line| line.contains(",held,") && line.ends_with(",true,")), "{report}");

    site.ok("discard homes --state held --category configuration --reason removed");
    assert_eq!(site.json("status homes")[0]["held_withdrawals"], 0);
}

#[test]
fn a_preview_names_what_a_filter_leaves_out_and_passes() {
    let ran = site().run("preview manifest.yaml homes.json --pipeline homes");
    assert_eq!((ran.status, ran.stdout.lines().count()), (0, 1), "{ran:?}");
    assert!(ran.stderr.contains("left out, since `when` is false"), "{ran:?}");
}

#[tokio::test]
async fn many_missing_ids_wait_for_their_number_to_be_confirmed() {
    let site = Site::new();
    let transport =
        json!({ "kind": "sql", "url": "sqlite://source.db", "query": "SELECT id FROM people", "key": "id" });
    let delivery = json!({ "kind": "file", "path": "out.jsonl" });
    let pipeline = json!({ "slug": "p", "transport": transport, "withdraw_missing": true, "delivery": delivery });
    site.apply(&json!({ "pipelines": [pipeline] }).to_string());
    let source = Database::connect(format!("sqlite://{}?mode=rwc", site.path("source.db").display())).await.unwrap();
    let fill = format!("CREATE TABLE people AS SELECT value AS id FROM json_each('{}')", Value::from_iter(1..=20));
    source.execute_unprepared(&fill).await.unwrap();
    site.ok("fetch p");
    source.execute_unprepared("DELETE FROM people WHERE id > 8").await.unwrap();

    let fetched = site.run("fetch p");
    assert!(fetched.stderr.contains("connector withdraw p --missing 12"), "{fetched:?}");
    assert_ne!(site.run("withdraw p --missing 11").status, 0);
    assert_eq!(site.ok("withdraw p --missing 12"), "p: 12 ids withdrawn\n");
    assert_eq!(site.json("status")[0]["fault"], Value::Null);
}
