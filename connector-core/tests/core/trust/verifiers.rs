//! The fixed signatures were made with Python's hmac, OpenSSL and PyJWT. The test clock stands at their signed time.

use std::io::Write;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use connector_core::ErrorKind;
use connector_core::crypto::{Algorithm, SigningKey, detached_jws};
use connector_core::model::Digest;
use connector_core::signer::Signer;
use flate2::write::GzEncoder;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use super::rig::{BODY, Rig, assert_says, post, webhook};

const SECRET: &str = "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=";
const PUBLIC: &str = "whpk_A6EHv/POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg=";
const GITHUB: &str = "sha256=bc7c73f43373f97d8bfdcfe7a585249e7bef47d7ea739b4abe671fff9774c867";
const STRIPE: &str = "t=1800000000,v1=bc9dbca97a663e94d00d7e4d64c7faa20cf62a241f3ee8a4734538b1e4540937";
const V1: &str = "v1,bdi/xZUP9QwzEcJWSBBtx7FFbgp8b9nz7Mvx+1GG6p0=";
const V1A: &str = "v1a,1ha0OHjl1JFnx64ZN8XlQtylH0VxCI8ukdoJJStJS0lUGzXULmvmQUt2JBeaAVVMMuoOAJylZoNaIxJPkhqbAg==";
const JWS: &str =
    "eyJhbGciOiJFZERTQSJ9..qbwCXWLS9_7iVEtsSe9n-0Asjf1AXH56Rx7TRXG-ySEaqOkC2VZo8jF_jjvGiogCIh4Rdu_tRP_hY7z0z6RxDA";
const UNENCODED_JWS: &str = "eyJhbGciOiJFZERTQSIsImI2NCI6ZmFsc2UsImNyaXQiOlsiYjY0Il19..\
                             cEk02VyzOXMNKmIegoIlX_H7NP7yMXA3DU_HYi5hLZvwjtjmr2m9OiPYhoI0lMVkkbuKL8g8voIE56w1muYgCQ";
const P256_PEM: &str = include_str!("fixtures/p256.pub.pem");
const RSA_PEM: &str = include_str!("fixtures/rsa.pub.pem");
const HUB: &str = "x-hub-signature-256";
const CHANGED: &str = r#"{"hh":"H-2"}"#;

fn pyjwt(part: &str, algorithm: &str) -> Value {
    serde_json::from_str::<Value>(include_str!("fixtures/pyjwt.json")).unwrap()[part][algorithm].take()
}

fn ed25519_jwk() -> Value {
    json!({ "kty": "OKP", "crv": "Ed25519", "x": "A6EHv_POEL4dcN0Y50vAmWfk1jCbpQ1fHdyGZBJVMbg" })
}

fn mac(secret: &str, message: &[u8]) -> Vec<u8> {
    Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes())
        .unwrap()
        .chain_update(message)
        .finalize()
        .into_bytes()
        .to_vec()
}

fn github(body: &[u8]) -> String {
    format!("sha256={}", hex::encode(mac(SECRET, body)))
}

