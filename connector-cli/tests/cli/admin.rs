use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::support::Site;

async fn get(url: String, token: &str) -> (u16, String) {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let answer = client.get(url).bearer_auth(token.trim()).send().await.unwrap();
    (answer.status().as_u16(), answer.text().await.unwrap())
}

#[tokio::test]
async fn serve_makes_a_private_admin_token_once_and_heeds_named_ones_at_once() {
    let site = Site::new();
    let first = site.serve();
    let file = site.path("connector-data/admin.token");
    let token = std::fs::read_to_string(&file).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    drop(first);

    let server = site.serve();
    let me = async |token| get(format!("{}/api/me", server.url), token).await;
    assert!(me(&token).await.1.contains("administrator"));
    for (token, status) in [("", 401), (&*token, 200)] {
        assert_eq!(get(format!("{}/metrics", server.url), token).await.0, status);
    }

    let named = site.ok("tokens create clerk --role viewer --tenant north");
    assert_eq!(me(&named).await.1, r#"{"name":"clerk","role":"viewer","tenant":"north"}"#);
    let listed = site.ok("tokens list");
    assert!(listed.contains("clerk@north") && !listed.contains(named.trim()));
    site.ok("tokens revoke clerk@north");
    assert_eq!(me(&named).await.0, 401);
    assert_eq!(site.run("tokens revoke clerk@north").status, 1);
}

#[tokio::test]
async fn the_demo_stays_up_with_two_pipelines_and_dead_letters_to_fix() {
    let site = Site::new();
    // Killed, it cannot clear its folder away, so that goes into ours.
    let mut demo =
        site.command("demo --listen 127.0.0.1:0").env("TMPDIR", site.path("")).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map_while(Result::ok);
    let mut after = |word| lines.find_map(|line| Some(line.trim().strip_prefix(word)?.trim().to_owned())).unwrap();
    let url = after("Open ");
    let token = after("Token ");
    let statuses = get(format!("{url}/api/status"), &token).await.1;
    demo.kill().unwrap();
    demo.wait().unwrap();

    let [farms, households] = serde_json::from_str::<[Value; 2]>(&statuses).unwrap();
    assert!(farms["fetches"] == true && farms["delivered"].as_u64().unwrap() > 100, "{farms}");
    assert_eq!(households["dead"], 4, "{households}");
}

#[test]
fn a_short_admin_token_is_refused_before_anything_is_made() {
    let site = Site::new();
    let ran =
        site.command("serve --listen 127.0.0.1:0").env("CONNECTOR_ADMIN_TOKEN", "fifteen-letters").output().unwrap();
    assert!(ran.status.code() == Some(2) && String::from_utf8_lossy(&ran.stderr).contains("CONNECTOR_ADMIN_TOKEN"));
    assert!(!site.path("connector-data").exists());
}

#[test]
fn a_command_that_needs_a_deployment_makes_none_and_says_where_it_looked() {
    let site = Site::new();
    site.write("p.yaml", "pipelines: [{ slug: p, transport: { kind: push }, delivery: { kind: file, path: out } }]");
    site.ok("apply p.yaml --dry-run");
    for command in ["status", "deliver", "tokens list", "erase p 1", "push p p.yaml", "mappings list"] {
        let ran = site.run(command);
        assert!(ran.status == 1 && ran.stderr.contains(site.path("connector-data").to_str().unwrap()), "{ran:?}");
    }
    assert!(!site.path("connector-data").exists());
    site.ok("apply p.yaml");
    let elsewhere = site.run("status --data-dir elsewhere --database-url sqlite:connector-data/connector.db");
    assert!(elsewhere.status == 2 && !site.path("elsewhere").exists(), "{elsewhere:?}");
}
