//! `check`, `fetch`, `runs` and `reset`, on a source that is a SQLite file.

use connector_sqlite::sea_orm::{ConnectionTrait, Database};
use serde_json::json;

use crate::support::Site;

const MANIFEST: &str = "\
pipelines:
  - slug: people
    transport:
      kind: sql
      url: sqlite://source.db
      query: SELECT id FROM people
      key: id
      cursor: { kind: sequence, path: id }
      page_size: 2
    delivery: { kind: file, path: out.jsonl }
";

async fn add_source(site: &Site) {
    let source = Database::connect(format!("sqlite://{}?mode=rwc", site.path("source.db").display())).await.unwrap();
    source
        .execute_unprepared("CREATE TABLE people (id integer); INSERT INTO people VALUES (1), (2), (3)")
        .await
        .unwrap();
    source.close().await.unwrap();
}

#[tokio::test]
async fn a_source_is_checked_backfilled_fetched_and_reset() {
    let site = Site::new();
    site.apply(MANIFEST);
    add_source(&site).await;
    assert!(site.ok("check people").starts_with("source: ok: "));
    assert_eq!(site.ok("fetch people --from 2 --to 3"), "people: 1 new record, 0 duplicates, 0 rejects, in 1 page\n");
    assert_eq!(site.ok("fetch people"), "people: 2 new records, 1 duplicate, 0 rejects, in 2 pages; position 3\n");
    site.ok("deliver");
    for (reset, new) in [("reset people", 0), ("reset people --resend", 3)] {
        site.ok(reset);
        assert_eq!(site.json("fetch people")[0]["records"], new);
    }
    site.ok("reset people --to 2");
    assert_eq!(site.json("status")[0]["position"], "2");
    let runs = site.json("runs people");
    assert_eq!(
        (runs.len(), &runs[3]["kind"], &runs[3]["window"]),
        (4, &json!("backfill"), &json!({ "from": "2", "to": "3" }))
    );
}

#[test]
fn a_source_that_fails_exits_with_1_and_a_wrong_window_with_2() {
    let site = Site::new();
    site.apply(MANIFEST);
    let checked = site.run("check people");
    let fetched = site.run("fetch people");
    assert!(checked.status == 1 && checked.stdout.contains("source: FAILED: sqlite://source.db"), "{checked:?}");
    assert!(fetched.status == 1 && fetched.stderr.matches("sqlite://source.db").count() == 1, "{fetched:?}");
    assert_eq!(site.json("runs people")[0]["outcome"], "failed");
    assert_eq!(site.run("fetch people --from Monday").status, 2);
}

#[tokio::test]
async fn a_dry_run_tells_that_an_edit_restarts_the_position() {
    let site = Site::new();
    site.apply(MANIFEST);
    add_source(&site).await;
    site.ok("fetch people");
    for (edit, restarts) in [("FROM people WHERE id > 0", true), ("FROM people\n      interval: 1h", false)] {
        std::fs::write(site.path("edit.yaml"), MANIFEST.replace("FROM people", edit)).unwrap();
        assert_eq!(site.ok("apply edit.yaml --dry-run").contains("the position restarts"), restarts);
    }
    assert_eq!(site.json("status")[0]["position"], "3");
}