fn standard(signature: &str) -> [(&str, &str); 3] {
    [("webhook-id", "evt1"), ("webhook-timestamp", "1800000000"), ("webhook-signature", signature)]
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

async fn hmac_rig() -> Rig {
    Rig::with(webhook(json!({ "kind": "hmac_sha256", "secret": SECRET }))).await
}

async fn jwt(key: &SigningKey, claims: Value) -> String {
    let claims = claims.to_string();
    detached_jws(key, claims.as_bytes(), None)
        .await
        .unwrap()
        .replace("..", &format!(".{}.", URL_SAFE_NO_PAD.encode(claims)))
}

#[tokio::test]
async fn every_vector_passes_and_fails_on_a_changed_byte_a_wrong_key_or_no_signature() {
    let other_secret = json!(format!("whsec_{}", STANDARD.encode([7; 32])));
    let other_key = |algorithm| json!(SigningKey::generate(algorithm).public_key_pem());
    let other_whpk = json!("whpk_11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo=");
    let one = |name: &'static str, value: &str| vec![(name, value.to_owned())];
    let three = |signature: &'static str| standard(signature).map(|(name, value)| (name, value.to_owned())).to_vec();
    let mut cases = vec![
        (json!({ "kind": "hmac_sha256" }), "secret", json!(SECRET), other_secret.clone(), one(HUB, GITHUB)),
        (
            json!({ "kind": "hmac_sha256", "style": "stripe" }),
            "secret",
            json!(SECRET),
            other_secret.clone(),
            one("stripe-signature", STRIPE),
        ),
        (json!({ "kind": "standard_webhooks" }), "secret", json!(SECRET), other_secret, three(V1)),
        (json!({ "kind": "standard_webhooks" }), "secret", json!(PUBLIC), other_whpk, three(V1A)),
    ];
    for jws in [JWS, UNENCODED_JWS] {
        let headers = one("x-signature", jws);
        cases.push((json!({ "kind": "jws" }), "public_key", ed25519_jwk(), other_key(Algorithm::EdDsa), headers));
    }
    let other_p256 = other_key(Algorithm::Es256);
    let other_rsa = other_key(Algorithm::Rs256);
    for (algorithm, pem, other) in
        [("ES256", P256_PEM, &other_p256), ("RS256", RSA_PEM, &other_rsa), ("PS256", RSA_PEM, &other_rsa)]
    {
        for (kind, part) in [("jws", "jws"), ("jwt_signature", "jwt")] {
            let headers = one("x-signature", pyjwt(part, algorithm).as_str().unwrap());
            cases.push((json!({ "kind": kind }), "public_key", json!(pem), other.clone(), headers));
        }
    }
    for (mut verify, key, right, wrong, headers) in cases {
        let headers: Vec<_> = headers.iter().map(|(name, value)| (*name, value.as_str())).collect();
        verify[key] = wrong;
        let rig = Rig::with(webhook(verify.clone())).await;
        rig.refuses(&headers, BODY).await;
        verify[key] = right;
        rig.connector.apply(webhook(verify)).await.unwrap();
        rig.refuses(&headers, CHANGED).await;
        assert_says(rig.refuses(&[], BODY).await, "header");
        rig.accepts(&headers, BODY).await;
    }
}

#[tokio::test]
async fn our_signature_equals_the_vector_that_the_registry_verifies() {
    let der =
        [&b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"[..], &Vec::from_iter(0..32)].concat();
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", STANDARD.encode(der));
    let key = SigningKey::from_pem(&pem).unwrap();
    let canonical = r#"{"payload":{"ha":1.5,"n":2,"name":"Zoé","register_mnemonic":"Farmer"}}"#;
    assert_eq!(
        detached_jws(&key, canonical.as_bytes(), None).await.unwrap(),
        "eyJhbGciOiJFZERTQSJ9..NvGpdXcK5H7h_7dycpFB5NFVYlosWpoDwmX9FEGvZjm7yGLKdU93BDFMQDh5jJ7h-TewVaQgVpyIC0G_BoRtDg"
    );
    assert_eq!(key.public_key().to_jwk()["x"], ed25519_jwk()["x"]);
}

#[tokio::test]
async fn a_partners_key_may_be_a_certificate_a_jwk_a_set_or_a_pem_on_one_line() {
    let forms = [
        ("ES256", json!(include_str!("fixtures/p256.crt"))),
        ("ES256", json!(P256_PEM.replace('\n', "\\n"))),
        ("ES256", pyjwt("jwk", "ES256")),
        ("RS256", json!(pyjwt("jwk", "RS256").to_string())),
        ("RS256", json!({ "keys": [{ "kty": "oct", "k": "AAAA" }, ed25519_jwk(), pyjwt("jwk", "RS256")] })),
    ];
    for (algorithm, key) in forms {
        let rig = Rig::with(webhook(json!({ "kind": "jws", "public_key": key }))).await;
        rig.accepts(&[("x-jws-signature", pyjwt("jws", algorithm).as_str().unwrap())], BODY).await;
    }
}

#[tokio::test]
async fn alg_none_an_hmac_under_the_public_key_and_a_key_offered_in_the_header_are_refused() {
    let stranger = SigningKey::generate(Algorithm::Es256);
    let claims = json!({ "body_sha256": Digest::of(BODY).to_string() }).to_string();
    for (kind, signed, shown) in [("jws", BODY, false), ("jwt_signature", claims.as_str(), true)] {
        let rig = Rig::with(webhook(json!({ "kind": kind, "public_key": P256_PEM }))).await;
        let payload = URL_SAFE_NO_PAD.encode(signed);
        let input = |header: &Value| format!("{}.{payload}", URL_SAFE_NO_PAD.encode(header.to_string()));
        let none = json!({ "alg": "none" });
        let hs256 = json!({ "alg": "HS256" });
        let offering = json!({ "alg": "ES256", "jwk": stranger.public_key().to_jwk() });
        let cases = [
            (&none, Vec::new(), "`alg`"),
            (&hs256, mac(P256_PEM, input(&hs256).as_bytes()), "`alg`"),
            (&offering, stranger.sign(input(&offering).as_bytes()).await.unwrap(), "does not match"),
        ];
        for (header, signature, reason) in cases {
            let text = format!("{}.{}", input(header), URL_SAFE_NO_PAD.encode(signature));
            let text = if shown { text } else { text.replace(&payload, "") };
            assert_says(rig.refuses(&[("x-signature", &text)], BODY).await, reason);
        }
    }
}

#[tokio::test]
async fn a_jws_that_is_malformed_attached_or_has_an_unknown_critical_extension_is_refused() {
    let rig = Rig::with(webhook(json!({ "kind": "jws", "public_key": ed25519_jwk() }))).await;
    let with_header = |header: Value| format!("{}..AAAA", URL_SAFE_NO_PAD.encode(header.to_string()));
    let cases = [
        (JWS.replace("..", &format!(".{}.", URL_SAFE_NO_PAD.encode(BODY))), "detached"),
        (with_header(json!({ "alg": "EdDSA", "crit": ["exp"], "exp": 1 })), "`crit`"),
        (with_header(json!({ "alg": "EdDSA", "b64": false })), "`crit`"),
        (with_header(json!({ "alg": "RS256" })), "does not match"),
        (format!("{JWS}.more"), "compact form"),
        ("..".to_owned(), "compact form"),
        (String::new(), "compact form"),
    ];
    for (text, reason) in cases {
        assert_says(rig.refuses(&[("x-signature", &text)], BODY).await, reason);
    }
}

#[tokio::test]
async fn a_jwt_must_hold_the_bodys_hash_and_meet_its_times_issuer_and_audience() {
    let key = SigningKey::generate(Algorithm::Es256);
    let verify =
        json!({ "kind": "jwt_signature", "public_key": key.public_key_pem(), "issuer": "mis", "audience": "us" });
    let rig = Rig::with(webhook(verify)).await;
    let good = json!({ "body_sha256": Digest::of(BODY).to_string(), "iss": "mis", "aud": ["them", "us"] });
    let faults = [
        ("body_sha256", Value::Null, "does not vouch"),
        ("exp", json!(1_799_999_000), "expired"),
        ("nbf", json!(1_800_001_000), "not valid yet"),
        ("iss", json!("other"), "`iss`"),
        ("aud", json!("them"), "`aud`"),
    ];
    for (claim, value, reason) in faults {
        let mut claims = good.clone();
        claims[claim] = value;
        assert_says(rig.refuses(&[("x-signature", &jwt(&key, claims).await)], BODY).await, reason);
    }
    rig.accepts(&[("authorization", &format!("Bearer {}", jwt(&key, good).await))], BODY).await;
}

#[tokio::test]
async fn a_signed_time_is_good_for_five_minutes_and_no_longer() {
    let stripe = json!({ "kind": "hmac_sha256", "style": "stripe", "secret": SECRET });
    let svix = json!({ "kind": "standard_webhooks", "secret": SECRET });
    for (verify, headers) in [(stripe, &[("stripe-signature", STRIPE)][..]), (svix, &standard(V1))] {
        let rig = Rig::with(webhook(verify)).await;
        rig.clock.advance(Duration::from_secs(300));
        rig.accepts(headers, BODY).await;
        rig.clock.advance(Duration::from_secs(1));
        assert_says(rig.refuses(headers, BODY).await, "timestamp");
    }
}

#[tokio::test]
async fn a_signed_message_that_comes_twice_is_stored_once() {
    let rig = Rig::with(webhook(json!({ "kind": "standard_webhooks", "secret": SECRET }))).await;
    let first = rig.accepts(&standard(&format!("v2,AAAA v1,AAAA {V1}")), BODY).await;
    let mut again = standard(V1).to_vec();
    again.push(("idempotency-key", "not signed"));
    assert_eq!(rig.accepts(&again, BODY).await.payload_id, first.payload_id);
    assert_eq!(rig.received().await, 1);
}

#[tokio::test]
async fn two_secrets_or_keys_are_live_during_a_rotation_and_one_after_it() {
    let old = SigningKey::generate(Algorithm::Es256);
    let old_jws = detached_jws(&old, BODY.as_bytes(), None).await.unwrap();
    let old_mac = hex::encode(mac("old", BODY.as_bytes()));
    let cases = [
        (json!({ "kind": "hmac_sha256", "secret": SECRET }), "second_secret", json!("old"), HUB, GITHUB, &*old_mac),
        (
            json!({ "kind": "shared_token", "secret": "new" }),
            "second_secret",
            json!("old"),
            "x-webhook-token",
            "new",
            "old",
        ),
        (
            json!({ "kind": "jws", "public_key": ed25519_jwk() }),
            "second_public_key",
            json!(old.public_key_pem()),
            "x-signature",
            JWS,
            &old_jws,
        ),
    ];
    for (mut verify, second, value, header, by_new, by_old) in cases {
        verify[second] = value;
        let rig = Rig::with(webhook(verify.clone())).await;
        rig.accepts(&[(header, by_new)], BODY).await;
        rig.accepts(&[(header, by_old)], BODY).await;
        verify[second] = if second == "second_secret" { json!({ "clear": true }) } else { Value::Null };
        rig.connector.apply(webhook(verify)).await.unwrap();
        rig.accepts(&[(header, by_new)], BODY).await;
        rig.refuses(&[(header, by_old)], BODY).await;
    }
}

#[tokio::test]
async fn a_shared_token_is_taken_from_a_header_or_the_address_and_basic_from_its_own() {
    let rig = Rig::with(webhook(json!({ "kind": "shared_token", "secret": "a+b/c=", "query": "key" }))).await;
    rig.accepts(&[("x-webhook-token", "a+b/c=")], BODY).await;
    rig.accepts(&[("authorization", "bearer a+b/c=")], BODY).await;
    for (query, right) in [("key=a+b/c=", true), ("x=1&key=a%2Bb%2Fc%3D", true), ("key=", false), ("k=a+b/c=", false)] {
        assert_eq!(post(&rig.connector, &format!("/p?{query}"), &[], BODY.as_bytes()).await.is_ok(), right, "{query}");
    }
    for wrong in ["", "a+b/c", "Bearer "] {
        rig.refuses(&[("x-webhook-token", wrong)], BODY).await;
    }

    let rig = Rig::with(webhook(json!({ "kind": "basic", "username": "kobo", "password": "pä:ss" }))).await;
    let basic = |pair: &str| format!("Basic {}", STANDARD.encode(pair));
    rig.accepts(&[("authorization", &basic("kobo:pä:ss"))], BODY).await;
    for wrong in [basic("kobo:"), basic("other:pä:ss"), "Bearer kobo".to_owned()] {
        rig.refuses(&[("authorization", &wrong)], BODY).await;
    }
}

#[tokio::test]
async fn an_empty_secret_or_an_unfit_key_is_a_settings_error_and_never_an_open_door() {
    let rig = Rig::empty().await;
    let mut cases = vec![
        (Value::Null, "transport.verify"),
        (json!({ "kind": "basic", "username": "kobo", "password": "" }), "transport.verify.password"),
    ];
    for kind in ["hmac_sha256", "standard_webhooks", "shared_token"] {
        for secret in [Value::Null, json!(""), json!("  "), json!({ "clear": true })] {
            cases.push((json!({ "kind": kind, "secret": secret }), "transport.verify.secret"));
        }
    }
    for key in ["", include_str!("fixtures/rsa-1024.pub.pem"), include_str!("fixtures/p256-sec1.pem"), "{}"] {
        cases.push((json!({ "kind": "jws", "public_key": key }), "transport.verify.public_key"));
    }
    for (verify, key) in cases {
        let error = rig.connector.apply(webhook(verify.clone())).await.unwrap_err();
        assert_eq!((error.kind(), error.problems()[0].key.as_str()), (ErrorKind::Settings, key), "{verify}");
    }
    assert!(rig.connector.pipelines().await.unwrap().is_empty());
}

#[tokio::test]
async fn the_signature_is_over_the_very_bytes_sent_and_is_kept_with_them() {
    let rig = hmac_rig().await;
    let sent = "{ \"z\":1.0,  \"a\":\"\\u00E9\" }\n";
    let signature = github(sent.as_bytes());
    rig.refuses(&[(HUB, &signature)], r#"{"z":1.0,"a":"\u00E9"}"#).await;
    let receipt = rig.accepts(&[(HUB, &signature)], sent).await;
    let payload = rig.connector.payload_with_body(receipt.payload_id).await.unwrap();
    assert_eq!((payload.body.unwrap(), payload.origin.proof), (sent.into(), Some(signature)));
}

#[tokio::test]
async fn a_byte_order_mark_is_signed_stored_and_read_past() {
    let rig = hmac_rig().await;
    let sent = b"\xEF\xBB\xBF[{\"hh\":\"H-7\"}]";
    let receipt = rig.accepts(&[(HUB, &github(sent))], sent).await;
    assert_eq!(rig.connector.payload_with_body(receipt.payload_id).await.unwrap().body.unwrap(), sent[..]);
}

#[tokio::test]
async fn a_gzip_body_is_read_with_or_without_its_header_unless_it_inflates_past_the_limit() {
    let rig = hmac_rig().await;
    let small = gzip(BODY.as_bytes());
    rig.accepts(&[(HUB, &github(&small)), ("content-encoding", "gzip")], &small).await;
    rig.accepts(&[(HUB, &github(&small))], &small).await;

    let large = gzip(&vec![b' '; 1 << 20]).repeat(33);
    assert_eq!(rig.post(&[(HUB, &github(&large))], &large).await.unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(rig.received().await, 2);

    let cut = &small[..small.len() - 6];
    let receipt = rig.post(&[(HUB, &github(cut))], cut).await.unwrap();
    assert_eq!(receipt.rejects, 1);
    assert_says(receipt.unreadable.unwrap(), "gzip");
}

#[tokio::test]
async fn a_refused_request_is_listed_with_its_time_and_reason_and_without_its_body() {
    let rig = hmac_rig().await;
    let reason = rig.refuses(&[(HUB, GITHUB)], CHANGED).await;
    let listed = rig.connector.refused_requests(Some("p"), None, 10).await.unwrap();
    assert_eq!(listed.len(), 1);
    assert_eq!((listed[0].at, listed[0].pipeline.as_deref()), (rig.connector.now(), Some("p")));
    assert_eq!(listed[0].what.reason, reason);
    assert!(!format!("{listed:?}").contains("H-2"));
}

#[tokio::test]
async fn a_jwt_that_names_an_audience_needs_the_setting_and_ed25519_is_a_name_of_eddsa() {
    let key = SigningKey::generate(Algorithm::EdDsa);
    let rig = Rig::with(webhook(json!({ "kind": "jwt_signature", "public_key": key.public_key().to_jwk() }))).await;
    let mut claims = json!({ "body_sha256": Digest::of(BODY).to_string() });
    let encode = |part: &[u8]| base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(part);
    let input = format!("{}.{}", encode(br#"{"alg":"Ed25519"}"#), encode(claims.to_string().as_bytes()));
    let token = format!("{input}.{}", encode(&key.sign(input.as_bytes()).await.unwrap()));
    rig.accepts(&[("x-signature", &token)], BODY).await;
    claims["aud"] = "payroll".into();
    assert_says(rig.refuses(&[("x-signature", &jwt(&key, claims).await)], BODY).await, "`audience`");
}
