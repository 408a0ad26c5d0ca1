use std::fs;

use crate::support::Site;

#[test]
fn a_backup_taken_beside_a_running_server_goes_on_where_it_was() {
    let site = Site::new();
    site.apply(
        "pipelines:
           - { slug: people, transport: { kind: push }, paused: true, delivery: { kind: file, path: out.jsonl } }",
    );
    let server = site.serve();
    site.run_on("push people -", r#"{"id":1}"#);
    site.ok("backup copies/monday.db");
    site.run_on("push people -", r#"{"id":2}"#);
    assert_eq!(server.stop(), Some(0));

    let again = site.run("backup copies/monday.db");
    assert!(again.status == 2 && again.stderr.contains("choose another path"), "{again:?}");
    site.ok("resume people --database-url sqlite:copies/monday.db");
    site.ok("deliver --database-url sqlite:copies/monday.db");
    assert_eq!(fs::read_to_string(site.path("out.jsonl")).unwrap(), "{\"id\":1}\n");
}

#[test]
fn a_backup_says_what_to_do_when_there_is_no_sqlite_database() {
    let site = Site::new();
    assert!(site.run("backup copy.db").stderr.contains("there is no database at"));
    assert!(site.run("backup copy.db --database-url postgres://127.0.0.1/unused").stderr.contains("pg_dump"));
    assert_eq!(fs::read_dir(site.path("")).unwrap().count(), 0);
}
