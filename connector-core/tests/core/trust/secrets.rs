//! Write-only secrets, and references to them.

use connector_core::secret::{MasterKey, Secret, SecretStore};
use connector_core::store::{Commit, DocumentQuery, DocumentWrite, Expect};
use connector_core::{ErrorKind, Failure, PipelineSpec, async_trait};
use serde_json::{Value, json};

use super::peer::Peer;
use super::rig::{BODY, Rig, assert_says, builder, memory, post, send_one, sending, spec, webhook};

fn token(token: impl Into<Value>) -> Value {
    json!({ "kind": "static_token", "token": token.into() })
}

fn shared_token(secret: impl Into<Value>) -> PipelineSpec {
    webhook(json!({ "kind": "shared_token", "secret": secret.into() }))
}

#[tokio::test]
async fn a_secret_never_comes_back_and_an_edit_that_leaves_it_empty_keeps_it() {
    let peer = Peer::accepting().await;
    let rig = Rig::with(sending(&peer.at("/in"), token("first"))).await;
    let shown = rig.connector.pipeline("p").await.unwrap();
    assert_eq!(shown.secrets, ["delivery.authentication.token"]);
    assert_eq!(json!(shown.spec.delivery.authentication), json!({ "kind": "static_token" }));

    for edit in [shown.spec, sending(&peer.at("/in"), token("")), sending(&peer.at("/in?v=2"), token(Value::Null))] {
        rig.connector.apply(edit).await.unwrap();
        send_one(&rig.connector).await;
    }
    rig.connector.apply(sending(&peer.at("/in"), token("second"))).await.unwrap();
    send_one(&rig.connector).await;
    assert_eq!(peer.credentials("/in"), ["Bearer first", "Bearer first", "Bearer first", "Bearer second"]);
}

#[tokio::test]
async fn a_stored_secret_does_not_follow_its_pipeline_to_another_host() {
    let settings = |url: &str, login: Option<&str>, proxy: Option<&str>, password: &str| {
        let authentication = json!({ "kind": "session", "url": login, "username": "a", "password": password });
        spec(json!({ "delivery": { "kind": "http", "url": url, "proxy": proxy, "authentication": authentication } }))
    };
    let home = "https://a.example/in";
    let login = Some("https://login.example/");
    let moves = [
        ("https://b.example/in", login, None),
        ("https://a.example:8443/in", login, None),
        ("http://a.example/in", login, None),
        (home, Some("https://b.example/"), None),
        (home, None, None),
        (home, login, Some("http://proxy.example:3128")),
    ];
    for (url, moved_login, proxy) in moves {
        let rig = Rig::with(settings(home, login, None, "pw")).await;
        let error = rig.connector.apply(settings(url, moved_login, proxy, "")).await.unwrap_err();
        assert_eq!(error.problems()[0].key, "delivery.authentication.password", "{url} {moved_login:?} {proxy:?}");
        assert_says(error, "give it again");
        rig.connector.apply(settings(url, moved_login, proxy, "pw")).await.unwrap();
    }
}

#[tokio::test]
async fn a_stored_secret_that_is_copied_to_another_pipeline_does_not_open() {
    let store = memory().await;
    let connector = builder(&store).master_key(MasterKey::generate().unwrap()).build().await.unwrap();
    let mut other = shared_token("other");
    other.slug = "q".into();
    connector.apply_all(&[shared_token("open"), other], Default::default()).await.unwrap();

    let documents = store.documents(&DocumentQuery::all("pipeline")).await.unwrap();
    let [ours, mut theirs] = [0, 1].map(|nth| serde_json::from_str::<Value>(&documents[nth].body).unwrap());
    let sealed = &ours["spec"]["transport"]["verify"]["secret"];
    assert!(connector.apply(shared_token(sealed.clone())).await.is_err());
    theirs["spec"]["transport"]["verify"]["secret"] = sealed.clone();
    let mut commit = Commit::default();
    commit.documents.push(DocumentWrite::new("pipeline", "q", Expect::Any, Some(theirs.to_string())));
    store.commit(&commit).await.unwrap();
    connector.pause("p").await.unwrap();

    let outcome = post(&connector, "/q", &[("x-webhook-token", "open")], BODY.as_bytes()).await;
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Unavailable);
    let revision = connector.pipeline("p").await.unwrap().revision;
    assert_says(connector.rotate_master_key(Some(MasterKey::generate().unwrap())).await.unwrap_err(), "damaged");
    assert_eq!(connector.pipeline("p").await.unwrap().revision, revision);
}

