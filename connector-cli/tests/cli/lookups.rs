//! Lookup tables, which the command line reads from beside the manifest.

use crate::support::Site;

const MAPPING: &str = "{ kind: template, template: { village: { $path: $.v, \
                       lookup: { $table: villages.csv, key: code, value: name } } } }";

/// With a manifest, a profile and their table in the folder `setup`.
fn site() -> Site {
    let site = Site::new();
    std::fs::create_dir(site.path("setup")).unwrap();
    let pipeline = "slug: p\n  transport: { kind: push }\n  delivery: { kind: file, path: out.jsonl }";
    site.write("setup/manifest.yaml", format!("pipelines:\n- {pipeline}\n  mapping: {MAPPING}\n"));
    site.write("setup/profile.yaml", MAPPING);
    site.write("setup/villages.csv", "code,name\n007,Kisi\n008,Bole\n");
    site.write("record.json", r#"{"v":"007"}"#);
    site
}

#[test]
fn a_table_is_stored_with_its_mapping_and_what_show_prints_keeps_it() {
    let site = site();
    assert_eq!(site.ok("preview setup/manifest.yaml record.json"), "{\"village\":\"Kisi\"}\n");
    site.ok("apply setup/manifest.yaml");
    assert_eq!(site.ok("apply setup/manifest.yaml"), "p: unchanged\n");

    site.write("setup/villages.csv", "code,name\n007,Kisii\n008,Bole\n009,Gao\n");
    let changed = site.ok("apply setup/manifest.yaml");
    assert!(changed.lines().count() == 2 && changed.contains("(2 rows") && changed.contains("(3 rows"), "{changed}");

    std::fs::remove_file(site.path("setup/villages.csv")).unwrap();
    let shown = site.ok("show p");
    assert!(shown.contains("mapping version 2"), "{shown}");
    site.write("shown.yaml", shown);
    assert_eq!(site.ok("apply shown.yaml"), "p: unchanged\n");
    site.ok("push p record.json");
    site.ok("deliver");
    assert!(std::fs::read_to_string(site.path("out.jsonl")).unwrap().contains("Kisii"));

    let missing = site.run("apply setup/manifest.yaml");
    assert!(missing.status != 0 && missing.stderr.contains("line 5: pipeline `p`"), "{missing:?}");
    assert!(missing.stderr.contains("villages.csv cannot be read"), "{missing:?}");
}

#[test]
fn a_profile_gets_its_table_too() {
    let site = site();
    site.ok("apply setup/manifest.yaml");
    assert!(site.ok("mappings register villages setup/profile.yaml").contains("version: 1"));
    std::fs::remove_file(site.path("setup/villages.csv")).unwrap();
    let shown = site.ok("mappings show villages");
    assert!(shown.contains(r#""007": "Kisi""#), "{shown}");
    assert!(site.run_on("mappings register villages -", &shown).stdout.contains("version: 1"));
}
