//! A marker in every kind of secret, and a search for it wherever we write.

use std::fmt::{Debug, Write as _};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::engine::{ApplyOptions, Paging, ReportFormat, Upload};
use connector_core::manifest::Manifest;
use connector_core::model::RecordFilter;
use connector_core::testing::TestClock;
use connector_core::{Connector, PipelineSpec, Store};
use serde_json::{Value, json};

use super::peer::{Peer, redirect, reply};
use super::rig::{BODY, builder, post, spec, webhook};

const MARKER: &str = "CANARY";
const SECRET: &str = "CANARY/s3cret+of the pipeline";
const ISSUED: &str = "CANARY-issued-token";

#[derive(Clone, Default)]
struct Seen(Arc<Mutex<String>>);

impl Seen {
    fn note(&self, what: impl Debug) {
        writeln!(self.0.lock().unwrap(), "{what:?}").unwrap();
    }

    fn text(&self) -> String {
        self.0.lock().unwrap().clone()
    }
}

impl io::Write for Seen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().push_str(&String::from_utf8_lossy(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn database_bytes(folder: &Path) -> String {
    let files = ["connector.db", "connector.db-wal"].map(|name| std::fs::read(folder.join(name)).unwrap_or_default());
    String::from_utf8_lossy(&files.concat()).into_owned()
}

async fn on_disk(folder: &Path, clock: &TestClock) -> Connector {
    let store: Arc<dyn Store> = Arc::new(connector_sqlite::open(folder.join("connector.db")).await.unwrap());
    builder(&store).keys_in(folder).clock(clock.clone()).build().await.unwrap()
}

#[track_caller]
fn assert_clean(place: &str, text: &str, needles: &[String]) {
    for needle in needles {
        let found = text.split(['\n', '\0']).find(|line| line.contains(needle));
        assert!(found.is_none(), "{place} holds a secret: {found:?}");
    }
}

/// Source, login and receiver in one. It says back all that it was sent, under the status that is set.
async fn echoing(status: Arc<AtomicU16>) -> Peer {
    Peer::start(move |asked, nth| {
        let headers: Vec<_> = asked.headers.values().map(|value| value.to_str().unwrap()).collect();
        let echo = json!([asked.uri.to_string(), headers, asked.body]);
        let said = json!({
            "rows": [{ "id": nth }],
            "message": echo.to_string(), "response_header": { "response_status": "SUCCESS" },
        });
        match (status.load(Ordering::SeqCst), asked.uri.path()) {
            (403, _) => reply(403, echo),
            (_, "/login") => reply(200, json!({ "token": ISSUED, "access_token": ISSUED, "expires_in": 60 })),
            (200, _) => reply(200, said),
            (201, _) => reply(200, format!("<html>{echo}</html>")),
            (202, _) => {
                let refusal = json!({ "response_status": "ERROR", "response_error_message": echo.to_string() });
                reply(200, json!({ "response_header": refusal, "record_errors": [{ "index": 0, "message": echo.to_string() }] }))
            }
            (302, _) => redirect(302, &asked.uri.to_string()),
            (status, _) => reply(status, json!({ "message": echo.to_string() })),
        }
    })
    .await
}

fn pipelines(peer: &Peer, secret_file: &Path, signing_key: &str) -> Vec<PipelineSpec> {
    let login = peer.at("/login");
    let logins = [
        json!({ "kind": "static_token", "token": SECRET }),
        json!({ "kind": "static_token", "token": { "file": secret_file }, "query": "key" }),
        json!({ "kind": "basic", "username": "u", "password": SECRET }),
        json!({ "kind": "session", "url": login, "username": "u", "password": SECRET }),
        json!({ "kind": "oauth2_client_credentials", "token_url": login, "client_id": "u", "client_secret": SECRET }),
        json!({ "kind": "oauth2_password", "token_url": login, "username": "u", "password": SECRET, "client_secret": SECRET }),
    ];
    let verifiers = [
        json!({ "kind": "shared_token", "secret": SECRET, "second_secret": ISSUED, "query": "key" }),
        json!({ "kind": "basic", "username": "u", "password": SECRET, "second_password": ISSUED }),
        json!({ "kind": "hmac_sha256", "secret": SECRET }),
        json!({ "kind": "standard_webhooks", "secret": format!("whsec_{}", STANDARD.encode(SECRET)) }),
    ];
    let receivers = [
        json!({ "kind": "http", "url": peer.at("/in"), "headers": { "X-Api-Key": { "secret": SECRET } } }),
        json!({ "kind": "openg2p", "url": peer.url, "data_model": "M", "layout": "single", "query": { "sig": { "secret": SECRET } } }),
    ];
    let pairs = logins.iter().flat_map(|login| receivers.iter().map(move |receiver| (login, receiver.clone())));
    let one = |(nth, (login, mut delivery)): (usize, (&Value, Value))| {
        (delivery["authentication"], delivery["signing_key"]) = (login.clone(), signing_key.into());
        let verify = &verifiers[nth % verifiers.len()];
        spec(json!({
            "slug": format!("p{nth}"), "sender": "us", "register": "R", "authentication": login, "delivery": delivery,
            "transport": { "kind": "rest", "url": peer.at("/rows"), "records_path": "rows", "verify": verify,
                "query": { "api_key": { "secret": SECRET } }, "headers": { "X-Tenant": { "file": secret_file } } },
        }))
    };
    pairs.enumerate().map(one).collect()
}

async fn make_mistakes(connector: &Connector, good: &PipelineSpec, seen: &Seen) {
    let mistakes = [
        ("/authentication/token", json!([SECRET])),
        ("/authentication/token", json!({ "vault": SECRET })),
        ("/authentication/token", json!(format!("{SECRET}\nand more"))),
        ("/authentication", json!({ "kind": "static_token", "tokne": SECRET })),
        ("/authentication", json!({ "kind": "unheard_of", "token": SECRET })),
        ("/authentication", json!(SECRET)),
        ("/transport/url", json!(format!("https://u:{MARKER}@source.example"))),
        ("/transport/url", json!(format!("https://source.example/?token={MARKER}"))),
        ("/transport/query/api_key", json!(SECRET)),
        ("/transport/verify", json!({ "kind": "standard_webhooks", "secret": SECRET })),
        ("/delivery/signing_key", json!(SECRET)),
    ];
    for (place, value) in mistakes {
        let mut wrong = json!(good);
        *wrong.pointer_mut(place).unwrap() = value;
        let applied = match Manifest::parse(&json!({ "pipelines": [wrong] }).to_string()) {
            Ok(manifest) => connector.apply_all(manifest.pipelines(), ApplyOptions::default()).await,
            Err(error) => Err(error),
        };
        seen.note(applied.expect_err(place));
    }
    seen.note(
        Manifest::parse(&format!("pipelines:\n  - slug: p\n    authentication: {{ token: \"{SECRET} }}\n"))
            .unwrap_err(),
    );
}

async fn push_with_credentials(connector: &Connector, slug: &str, seen: &Seen) {
    let basic = format!("Basic {}", STANDARD.encode(format!("u:{SECRET}")));
    let headers = [("x-webhook-token", SECRET), ("authorization", &basic), ("x-hub-signature-256", SECRET)];
    for query in ["", "?key=CANARY-issued-token", "?key=CANARY-wrong"] {
        for body in [BODY, "{"] {
            seen.note(post(connector, &format!("/{slug}{query}"), &headers, body.as_bytes()).await);
        }
    }
}

async fn read_everything(connector: &Connector, slug: &str, seen: &Seen) {
    seen.note(json!(connector.pipeline(slug).await.unwrap()));
    seen.note(connector.runs(Some(slug), None, 1000).await.unwrap());
    seen.note(connector.calls(Some(slug), None, 1000).await.unwrap());
    seen.note(connector.refused_requests(Some(slug), None, 1000).await.unwrap());
    for record in connector.records(slug, &RecordFilter::all(), Paging::oldest(1000)).await.unwrap() {
        seen.note(json!(connector.trace(record.id).await.unwrap()));
    }
    for payload in connector.payloads(slug, None, 1000).await.unwrap() {
        let payload = connector.payload_with_body(payload.receipt.payload_id).await.unwrap();
        seen.note((payload.origin, payload.body));
    }
    let mut report = connector.report(slug, &Default::default(), ReportFormat::Csv).await.unwrap();
    while let Some(piece) = report.next_piece().await.unwrap() {
        seen.note(piece);
    }
}

#[tokio::test]
async fn no_secret_reaches_a_log_a_reply_an_error_a_run_record_or_the_database() {
    let seen = Seen::default();
    let logs = Seen::default();
    let writer = logs.clone();
    let subscriber =
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(move || writer.clone());
    // With a single subscriber, tracing lets another test's thread decide that an event is of no interest.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let _logging = tracing::subscriber::set_default(subscriber.finish());

    let folder = tempfile::tempdir().unwrap();
    let clock = TestClock::default();
    let status = Arc::new(AtomicU16::new(200));
    let connector = on_disk(folder.path(), &clock).await.acting_as("operator");
    let peer = echoing(status.clone()).await;
    let secret_file = folder.path().join("secret");
    let signing_key = SigningKey::generate(Algorithm::Es256).to_pem();
    std::fs::write(&secret_file, SECRET).unwrap();
    let specs = pipelines(&peer, &secret_file, signing_key.expose());
    seen.note((&connector, &specs));
    seen.note(json!(connector.apply_all(&specs, ApplyOptions::default().dry_run(true)).await.unwrap()));
    seen.note(json!(connector.apply_all(&specs, ApplyOptions::default()).await.unwrap()));
    make_mistakes(&connector, &specs[0], &seen).await;

    for spec in &specs {
        let preview = connector.preview(spec).await.unwrap();
        seen.note(preview.envelopes(&preview.read(Upload::new(BODY)).await.unwrap()).await.map(|bodies| json!(bodies)));
        push_with_credentials(&connector, &spec.slug, &seen).await;
    }
    for answer in [200, 201, 202, 302, 400, 401, 403, 429, 500] {
        status.store(answer, Ordering::SeqCst);
        clock.advance(Duration::from_secs(7200));
        for PipelineSpec { slug, .. } in &specs {
            connector.push(slug, &json!({ "hh": answer })).await.unwrap();
            let run = connector.fetch(slug).await.unwrap();
            let delivery = connector.deliver_due(slug).await.unwrap();
            assert!(delivery.calls > 0 && (answer != 200 || run.records == 1), "{slug} {answer} {run:?} {delivery:?}");
            seen.note((run, delivery, connector.check(slug).await));
        }
        seen.note(connector.statuses().await.unwrap());
    }
    assert!(
        format!("{:?}", peer.asked("/rows")).contains(ISSUED) && format!("{:?}", peer.asked("/in")).contains(MARKER)
    );
    seen.note(connector.rotate_master_key(None).await.unwrap());
    drop(peer);
    clock.advance(Duration::from_secs(7200));
    for PipelineSpec { slug, .. } in &specs {
        seen.note((connector.fetch(slug).await.unwrap(), connector.deliver_due(slug).await.unwrap()));
        read_everything(&connector, slug, &seen).await;
    }
    seen.note(connector.audit_log(None, None, 1000).await.unwrap());

    let key_file = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    let private_part = |pem: &str| pem.lines().nth(1).unwrap()[48..].to_owned();
    let needles = [
        MARKER.to_owned(),
        STANDARD.encode(MARKER),
        STANDARD.encode(format!("u:{SECRET}"))[..12].to_owned(),
        private_part(signing_key.expose()),
        private_part(&key_file("signing.pem")),
        key_file("master.key").trim().to_owned(),
        key_file("master-2.key").trim().to_owned(),
    ];
    let seen = seen.text();
    let logs = logs.text();
    let stored = database_bytes(folder.path());
    assert!(seen.contains("REDACTED") && logs.contains("a call failed") && stored.contains(BODY));
    assert_clean("a reply", &seen, &needles);
    assert_clean("the log", &logs, &needles);
    assert_clean("the database", &stored, &needles);
}

#[tokio::test]
async fn a_webhooks_key_is_not_stored_with_its_payload() {
    let folder = tempfile::tempdir().unwrap();
    let connector = on_disk(folder.path(), &TestClock::default()).await;
    connector
        .apply(webhook(json!({ "kind": "shared_token", "secret": "CANARY8", "header": "X-Api-Key" })))
        .await
        .unwrap();
    let receipt = post(&connector, "/p", &[("x-api-key", "CANARY8")], BODY.as_bytes()).await.unwrap();
    let origin = connector.payload_with_body(receipt.payload_id).await.unwrap().origin;
    let stored = database_bytes(folder.path());
    assert!(stored.contains(BODY));
    assert_clean("the payload", &format!("{origin:?}{stored}"), &[MARKER.to_owned()]);
}
