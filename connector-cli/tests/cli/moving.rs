//! `connector move`.

use connector_postgres::sea_orm::{ConnectionTrait, Database};

use crate::schema::Schema;
use crate::support::Site;

/// With one person delivered, one erased, one waiting, and a reject.
fn lived_in() -> Site {
    let site = Site::new();
    site.apply(
        "pipelines:
           - { slug: people, id_path: id, transport: { kind: push }, delivery: { kind: file, path: out.jsonl } }",
    );
    site.run_on("push people -", r#"[{"id":"delivered"}, {"id":"erased"}]"#);
    site.ok("deliver");
    site.ok("erase people erased");
    site.run_on("push people -", r#"[{"id":"waiting"}, 7]"#);
    site
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_deployment_goes_on_in_postgres_with_all_of_its_history() {
    let (site, schema) = (lived_in(), Schema::new().await);
    let url = schema.url();
    let views = |place: &str| {
        let json = |view: &str| site.json(&format!("{view}{place}"));
        (json("status"), json("records people"), json("report people")[0]["lines"].clone())
    };
    let before = views("");
    let moved = site.run(&format!("move {url}"));
    assert!(moved.status == 0 && moved.stderr.contains("copying"), "{moved:?}");
    assert_eq!(views(&format!(" --database-url {url}")), before);

    let again = r#"[{"id":"delivered"}, {"id":"erased"}, {"id":"waiting"}, {"id":"new"}]"#;
    site.run_on(&format!("push people - --database-url {url}"), again);
    site.ok(&format!("deliver --database-url {url}"));
    let delivered = std::fs::read_to_string(site.path("out.jsonl")).unwrap();
    assert!(delivered.lines().eq(["delivered", "erased", "waiting", "new"].map(|id| format!(r#"{{"id":"{id}"}}"#))));

    let twice = site.run(&format!("move {url}"));
    assert!(twice.status != 0 && twice.stderr.contains("has Connector's data already"), "{twice:?}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_move_waits_for_no_running_server_and_one_that_breaks_off_can_be_run_again() {
    let (site, schema) = (lived_in(), Schema::new().await);
    let command = format!("move {}", schema.url());
    let server = site.serve();
    let beside = site.run(&command);
    assert!(beside.status != 0 && beside.stderr.contains("stop every process"), "{beside:?}");
    server.stop();

    connector_postgres::open(schema.url()).await.unwrap();
    let target = Database::connect(schema.url()).await.unwrap();
    target.execute_unprepared("ALTER TABLE connector_entries ADD CONSTRAINT broken CHECK (id < 0)").await.unwrap();
    assert_ne!(site.run(&command).status, 0);
    target.execute_unprepared("ALTER TABLE connector_entries DROP CONSTRAINT broken").await.unwrap();
    site.ok(&command);
    assert_eq!(site.json(&format!("status --database-url {}", schema.url()))[0]["received"], 4);
}
