//! A person is planted through every way in, and then erased or outlived. Every byte and reply is searched for them.

use std::fmt::Write as _;
use std::io::Write as _;
use std::time::{Duration, SystemTime};
use std::{fs, path::Path};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::deliverer::Reply;
use connector_core::engine::{Address, Decision, EraseOptions, Paging, ReplayOptions, ReportFormat, Upload};
use connector_core::model::Digest;
use connector_core::plugin::NoSettings;
use connector_core::signer::Signer;
use connector_core::testing::{ScriptedDeliverer, TestClock};
use connector_core::transport::{Page, PageRequest, Parcel};
use connector_core::{Connector, Failure, RecordFilter, State, Store, Transport, async_trait, http};
use connector_sql::{SqlStore, push_in};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::Place;

on_both_stores!(an_erased_person_is_nowhere, retention_leaves_nothing_but_the_id);

const ID: &str = "NID-4417-0923";
const NAME: &str = "PLANTEDNAME";
const SLUGS: [&str; 7] = ["pushed", "signed", "dropped", "fetched", "seasons", "members", "export"];

fn person() -> Value {
    json!({ "id": ID, "name": NAME, "season": 1 })
}

fn bystander(nth: u32) -> Value {
    json!({ "id": format!("{ID}{nth}"), "name": "BYSTANDER", "season": 1 })
}

/// Its position is the last id, which is also in the address of the next page.
struct ById;

#[async_trait]
impl Transport for ById {
    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let row = if request.position.is_none() { person() } else { bystander(1) };
        let address = format!("api/after/{}", request.position.as_deref().unwrap_or_default());
        let mut page = Page::of([Parcel::new(address, row.to_string())]);
        page.position = row["id"].as_str().map(str::to_owned);
        Ok(page)
    }
}

struct Site {
    connector: Connector,
    store: SqlStore,
    clock: TestClock,
    receiver: ScriptedDeliverer,
    partner: SigningKey,
    folder: TempDir,
}

impl Site {
    async fn new(place: &Place, retention: Option<&str>) -> Self {
        let (store, folder, receiver) =
            (place.open().await, tempfile::tempdir().unwrap(), ScriptedDeliverer::default());
        // Files are dated by the real clock.
        let (clock, scripted) = (TestClock::at(SystemTime::now().into()), receiver.clone());
        let builder = Connector::builder(store.clone()).clock(clock.clone()).keys_in(folder.path().join("keys"));
        let builder = builder.deliverer("scripted", move |_: NoSettings, _| Ok(scripted.clone()));
        let connector = builder.transport("by_id", |_: NoSettings, _| Ok(ById)).build().await.unwrap();
        let partner = SigningKey::generate(Algorithm::Es256);
        let verify = json!({ "kind": "jwt_signature", "public_key": partner.public_key_pem() });
        fs::create_dir(folder.path().join("drop")).unwrap();
        let own_settings = [
            json!({}),
            json!({ "transport": { "kind": "webhook", "verify": verify } }),
            json!({ "transport": { "kind": "folder", "path": folder.path().join("drop"), "settle": "1ms" } }),
            json!({ "transport": { "kind": "by_id" } }),
            json!({ "id_path": ["$.season", "$.id"] }),
            json!({}),
            json!({ "direction": "export" }),
        ];
        for (slug, own) in SLUGS.into_iter().zip(own_settings) {
            let mut spec = json!({
                "slug": slug, "id_path": "$.id", "retention": retention, "transport": { "kind": "push" },
                "delivery": { "kind": "scripted", "max_attempts": 1 },
            });
            spec.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
            connector.apply(serde_json::from_value(spec).unwrap()).await.unwrap();
        }
        Self { connector, store, clock, receiver, partner, folder }
    }

    async fn deliver(&self, slug: &str) {
        self.connector.deliver_due(slug).await.unwrap();
    }

