//! Each tenant's own signing key.

use connector_core::crypto::PublicKey;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::engine::Upload;
use connector_core::{Connector, ErrorKind};
use serde_json::{Value, json};

use super::peer::Peer;
use super::rig::{BODY, assert_says, builder, memory, send_one, sending, spec};

async fn key_of(connector: &Connector, tenant: &str) -> Option<PublicKey> {
    connector.for_tenant(tenant).public_key(None).await.unwrap()
}

async fn signs_with(connector: &Connector, peer: &Peer, key: &PublicKey) -> bool {
    assert_eq!(send_one(connector).await.delivered, 1);
    let call = peer.asked("/in").pop().unwrap();
    key.verifies_detached_jws(call.header("x-signature").unwrap(), call.body.as_bytes())
}

#[tokio::test]
async fn a_tenant_signs_with_its_own_key_in_every_process_and_through_rotations() {
    let store = memory().await;
    let folder = tempfile::tempdir().unwrap();
    let peer = Peer::accepting().await;
    let process = async || builder(&store).keys_in(folder.path()).build().await.unwrap();
    let first = process().await;
    let second = process().await;
    assert_eq!(key_of(&first, "south").await, None);
    first.apply(sending(&peer.at("/in"), Value::Null).tenant("south")).await.unwrap();
    let ours = key_of(&first, "default").await.unwrap();
    let theirs = key_of(&first, "south").await.unwrap();
    assert!(ours != theirs && first.public_key(Some("p")).await.unwrap().unwrap() == theirs);
    assert!(signs_with(&second, &peer, &theirs).await);

    first.rotate_master_key(None).await.unwrap();
    first.rotate_signing_key(None, None).await.unwrap();
    std::fs::remove_file(folder.path().join("master.key")).unwrap();
    assert!(signs_with(&process().await, &peer, &theirs).await);
    let next = first.rotate_tenant_key("south", Some(Algorithm::EdDsa)).await.unwrap();
    assert!(next != theirs && signs_with(&second, &peer, &next).await);
    assert_eq!(
        first.for_tenant("north").rotate_tenant_key("south", None).await.unwrap_err().kind(),
        ErrorKind::Forbidden
    );
}

#[tokio::test]
async fn a_tenants_key_that_is_lost_with_the_master_key_is_named_and_replaced() {
    let store = memory().await;
    let folder = tempfile::tempdir().unwrap();
    let process = async || builder(&store).keys_in(folder.path()).allow_missing_keys().build().await.unwrap();
    let connector = process().await;
    connector.apply(spec(json!({ "tenant": "south" }))).await.unwrap();
    let old = key_of(&connector, "south").await.unwrap();
    std::fs::remove_file(folder.path().join("master.key")).unwrap();
    let rotation = process().await.abandon_master_key(None).await.unwrap();
    assert!(rotation.tenant_keys_lost == ["south"] && !rotation.tombstones_lost);
    assert_ne!(key_of(&process().await, "south").await.unwrap(), old);
}

#[tokio::test]
async fn a_tenant_never_gets_the_deployments_signature() {
    let key = SigningKey::generate(Algorithm::EdDsa);
    let peer = Peer::accepting().await;
    let connector = builder(&memory().await).signing_key(key.clone()).build().await.unwrap();
    connector.apply(sending(&peer.at("/in"), Value::Null).tenant("south")).await.unwrap();
    assert_says(send_one(&connector).await.fault.unwrap().reason, "master key");
    assert!(peer.asked("/in").is_empty());

    let delivery = json!({ "kind": "openg2p", "url": peer.url, "data_model": "M", "layout": "single" });
    let posing = spec(json!({ "sender": "the deployment", "register": "R", "delivery": delivery }));
    let is_ours = async |editor: &Connector| {
        let preview = editor.preview(&posing).await.unwrap();
        let envelope = preview.envelopes(&preview.read(Upload::new(BODY)).await.unwrap()).await.unwrap().remove(0);
        let envelope: Value = serde_json::from_str(envelope.as_str()).unwrap();
        let signature = envelope["header"]["signature"].as_str().unwrap();
        key.public_key().verifies_detached_jws(signature, envelope["message"].to_string().as_bytes())
    };
    assert!(is_ours(&connector).await && !is_ours(&connector.for_tenant("south")).await);
}
