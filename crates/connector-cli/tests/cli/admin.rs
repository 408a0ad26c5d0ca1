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
    let (first, file) = (site.serve(), site.path("connector-data/admin.token"));
    let token = std::fs::read_to_string(&file).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
    drop(first);

    let server = site.serve();
    let me = async |token| get(format!("{}/api/me", server.url), token).await;
    assert!(me(&token).await.1.contains("administrator"));
    assert_eq!(get(format!("{}/metrics", server.url), "").await.0, 200);

    let named = site.ok("tokens create clerk --role viewer --tenant north");
    assert_eq!(me(&named).await.1, r#"{"name":"clerk","role":"viewer","tenant":"north"}"#);
    let listed = site.ok("tokens list");
    assert!(listed.contains("clerk@north") && !listed.contains(named.trim()));
    site.ok("tokens revoke clerk@north");
    assert_eq!(me(&named).await.0, 401);
    assert_eq!(site.run("tokens revoke clerk@north").status, 1);
}

#[tokio::test]
async fn the_demo_stays_up_with_two_pipelines_and_dead_letters_to_mend() {
    let site = Site::new();
    // Killed, it cannot clear its folder away, so that goes into ours.
    let mut demo =
        site.command("demo --listen 127.0.0.1:0").env("TMPDIR", site.path("")).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(demo.stdout.take().unwrap()).lines().map_while(Result::ok);
    let mut after = |word| lines.find_map(|line| Some(line.trim().strip_prefix(word)?.trim().to_owned())).unwrap();
    let (url, token) = (after("Open "), after("Token "));
    let statuses = get(format!("{url}/api/status"), &token).await.1;
    demo.kill().unwrap();
    demo.wait().unwrap();

    let [farms, households] = serde_json::from_str::<[Value; 2]>(&statuses).unwrap();
    assert!(farms["fetches"] == true && farms["delivered"].as_u64().unwrap() > 100, "{farms}");
    assert_eq!(households["dead"], 4, "{households}");
}