    /// Gzip, under a token whose claims name the person.
    async fn post(&self, records: Value) {
        let mut body = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        body.write_all(records.to_string().as_bytes()).unwrap();
        let body = body.finish().unwrap();
        let claims = json!({ "body_sha256": Digest::of(&body).to_string(), "sub": ID, "name": NAME });
        let input = [json!({ "alg": "ES256" }), claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let token = format!("{input}.{}", URL_SAFE_NO_PAD.encode(self.partner.sign(input.as_bytes()).await.unwrap()));
        let (head, ()) = http::Request::post("/").header("x-signature", token).body(()).unwrap().into_parts();
        self.connector.receive(&Address::Slug("signed".into()), &head, body.into()).await.unwrap();
    }

    async fn drop_file(&self, name: &str, records: Value) {
        fs::write(self.folder.path().join("drop").join(name), records.to_string()).unwrap();
        assert_eq!(self.connector.fetch("dropped").await.unwrap().error, None);
    }

    async fn replay(&self, slug: &str, state: State) {
        self.connector.replay(slug, &RecordFilter::all().state(state), ReplayOptions::default()).await.unwrap();
    }

    /// The ways in that both an erasure and retention must clear.
    async fn plant(&self) {
        let connector = &self.connector;
        self.post(json!([person(), bystander(2)])).await;
        self.deliver("signed").await;
        self.replay("signed", State::Delivered).await;
        self.drop_file("monday.json", json!([person(), bystander(3)])).await;
        self.drop_file("again.json", json!([person()])).await;
        connector.push("seasons", &json!([person(), bystander(4)])).await.unwrap();
        connector.push("members", &json!([{ "id": "M-1", "head": person() }, bystander(5)])).await.unwrap();
        for _ in 0..2 {
            connector.fetch("fetched").await.unwrap();
        }

        connector.push("export", &json!([person(), bystander(6)])).await.unwrap();
        connector.release("export", &RecordFilter::all(), &Decision::new("d", "data office")).await.unwrap();
        let mut receipt = Reply::delivered();
        receipt.text = Some(format!("we have {NAME}"));
        self.receiver.answer_once(Ok(receipt));
        self.deliver("export").await;

        connector.push("pushed", &person()).await.unwrap();
        self.receiver.answer_once(Err(Failure::reject(format!("{NAME} is no name"))));
        self.deliver("pushed").await;
        connector.push("pushed", &json!({ "id": ID, "name": NAME, "edited": true })).await.unwrap();
        for slug in SLUGS {
            self.deliver(slug).await;
        }
    }

    /// All that an administrator can read, and the drop folder.
    async fn replies(&self) -> String {
        let (connector, mut all) = (&self.connector, files_below(&self.folder.path().join("drop")));
        for slug in SLUGS {
            let (runs, calls) =
                (connector.runs(Some(slug), None, 99).await, connector.calls(Some(slug), None, 99).await);
            let (status, audit) = (connector.status(slug).await, connector.audit_log(Some(slug), None, 99).await);
            write!(all, "{}", json!((runs.unwrap(), calls.unwrap(), status.unwrap(), audit.unwrap()))).unwrap();
            for record in connector.records(slug, &RecordFilter::all(), Paging::default()).await.unwrap() {
                let (trace, content) =
                    (connector.trace(record.id).await.unwrap(), connector.content(record.id).await.unwrap());
                write!(all, "{} {:?}", json!(trace), (content.original, content.correction, content.reply)).unwrap();
            }
            for payload in connector.payloads(slug, None, 99).await.unwrap() {
                let payload = connector.payload_with_body(payload.receipt.payload_id).await.unwrap();
                write!(all, "{:?}", (payload.origin, payload.body)).unwrap();
            }
            let mut report = connector.report(slug, &Default::default(), ReportFormat::Csv).await.unwrap();
            while let Some(piece) = report.next_piece().await.unwrap() {
                write!(all, "{piece:?}").unwrap();
            }
        }
        all
    }

    /// Where this text is, plain or as any part of Base64.
    async fn places_with(&self, place: &Place, text: &str) -> Vec<&'static str> {
        let coded = (0..3).map(|shift| URL_SAFE_NO_PAD.encode(format!("{}{text}", ".".repeat(shift))));
        let (replies, mut places) = (self.replies().await, Vec::new());
        for form in coded.map(|coded| coded[4..coded.len() - 2].to_owned()).chain([text.to_owned()]) {
            places.extend(replies.contains(&form).then_some("a reply"));
            places.extend(place.holds(form.as_bytes()).await.then_some("the database"));
        }
        places
    }
}