#[tokio::test]
async fn an_ordinary_setting_cannot_pose_as_a_stored_secret() {
    let rig = Rig::empty().await;
    let with =
        |headers| spec(json!({ "delivery": { "kind": "http", "url": "https://a.example", "headers": headers } }));
    let posing = rig.connector.apply(with(json!({ "sealed": "a", "master_key": "b" }))).await;
    assert_eq!(posing.unwrap_err().problems()[0].key, "delivery.headers");
    rig.connector.apply(with(json!({ "sealed": "yes" }))).await.unwrap();
    assert!(rig.connector.pipeline("p").await.unwrap().secrets.is_empty());
}

#[tokio::test]
async fn a_file_reference_gives_its_text_as_editors_save_it_and_never_an_empty_secret() {
    let rig = Rig::empty().await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("token");
    let by_file = || rig.connector.apply(shared_token(json!({ "file": path })));
    assert_says(by_file().await.unwrap_err(), "cannot be read");
    std::fs::write(&path, "\n").unwrap();
    assert_says(by_file().await.unwrap_err(), "is empty");
    std::fs::write(&path, "\u{feff}open\r\n").unwrap();
    by_file().await.unwrap();
    rig.accepts(&[("x-webhook-token", "open")], BODY).await;
    let saved_twice = folder.path().join("saved-twice");
    std::fs::write(&saved_twice, "\u{feff}\u{feff}sesame\r\n").unwrap();
    rig.connector.apply(shared_token(json!({ "file": saved_twice }))).await.unwrap();
    rig.accepts(&[("x-webhook-token", "sesame")], BODY).await;
    assert_says(rig.connector.apply(shared_token(json!({ "env": "NOT_SET_ANYWHERE" }))).await.unwrap_err(), "not set");
}

#[tokio::test]
async fn retiring_a_pipeline_drops_its_secrets() {
    let rig = Rig::with(shared_token("open")).await;
    rig.connector.retire("p").await.unwrap();
    assert!(rig.connector.pipeline("p").await.unwrap().secrets.is_empty());
    assert_eq!(rig.connector.apply(shared_token("")).await.unwrap_err().problems()[0].key, "transport.verify.secret");
}

struct Platform;

#[async_trait]
impl SecretStore for Platform {
    async fn resolve(&self, tenant: &str, name: &str) -> Result<Secret, Failure> {
        Ok(format!("CANARY-{name}-of-{tenant}").into())
    }
}

#[tokio::test]
async fn rule_conn_005_a_pipeline_runs_with_its_tenants_credentials_which_reach_no_payload_or_lineage() {
    let peer = Peer::accepting().await;
    let connector = builder(&memory().await)
        .secret_store("platform", Platform)
        .tenant_networks(["127.0.0.1"])
        .build()
        .await
        .unwrap();
    for tenant in ["north", "south"] {
        let mut spec = sending(&peer.at("/in"), token(json!({ "platform": "out" })));
        spec.transport = shared_token(json!({ "platform": "in" })).transport;
        (spec.slug, spec.delivery.provenance_as) = (tenant.into(), Some("provenance".into()));
        let handle = connector.for_tenant(tenant);
        handle.apply(spec).await.unwrap();

        let push = async |token| post(&handle, &format!("/{tenant}"), &[("x-webhook-token", token)], b"{}").await;
        assert_eq!(push("CANARY-in-of-default").await.unwrap_err().kind(), ErrorKind::Unverified);
        let own = format!("CANARY-in-of-{tenant}");
        let receipt = push(&own).await.unwrap();
        handle.deliver_due(tenant).await.unwrap();
        let origin = handle.payload_with_body(receipt.payload_id).await.unwrap().origin;
        assert!(!origin.lineage.is_empty() && !format!("{origin:?}").contains("CANARY"));
    }
    assert_eq!(peer.credentials("/in"), ["Bearer CANARY-out-of-north", "Bearer CANARY-out-of-south"]);
    assert!(peer.asked("/in").iter().all(|call| call.body.contains("lineage") && !call.body.contains("CANARY")));
}
