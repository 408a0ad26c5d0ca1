//! The tenant `south` tries everything on what belongs to `north`.

use std::fmt::Debug;

use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::engine::{Address, Decision, Draft, Paging, Pushes, ReportFormat, Tuning, Upload};
use connector_core::model::{MappingSpec, PluginSpec, Record, RecordFilter, Timestamp};
use connector_core::secret::MasterKey;
use connector_core::{Connector, ErrorKind, PipelineSpec, Result, State};
use serde_json::{Value, json};

use super::peer::{Peer, reply};
use super::rig::{BODY, Rig, assert_says, builder, memory, post, sending, spec, webhook};

const THEIRS: &str = "north-people";

struct Neighbours {
    administrator: Connector,
    north: Connector,
    south: Connector,
    /// A dead record of north's.
    record: Record,
    run: String,
    peer: Peer,
}

fn template(field: &str) -> PluginSpec {
    PluginSpec::new("template").with("template", json!({ field: "$.id" }))
}

impl Neighbours {
    /// North has something of every kind. South has the pipeline `p`, with nothing in it.
    async fn new() -> Self {
        let peer = Peer::start(|_, _| reply(200, r#"[{"id":"north-1"}]"#)).await;
        let administrator = builder(&memory().await).master_key(MasterKey::generate().unwrap());
        let administrator = administrator.tenant_networks(["127.0.0.0/8"]).build().await.unwrap();
        let [north, south] = ["north", "south"].map(|name| administrator.for_tenant(name).acting_as(name));
        let verify = json!({ "kind": "shared_token", "secret": "open" });
        let theirs = spec(json!({
            "slug": THEIRS, "id": "north-id", "id_path": "$.id", "mapping": template("north"), "retention": "1h",
            "transport": { "kind": "rest", "url": peer.at("/rows"), "verify": verify },
            "delivery": { "kind": "http", "url": peer.at("/in") },
        }));
        north.apply(theirs).await.unwrap();
        north.register_mapping("north-profile", template("north")).await.unwrap();
        let run = north.fetch(THEIRS).await.unwrap().id;
        assert_eq!(north.deliver_due(THEIRS).await.unwrap().delivered, 1);
        north.push(THEIRS, &json!([{ "id": "north-2" }, { "no": "id" }])).await.unwrap();
        post(&north, &format!("/{THEIRS}"), &[], b"{}").await.unwrap_err();
        let dead = RecordFilter::all().state(State::Dead);
        let record = north.records(THEIRS, &dead, Paging::default()).await.unwrap().remove(0);
        south.apply(spec(json!({ "direction": "export" }))).await.unwrap();
        Self { administrator, north, south, record, run, peer }
    }

    /// All that can be seen of north, and every call that was made for it.
    async fn state_of_north(&self) -> String {
        let records = self.north.records(THEIRS, &RecordFilter::all(), Paging::default()).await.unwrap();
        let calls = ["/rows", "/in"].map(|path| self.peer.asked(path).len());
        format!("{} {records:?} {calls:?}", lists(&self.north, &self.record).await.join(" "))
    }
}

fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

macro_rules! attempts {
    ($($call:expr,)*) => { vec![$((stringify!($call), kind(Box::pin($call).await))),*] };
}

/// Every operation that names something of north's, and the error that it gave.
async fn name_theirs(handle: &Connector, all: &Neighbours) -> Vec<(&'static str, Option<ErrorKind>)> {
    let record = &all.record;
    let any = RecordFilter::all();
    let key = SigningKey::generate(Algorithm::Es256);
    let by_slug = Address::Slug(THEIRS.into());
    let by_id = Address::Id("north-id".into());
    attempts![
        handle.pipeline(THEIRS),
        handle.status(THEIRS),
        handle.check(THEIRS),
        handle.records(THEIRS, &any, Paging::default()),
        handle.tally(THEIRS, &any),
        handle.payloads(THEIRS, None, 10),
        handle.payload(record.payload),
        handle.payload_with_body(record.payload),
        handle.trace(record.id),
        handle.content(record.id),
        handle.report(THEIRS, &Default::default(), ReportFormat::Csv),
        handle.try_draft(THEIRS, &Draft::default(), &any, 10),
        handle.runs(Some(THEIRS), None, 10),
        handle.run(THEIRS, &all.run),
        handle.calls(Some(THEIRS), None, 10),
        handle.audit_log(Some(THEIRS), None, 10),
        handle.refused_requests(Some(THEIRS), None, 10),
        handle.mapping_version(THEIRS, 1),
        handle.mapping_version("north-profile", 1),
        handle.compare_mappings("north-profile", 1, 1),
        handle.preview_revert(THEIRS, 1),
        handle.revert_mapping_at(THEIRS, 1, 1),
        handle.revert_mapping(THEIRS, 1),
        handle.changes_since(THEIRS, 0),
        handle.rows(record.payload),
        handle.try_upload(THEIRS, Upload::new(BODY)),
        handle.own_uploads(THEIRS),
        handle.dismiss_refusals(THEIRS, None),
        handle.missing_ids(THEIRS),
        handle.public_key(Some(THEIRS)),
        handle.import_signing_key(Some(THEIRS), &key),
        handle.rotate_signing_key(Some(THEIRS), None),
        handle.admits(&by_slug),
        handle.admits(&by_id),
        post(handle, "/north-people", &[("x-webhook-token", "open")], BODY.as_bytes()),
        handle.push(THEIRS, &json!({})),
        handle.push_bytes(THEIRS, Upload::new(BODY)),
        handle.push_all(Pushes::new().with(THEIRS, &json!({}))),
        async { handle.stage(THEIRS, &json!({})) },
        handle.fetch(THEIRS),
        handle.request_fetch(THEIRS, None),
        handle.reset(THEIRS, true),
        handle.set_position(THEIRS, "1"),
        handle.deliver_due(THEIRS),
        handle.release(THEIRS, &any, &Decision::new("d", "a")),
        handle.correct(record.id, r#"{"id":"fixed"}"#),
        handle.replay(THEIRS, &any, Default::default()),
        handle.discard(THEIRS, &any.clone().state(State::Dead), "why not"),
        handle.erase(THEIRS, "north-1"),
        handle.tune(THEIRS, &Tuning::default(), None),
        handle.pause(THEIRS),
        handle.resume(THEIRS),
        handle.disable(THEIRS),
        handle.enable(THEIRS),
        handle.retire(THEIRS),
    ]
}

/// Every list that spans pipelines.
async fn lists(handle: &Connector, record: &Record) -> Vec<String> {
    fn shown(list: Result<impl Debug>) -> String {
        format!("{:?}", list.unwrap())
    }
    vec![
        shown(handle.pipelines().await),
        shown(handle.statuses().await),
        shown(handle.activity(Timestamp::default()).await),
        shown(handle.runs(None, None, 100).await),
        shown(handle.calls(None, None, 100).await),
        shown(handle.audit_log(None, None, 100).await),
        shown(handle.refused_requests(None, None, 100).await),
        shown(handle.mapping_profiles().await),
        shown(handle.mapping_versions(THEIRS).await),
        shown(handle.search("north-1", 10).await),
        shown(handle.search(&record.id.to_string(), 10).await),
        shown(handle.search(&record.payload.to_string(), 10).await),
    ]
}

#[tokio::test]
async fn whatever_names_another_tenants_things_finds_nothing_and_changes_nothing() {
    let all = Neighbours::new().await;
    let before = all.state_of_north().await;
    for handle in [all.south.clone(), all.south.for_tenant("north")] {
        for (call, error) in name_theirs(&handle, &all).await {
            assert_eq!(error, Some(ErrorKind::NotFound), "{call}");
        }
        handle.note_refusal(&Address::Slug(THEIRS.into()), "made up").await;
    }
    assert_eq!(all.state_of_north().await, before);
    for (call, error) in name_theirs(&all.north, &all).await {
        assert_ne!(error, Some(ErrorKind::NotFound), "{call} fails for its owner too, so it proves nothing");
    }
}

#[tokio::test]
async fn no_list_shows_another_tenants_things() {
    let all = Neighbours::new().await;
    for list in lists(&all.north, &all.record).await.into_iter().chain(lists(&all.administrator, &all.record).await) {
        assert_says(list, "north");
    }
    for handle in [all.south.clone(), all.south.for_tenant("north"), all.administrator.for_tenant("nor")] {
        for list in lists(&handle, &all.record).await {
            assert!(!list.contains("north"), "{list}");
        }
    }
}

#[tokio::test]
async fn a_tenants_own_pipeline_is_no_way_to_anothers_records_or_mappings() {
    let all = Neighbours::new().await;
    let south = &all.south;
    let before = all.state_of_north().await;
    let theirs = RecordFilter::all().pipeline(all.record.id.pipeline()).id(all.record.id);
    assert!(south.records("p", &theirs, Paging::default()).await.unwrap().is_empty());
    assert!(south.tally("p", &theirs).await.unwrap().is_empty());
    assert_eq!(south.replay("p", &theirs, Default::default()).await.unwrap().replayed, 0);
    assert_eq!(south.discard("p", &theirs, "why not").await.unwrap(), 0);
    assert_eq!(south.release("p", &theirs, &Decision::new("d", "a")).await.unwrap(), 0);
    let trial = south.try_draft("p", &Draft::default(), &theirs, 10).await.unwrap();
    assert_eq!(trial.passed + trial.failed, 0);
    assert_eq!(kind(south.run("p", &all.run).await), Some(ErrorKind::NotFound));
    assert_eq!(south.erase("p", "north-1").await.map_or(0, |erased| erased.records), 0);
    assert_eq!(south.apply_retention().await.unwrap(), 0);

    let borrowing = spec(json!({})).mapping(MappingSpec::profile("north-profile", 1));
    assert_says(south.apply(borrowing.clone()).await.unwrap_err(), "no version 1");
    assert_eq!(kind(south.preview(&borrowing.tenant("north")).await), Some(ErrorKind::Settings));
    assert_eq!(south.register_mapping(THEIRS, template("south")).await.unwrap(), 1);
    for (taken, key) in [
        (json!({ "slug": THEIRS }), "slug"),
        (json!({ "slug": "q", "id": "north-id" }), "id"),
        (json!({ "slug": "q", "tenant": "north" }), "tenant"),
    ] {
        assert_eq!(south.apply(spec(taken)).await.unwrap_err().problems()[0].key, key);
    }
    south.spawn_workers().shutdown().await;
    assert_eq!(all.state_of_north().await, before);
}

#[tokio::test]
async fn the_servers_disk_environment_and_keys_are_for_its_administrator_alone() {
    let administrator = Rig::empty().await.connector;
    let folder = tempfile::tempdir().unwrap();
    let tenant = administrator.for_tenant("south");
    let file = folder.path().join("file");
    std::fs::write(&file, "text").unwrap();
    let sending_token =
        |token: Value| sending("https://south.example", json!({ "kind": "static_token", "token": token }));
    let local: [PipelineSpec; 5] = [
        sending_token(json!({ "env": "PATH" })),
        sending_token(json!({ "file": file })),
        webhook(json!({ "kind": "hmac_sha256", "secret": { "file": file } })),
        spec(json!({ "transport": { "kind": "folder", "path": folder.path() } })),
        spec(json!({ "delivery": { "kind": "file", "path": file } })),
    ];
    for spec in local {
        assert_says(tenant.apply(spec.clone()).await.unwrap_err(), "administrator");
        administrator.apply(spec.tenant("south")).await.unwrap();
    }

    administrator.apply(sending_token(json!({ "file": file })).tenant("south")).await.unwrap();
    assert_says(tenant.apply(sending_token(Value::Null)).await.unwrap_err(), "administrator");

    let refused = attempts![
        tenant.rotate_master_key(MasterKey::generate().ok()),
        tenant.abandon_master_key(MasterKey::generate().ok()),
        tenant.rotate_signing_key(None, None),
        tenant.import_signing_key(None, &SigningKey::generate(Algorithm::Es256)),
    ];
    for (call, error) in refused {
        assert_eq!(error, Some(ErrorKind::Forbidden), "{call}");
    }
}
