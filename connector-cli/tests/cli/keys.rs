use connector_core::crypto::SigningKey;

use crate::support::Site;

const MANIFEST: &str = "
pipelines:
  - slug: people
    transport: { kind: webhook, verify: { kind: shared_token, secret: open } }
    delivery: { kind: http, url: 'https://registry.example/in' }
";

/// The exit status and the remarks of a command that is run with one variable set.
fn run_with(site: &Site, variable: &str, value: &str, arguments: &str) -> (i32, String) {
    let output = site.command(arguments).env(variable, value).output().unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn read(site: &Site, name: &str) -> String {
    std::fs::read_to_string(site.path(name)).unwrap()
}

#[test]
fn a_generated_key_signs_only_once_it_is_imported() {
    let site = Site::new();
    let first = site.ok("keys public");
    let next = site.ok("keys generate next.pem --algorithm EdDSA");
    assert_eq!(SigningKey::from_pem(&read(&site, "next.pem")).unwrap().public_key().to_pem(), next);
    assert_eq!(site.run("keys generate next.pem").status, 2);
    assert_eq!(site.ok("keys public"), first);

    site.write("next.pub.pem", &next);
    assert!(site.run("keys import next.pub.pem").stderr.contains("public half"));
    assert_eq!(site.ok("keys import next.pem"), next);
    assert_eq!(site.ok("keys public"), next);
    assert_eq!(site.json("keys public")[0]["alg"], "EdDSA");
}

#[test]
fn rotating_a_pipelines_key_leaves_the_connectors_alone() {
    let site = Site::new();
    site.apply(MANIFEST);
    let shared = site.ok("keys rotate");
    assert_eq!(site.ok("keys public --pipeline people"), shared);
    let own = site.ok("keys rotate --pipeline people");
    assert_ne!(own, shared);
    assert_eq!((site.ok("keys public --pipeline people"), site.ok("keys public")), (own, shared));
    assert_eq!(site.run("keys public --pipeline unknown").status, 1);
}

#[test]
fn a_variable_can_hold_the_new_key_and_the_old_until_the_rotation() {
    let site = Site::new();
    site.apply(MANIFEST);
    site.ok("keys generate next.pem");
    let cases = [
        ("CONNECTOR_SIGNING_KEY", read(&site, "next.pem"), "signing.pem", "keys rotate"),
        ("CONNECTOR_MASTER_KEY", "a new line of random text\n".to_owned(), "master.key", "keys rotate-master"),
    ];
    for (variable, new, file, rotate) in cases {
        let old = read(&site, &format!("connector-data/{file}"));
        let (status, remarks) = run_with(&site, variable, &new, "status");
        assert!(status == 2 && remarks.contains("is not the one of this database"), "{remarks}");
        assert_eq!(run_with(&site, variable, &format!("{new}{old}"), rotate).0, 0);
        assert_eq!(run_with(&site, variable, &old, "status").0, 2);
        site.write(&format!("connector-data/{file}"), &new);
        assert!(site.json("status")[0]["fault"].is_null());
    }
}

#[test]
fn a_lost_master_key_stops_commands_until_it_is_replaced() {
    let site = Site::new();
    site.apply(MANIFEST);
    assert_eq!(site.json("keys rotate-master")[0]["secrets"], 1);
    std::fs::remove_file(site.path("connector-data/master-2.key")).unwrap();
    for arguments in ["status", "keys rotate-master"] {
        let ran = site.run(arguments);
        assert!(ran.status == 2 && ran.stderr.contains("--lost"), "{ran:?}");
    }
    assert_eq!(site.json("keys rotate-master --lost")[0]["unreadable"][0], "people");
    assert!(!site.json("status")[0]["fault"].is_null());
    site.apply(MANIFEST);
    assert!(site.json("status")[0]["fault"].is_null());
}

#[test]
fn a_tenant_has_a_key_of_its_own_and_the_default_one_has_the_deployments() {
    let site = Site::new();
    let ours = site.ok("keys public");
    let theirs = site.ok("keys public --tenant south");
    assert!(ours != theirs && ours == site.ok("keys public --tenant default"));
    assert_eq!(site.ok("keys public --tenant south"), theirs);
    assert_ne!(site.ok("keys rotate --tenant south"), theirs);
    let next = site.ok("keys generate next.pem");
    site.ok("keys import next.pem --tenant south");
    assert_eq!([site.ok("keys public --tenant south"), site.ok("keys public")], [next, ours]);
}
