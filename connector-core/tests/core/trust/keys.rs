//! The master key and the signing keys. Several connectors on one store stand for several processes.

use std::path::Path;
use std::sync::Arc;

use connector_core::crypto::{Algorithm, PublicKey, SigningKey};
use connector_core::secret::MasterKey;
use connector_core::{Connector, ErrorKind, Store};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::tempdir;

use super::peer::Peer;
use super::rig::{BODY, assert_says, builder, memory, post, send_one, sending, webhook};

async fn in_folder(store: &Arc<dyn Store>, folder: &Path) -> Connector {
    builder(store).keys_in(folder).build().await.unwrap()
}

fn files(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

async fn public(connector: &Connector, pipeline: Option<&str>) -> PublicKey {
    connector.public_key(pipeline).await.unwrap().unwrap()
}

fn signed_last(peer: &Peer, key: &PublicKey) -> bool {
    let call = peer.asked("/in").pop().unwrap();
    key.verifies_detached_jws(call.header("x-signature").unwrap(), call.body.as_bytes())
}

async fn store_a_secret(connector: &Connector) {
    connector.apply(webhook(json!({ "kind": "shared_token", "secret": "open" }))).await.unwrap();
}

/// Whether this process can open the secret that [`store_a_secret`] stored.
async fn opens_it(connector: &Connector) -> bool {
    connector.ready().await.unwrap();
    match post(connector, "/p", &[("x-webhook-token", "open")], BODY.as_bytes()).await {
        Ok(_) => true,
        Err(error) if error.kind() == ErrorKind::Unavailable => false,
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test]
async fn keys_are_made_on_first_use_for_their_owner_alone_and_used_again() {
    let store = memory().await;
    let parent = tempdir().unwrap();
    let folder = parent.path().join("new/keys");
    let first = in_folder(&store, &folder).await;
    store_a_secret(&first).await;
    assert_eq!(files(&folder), ["master.key", "signing.pem"]);
    #[cfg(unix)]
    for name in files(&folder) {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(folder.join(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let second = in_folder(&store, &folder).await;
    assert!(opens_it(&second).await);
    assert_eq!(public(&second, None).await, public(&first, None).await);
    assert_eq!(public(&first, None).await.algorithm(), Algorithm::Es256);
}

#[tokio::test]
async fn processes_that_start_at_once_in_one_folder_end_with_the_same_keys() {
    let store = memory().await;
    let folder = tempdir().unwrap();
    let all = join_all((0..4).map(|_| in_folder(&store, folder.path()))).await;
    store_a_secret(&all[0]).await;
    assert_eq!(join_all(all.iter().map(opens_it)).await, [true; 4]);
    assert_eq!(files(folder.path()), ["master.key", "signing.pem"]);
}

#[tokio::test]
async fn a_process_without_the_databases_keys_says_so_at_start_and_changes_nothing() {
    let store = memory().await;
    let ours = tempdir().unwrap();
    let theirs = tempdir().unwrap();
    store_a_secret(&in_folder(&store, ours.path()).await).await;

    let error = builder(&store).keys_in(theirs.path()).build().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Settings);
    assert_says(&error, "the master key of this database is not in");
    assert_says(&error, "the signing key of this database is not in");
    assert!(files(theirs.path()).is_empty());

    let wrong_master = builder(&store).keys_in(ours.path()).master_key(MasterKey::generate().unwrap());
    assert_says(wrong_master.build().await.unwrap_err(), "the master key that was given is not");
    let wrong_signer = builder(&store).keys_in(ours.path()).signing_key(SigningKey::generate(Algorithm::Es256));
    assert_says(wrong_signer.build().await.unwrap_err(), "the signing key that was given is not");
    assert!(opens_it(&in_folder(&store, ours.path()).await).await);
}

#[tokio::test]
async fn a_process_with_no_keys_at_all_starts_but_neither_opens_nor_stores_a_secret() {
    let store = memory().await;
    let folder = tempdir().unwrap();
    store_a_secret(&in_folder(&store, folder.path()).await).await;
    let keyless = builder(&store).build().await.unwrap();
    assert!(!opens_it(&keyless).await);
    let edit = keyless.apply(webhook(json!({ "kind": "shared_token", "secret": "new" }))).await;
    assert_says(edit.unwrap_err(), "master key");
    assert!(opens_it(&in_folder(&store, folder.path()).await).await);
}

#[tokio::test]
async fn a_key_file_that_holds_no_key_is_named_and_left_alone() {
    let folder = tempdir().unwrap();
    std::fs::write(folder.path().join("signing.pem"), "").unwrap();
    assert_says(builder(&memory().await).keys_in(folder.path()).build().await.unwrap_err(), "signing.pem holds no key");
    assert_eq!(files(folder.path()), ["signing.pem"]);
}

#[tokio::test]
async fn a_master_key_rotation_reaches_running_processes_and_ends_the_old_key() {
    let store = memory().await;
    let folder = tempdir().unwrap();
    let operator = in_folder(&store, folder.path()).await;
    let server = in_folder(&store, folder.path()).await;
    store_a_secret(&operator).await;
    assert!(opens_it(&server).await);
    assert_eq!(operator.rotate_master_key(None).await.unwrap().secrets, 1);
    assert!(opens_it(&server).await);

    let key = |name| std::fs::read_to_string(folder.path().join(name)).unwrap().parse::<MasterKey>().unwrap();
    assert!(builder(&store).master_key(key("master.key")).build().await.is_err());
    assert!(opens_it(&builder(&store).master_key(key("master-2.key")).build().await.unwrap()).await);
}

#[tokio::test]
async fn given_keys_rotate_with_no_pause_for_processes_that_were_given_both() {
    let store = memory().await;
    let [old, new] = [(); 2].map(|()| MasterKey::generate().unwrap());
    let behind = builder(&store).master_key(old.clone()).build().await.unwrap();
    store_a_secret(&behind).await;
    assert_says(behind.rotate_master_key(None).await.unwrap_err(), "would be lost");

    let prepared = builder(&store).master_key(new.clone()).master_key(old).build().await.unwrap();
    assert!(opens_it(&prepared).await);
    assert_eq!(prepared.rotate_master_key(None).await.unwrap().fingerprint, new.fingerprint());
    assert!(opens_it(&prepared).await);
    assert!(!opens_it(&behind).await);
    let under_old_key = behind.apply(webhook(json!({ "kind": "shared_token", "secret": "other" }))).await;
    assert_says(under_old_key.unwrap_err(), new.fingerprint());
}

#[tokio::test]
async fn lost_keys_can_be_replaced_and_the_secrets_given_again() {
    let store = memory().await;
    let lost = tempdir().unwrap();
    let folder = tempdir().unwrap();
    store_a_secret(&in_folder(&store, lost.path()).await).await;
    let fixing = builder(&store).keys_in(folder.path()).allow_missing_keys().build().await.unwrap();
    assert_says(fixing.rotate_master_key(None).await.unwrap_err(), "--lost");
    assert_eq!(fixing.abandon_master_key(None).await.unwrap().unreadable, ["p"]);
    fixing.rotate_signing_key(None, None).await.unwrap();

    let restarted = in_folder(&store, folder.path()).await;
    assert!(!opens_it(&restarted).await);
    store_a_secret(&restarted).await;
    assert!(opens_it(&restarted).await);
}

#[tokio::test]
async fn deliveries_follow_the_signing_key_in_force_in_every_algorithm() {
    let store = memory().await;
    let folder = tempdir().unwrap();
    let peer = Peer::accepting().await;
    let operator = in_folder(&store, folder.path()).await;
    let server = in_folder(&store, folder.path()).await;
    operator.apply(sending(&peer.at("/in"), Value::Null)).await.unwrap();
    for algorithm in [Algorithm::EdDsa, Algorithm::Rs256, Algorithm::Es256] {
        let key = operator.rotate_signing_key(None, Some(algorithm)).await.unwrap();
        send_one(&server).await;
        assert!(key.algorithm() == algorithm && signed_last(&peer, &key));
        assert_eq!(public(&server, Some("p")).await, key);
    }
    let openssl_keys = [
        (include_str!("fixtures/p256-sec1.pem"), include_str!("fixtures/p256.pub.pem")),
        (include_str!("fixtures/rsa-pkcs1.pem"), include_str!("fixtures/rsa.pub.pem")),
    ];
    for (private, public_pem) in openssl_keys {
        operator.import_signing_key(None, &SigningKey::from_pem(private).unwrap()).await.unwrap();
        send_one(&in_folder(&store, folder.path()).await).await;
        assert!(signed_last(&peer, &PublicKey::from_pem(public_pem).unwrap()));
        assert_eq!(public(&server, None).await.to_pem(), public_pem);
    }
}

#[tokio::test]
async fn a_process_that_lacks_the_new_signing_key_sends_nothing_and_spends_no_attempt() {
    let store = memory().await;
    let peer = Peer::accepting().await;
    let old = SigningKey::generate(Algorithm::Es256);
    let start = || builder(&store).signing_key(old.clone()).build();
    let operator = start().await.unwrap();
    let behind = start().await.unwrap();
    operator.apply(sending(&peer.at("/in"), Value::Null)).await.unwrap();
    operator.import_signing_key(None, &SigningKey::generate(Algorithm::Es256)).await.unwrap();
    let report = send_one(&behind).await;
    assert_eq!((report.delivered, report.failed, peer.asked("/in").len()), (0, 0, 0));
    assert_says(format!("{:?}", report.fault), "lacks the signing key");
}

#[tokio::test]
async fn a_pipeline_can_have_its_own_key_which_outlasts_edits_and_other_rotations() {
    let folder = tempdir().unwrap();
    let peer = Peer::accepting().await;
    let connector = in_folder(&memory().await, folder.path()).await;
    store_a_secret(&connector).await;
    assert_says(connector.rotate_signing_key(Some("p"), None).await.unwrap_err(), "takes no signing key");

    connector.apply(sending("https://registry.example/in", Value::Null)).await.unwrap();
    let own = connector.rotate_signing_key(Some("p"), Some(Algorithm::EdDsa)).await.unwrap();
    connector.apply(sending(&peer.at("/in"), Value::Null)).await.unwrap();
    connector.rotate_master_key(None).await.unwrap();
    let shared = connector.rotate_signing_key(None, None).await.unwrap();
    send_one(&connector).await;
    assert!(signed_last(&peer, &own) && !signed_last(&peer, &shared));
    assert_eq!(public(&connector, Some("p")).await, own);

    let next = connector.rotate_signing_key(Some("p"), None).await.unwrap();
    assert!(next != own && next.algorithm() == Algorithm::EdDsa);
    assert_eq!(public(&connector, Some("p")).await, next);
}

#[test]
fn a_certificate_gives_its_key_whatever_its_dates() {
    let key = PublicKey::from_pem(include_str!("fixtures/dated_1969.pem")).unwrap();
    assert_says(key.to_pem(), "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEIWSMXjX/srFYh0+Vwb/IK1Gprejr");
}
