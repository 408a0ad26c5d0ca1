//! The sample manifests, and the one that has every key.

use std::collections::BTreeSet;

use connector_axum::practice_registry::PracticeRegistry;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::manifest::Manifest;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::support::Site;

const EVERY_KEY: &str = include_str!("every-key.yaml");

fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn the_partner_webhook_sample_takes_a_signed_body_to_the_registry() {
    let site = Site::new();
    let registry = PracticeRegistry::new(&site.ok("keys public"), "coop-1").unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(axum::serve(listener, registry.router()).into_future());
    site.write("secret", "shared");
    let manifest = sample("partner-webhook.yaml").replace("127.0.0.1:8002", &address);
    site.apply(&manifest.replace("env: PARTNER_SECRET", "file: secret"));

    let server = site.serve();
    let body = sample("partner-households.json");
    let mac = Hmac::<sha2::Sha256>::new_from_slice(b"shared").unwrap().chain_update(&body).finalize();
    let request = reqwest::Client::new().post(format!("{}/webhook/by-slug/partner-households", server.url));
    let request = request.header("X-Hub-Signature-256", format!("sha256={}", hex::encode(mac.into_bytes())));
    assert_eq!(request.body(body).send().await.unwrap().status(), 200);
    server.stop();
    site.ok("deliver");

    let accepted: Vec<Value> = registry.accepted().iter().map(|record| record.parse().unwrap()).collect();
    let first = json!({ "household_id": "007", "head": { "given": "Zoé", "family": "Traoré" }, "size": 4,
        "grant": 2.5, "programme": "cash", "register_mnemonic": "Household" });
    assert_eq!((accepted.len(), &accepted[0]), (2, &first));
}

#[test]
fn the_csv_upload_sample_delivers_each_row_and_then_only_what_was_edited() {
    let site = Site::new();
    site.apply(&sample("csv-upload.yaml"));
    for text in [sample("households.csv"), sample("households.csv").replace(",4,1", ",5,2")] {
        site.write("households.csv", text);
        site.ok("push household-upload households.csv");
        site.ok("deliver");
    }
    let delivered = std::fs::read_to_string(site.path("households.jsonl")).unwrap();
    let edited = r#"{"head":"Zoé Traoré","household_id":"007","registered":"2026-03-01","roof":"metal","size":5}"#;
    assert_eq!(delivered.lines().skip(3).collect::<Vec<_>>(), [edited]);
}

#[test]
fn a_large_csv_goes_as_consecutive_payloads_whose_rejects_name_their_row_in_the_file() {
    let site = Site::new();
    site.apply(&sample("csv-upload.yaml"));
    let rows: String = (2..=3000).map(|row| format!("{row};{};2026-03-01;4;1\r\n", "é".repeat(800))).collect();
    site.write("large.csv", format!("household_id;head;registered;size;roof\r\n{rows}3001;short\r\n"));
    let receipts = site.json("push household-upload large.csv");
    assert_eq!((receipts.len(), receipts.iter().filter_map(|it| it["records"].as_u64()).sum()), (3, 2999_u64));
    assert!(site.ok("records household-upload --state dead").contains("(row 3001)"));
}

#[test]
fn the_manifest_with_every_key_applies_and_then_changes_nothing() {
    let site = Site::new();
    site.write("manifest.yaml", EVERY_KEY);
    site.ok("keys public");
    site.run_on("mappings register person -", "{ kind: template, template: { id: $.id } }");
    let signing_key = SigningKey::generate(Algorithm::Es256).to_pem();
    for outcome in ["created", "unchanged"] {
        let mut apply = site.command("apply manifest.yaml --json");
        apply.env("SOME_SECRET", "a-secret").env("SOME_WHSEC", "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw");
        let output = apply.env("SOME_SIGNING_KEY", signing_key.expose()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let applied = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
        let outcomes: Vec<_> = applied.map(|it| it.unwrap()["outcome"].take()).collect();
        assert_eq!(outcomes, vec![outcome; EVERY_KEY.matches("- slug:").count()]);
    }
}

/// Adds the keys that a schema names, each under the kind that has it. With a value, only those that it uses.
fn keys(schema: &Value, value: Option<&Value>, path: &str, found: &mut BTreeSet<String>) {
    let kind = |schema: &Value| schema["properties"]["kind"]["const"].as_str().map(str::to_owned);
    let mut under_kind = |chosen: Option<String>, schema: &Value| match chosen {
        Some(kind) if value.is_none_or(|value| value["kind"] == kind) => {
            found.insert(format!("{path}({kind})"));
            keys(schema, value, &format!("{path}({kind})"), found);
        }
        Some(_) => {}
        None => keys(schema, value, path, found),
    };
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    list("allOf").for_each(|rule| under_kind(kind(&rule["if"]), &rule["then"]));
    list("anyOf").chain(list("oneOf")).for_each(|choice| under_kind(kind(choice), choice));
    // A key that is only `true` is described beside the kinds.
    for (key, below) in schema["properties"].as_object().into_iter().flatten().filter(|(_, it)| **it != true) {
        if value.is_none_or(|value| value.get(key).is_some()) {
            found.insert(format!("{path}.{key}"));
            keys(below, value.map(|value| &value[key]), &format!("{path}.{key}"), found);
        }
    }
}

#[test]
fn the_manifest_with_every_key_has_every_key_and_kind_of_the_schema() {
    let schema = Site::new().json("schema").remove(0)["properties"]["pipelines"]["items"].take();
    let mut known = BTreeSet::new();
    let mut used = BTreeSet::new();
    keys(&schema, None, "", &mut known);
    for spec in Manifest::parse(EVERY_KEY).unwrap().pipelines() {
        keys(&schema, Some(&json!(spec)), "", &mut used);
    }
    assert!(known.contains(".transport(rest).paging(token).param"), "{known:?}");
    // The receiver's login is the same plugin as the source's, so either shows its keys.
    let either = |keys: BTreeSet<String>| {
        keys.iter().map(|it| it.replace(".delivery.authentication(", ".authentication(")).collect()
    };
    let (known, used): (BTreeSet<_>, BTreeSet<_>) = (either(known), either(used));
    assert_eq!(known.difference(&used).collect::<Vec<_>>(), [""; 0]);
}