fn files_below(folder: &Path) -> String {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .map(|path| if path.is_dir() { files_below(&path) } else { format!("{path:?}{:?}", fs::read_to_string(&path)) })
        .collect()
}

async fn an_erased_person_is_nowhere(place: &Place) {
    let site = Site::new(place, None).await;
    let connector = &site.connector;
    site.plant().await;
    site.drop_file(&format!("{NAME}_form.json"), json!({ "id": ID, "name": NAME })).await;
    let table = format!("id,name\n{ID},{NAME},a cell too many\nB-1,BYSTANDER\n");
    connector.push_bytes("pushed", Upload::new(table).file_name(format!("scan_{ID}.csv"))).await.unwrap();
    connector.push("pushed", &json!({ "rows": [person(), bystander(7)] })).await.unwrap();
    connector.push("pushed", &json!({ "id": ID, "name": NAME, "edited": 2 })).await.unwrap();
    site.receiver.answer_once(Err(Failure::retry(format!("the whole call failed on {NAME}"))));
    site.deliver("pushed").await;
    connector.discard("pushed", &RecordFilter::all().external_id("B-1"), &format!("a twin of {ID}")).await.unwrap();
    connector.push("seasons", &json!({ "id": ID, "season": 2 })).await.unwrap();
    site.receiver.answer_once(Ok(Reply::delivered().correlation_id(ID)));
    site.deliver("seasons").await;
    push_in(site.store.connection(), &connector.stage("pushed", &json!({ "id": ID, "also": NAME })).unwrap())
        .await
        .unwrap();
    assert!(site.places_with(place, NAME).await.len() > 3 && place.holds_digest_of(ID).await);

    let erased = connector.erase_with("pushed", ID, &EraseOptions::default().everywhere(true)).await.unwrap();
    assert_eq!(erased.pipelines.len(), SLUGS.len());
    // They come again, by each way that keeps something beside the record.
    site.post(json!([person()])).await;
    connector.reset("fetched", false).await.unwrap();
    for _ in 0..2 {
        connector.fetch("fetched").await.unwrap();
    }
    site.store.scrub().await.unwrap();
    site.drop_file(&format!("{ID}.json"), json!([person(), bystander(8)])).await;
    connector.push("seasons", &json!({ "id": ID, "name": NAME, "season": 3 })).await.unwrap();

    // A bystander's id starts with the person's.
    for text in [NAME.to_owned(), format!("{ID}\""), format!("{ID}."), format!("{ID},")] {
        assert_eq!(site.places_with(place, &text).await, [""; 0], "{text}");
    }
    assert!(!site.replies().await.split(ID).skip(1).any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit())));
    assert!(!place.holds_digest_of(ID).await && !place.holds_digest_of(&format!("1|{ID}")).await);
    for nth in 1..=8 {
        assert!(place.holds(format!(r#"{ID}{nth}","name":"BYSTANDER""#).as_bytes()).await, "bystander {nth} was wiped");
    }
}

async fn retention_leaves_nothing_but_the_id(place: &Place) {
    let site = Site::new(place, Some("1h")).await;
    site.plant().await;
    site.connector.apply_retention().await.unwrap();
    assert!(files_below(site.folder.path().join("drop").as_path()).contains(NAME));
    assert!(site.places_with(place, NAME).await.len() > 3);

    // A file that has grown since it was taken holds records that are not stored.
    let grown = site.folder.path().join("drop/done/again.json");
    fs::write(&grown, bystander(9).to_string()).unwrap();
    site.clock.advance(Duration::from_secs(7200));
    site.connector.apply_retention().await.unwrap();
    assert_eq!(site.places_with(place, NAME).await, [""; 0]);
    assert!(grown.exists());
}
