use connector_core::deliverer::{Call, Reply};
use connector_core::net::{HttpClient, HttpSettings};
use connector_core::plugin::BuildContext;
use connector_core::schemars::{self, JsonSchema};
use connector_core::transport::{Page, PageRequest};
use connector_core::{Deliverer, Failure, PipelineSpec, Transport, async_trait};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{PEOPLE, Rig, with_ids};
use crate::trust::peer::{Peer, reply};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Settings {
    #[serde(flatten)]
    http: HttpSettings,
    address: String,
}

struct Own(HttpClient, String);

fn build(settings: Settings, context: &BuildContext) -> connector_core::Result<Own> {
    Ok(Own(HttpClient::new(&settings.http, context)?, settings.address))
}

#[async_trait]
impl Transport for Own {
    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        Ok(Page::of([self
            .0
            .get(&self.1, &json!({ "since": request.position, "q": "a&b c", "to": [1, 2] }))
            .await?
            .parcel()]))
    }
}

#[async_trait]
impl Deliverer for Own {
    async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
        self.0.post(&self.1, call, &Vec::from_iter(call.records.iter().map(|record| &record.value))).await?;
        Ok(Reply::delivered())
    }
}

async fn rig() -> Rig {
    Rig::built(|builder| builder.transport("own", build).deliverer("own", build)).await
}

fn own(url: &str, address: &str) -> Value {
    json!({ "kind": "own", "url": url, "address": address })
}

fn reading(transport: Value, authentication: Value) -> PipelineSpec {
    let spec = json!({ "slug": PEOPLE, "transport": transport, "authentication": authentication, "delivery": { "kind": "scripted" } });
    serde_json::from_value(spec).unwrap()
}

#[tokio::test]
async fn it_logs_in_renews_once_and_keeps_the_credential_out_of_what_is_stored() {
    let peer = Peer::start(|asked, nth| match (asked.uri.path(), nth) {
        ("/token", _) => {
            reply(200, json!({ "access_token": format!("a-long-secret-token-{nth}"), "expires_in": 3600 }))
        }
        (_, 1) => reply(401, ""),
        _ => reply(200, json!([{ "echo": asked.header("authorization") }])),
    })
    .await;
    let rig = rig().await;
    let login = json!({ "kind": "oauth2_client_credentials", "token_url": peer.at("/token"), "client_id": "c", "client_secret": "s" });
    rig.apply(reading(own(&peer.at("/v1?v=2"), "people:search"), login)).await.unwrap();
    assert_eq!(rig.fetch(PEOPLE).await.unwrap().error, None);
    assert_eq!(peer.credentials("/v1/people:search"), ["Bearer a-long-secret-token-1", "Bearer a-long-secret-token-2"]);
    assert_eq!(peer.asked("/v1/people:search")[0].uri.query(), Some("v=2&q=a%26b%20c&to=1&to=2"));
    rig.deliver_due(PEOPLE).await.unwrap();
    assert_eq!(rig.taken(), [r#"{"echo":"Bearer REDACTED"}"#]);
    assert_eq!(rig.payloads(PEOPLE, None, 1).await.unwrap()[0].origin.endpoint, peer.at("/v1/people:search"));
}

#[tokio::test]
async fn a_link_to_another_origin_gets_no_credential_and_a_proxy_is_used() {
    let (home, abroad) = (Peer::accepting().await, Peer::start(|_, _| reply(200, "[]")).await);
    let rig = rig().await;
    let login = json!({ "kind": "static_token", "token": "secret" });
    rig.apply(reading(own(&home.url, &abroad.at("/next")), login)).await.unwrap();
    rig.fetch(PEOPLE).await.unwrap();
    assert_eq!(abroad.credentials("/next"), [""]);

    let mut through = own(&home.url, "proxied");
    through["proxy"] = abroad.url.clone().into();
    rig.apply(reading(through, Value::Null)).await.unwrap();
    rig.fetch(PEOPLE).await.unwrap();
    assert_eq!([&home, &abroad].map(|peer| peer.asked("/proxied").len()), [0, 1]);
}

#[tokio::test]
async fn a_tenant_cannot_point_it_at_a_private_address_and_a_wrong_setting_is_named() {
    let (peer, rig) = (Peer::accepting().await, rig().await);
    rig.for_tenant("north").apply(reading(own(&peer.url, "in"), Value::Null)).await.unwrap();
    assert!(rig.fetch(PEOPLE).await.unwrap().error.unwrap().contains("loopback or private"));
    assert!(peer.asked("/in").is_empty());

    let mut slip = own(&peer.url, "");
    slip["proxi"] = "x".into();
    for (transport, key) in [(own("nowhere", ""), "transport.url"), (slip, "transport.proxi")] {
        assert_eq!(rig.apply(reading(transport, Value::Null)).await.unwrap_err().problems()[0].key, key);
    }
    let kind = rig.kinds().into_iter().find(|kind| kind.name == "own").unwrap();
    assert_eq!(
        Vec::from_iter(kind.schema["properties"].as_object().unwrap().keys()),
        ["address", "ca_certificate", "proxy", "url"]
    );
}

#[tokio::test]
async fn a_post_carries_the_calls_id_and_only_a_2xx_delivers() {
    let peer = Peer::start(|_, nth| reply([503, 500, 200][nth - 1], "")).await;
    let rig = rig().await;
    let spec = json!({ "slug": PEOPLE, "transport": { "kind": "push" }, "delivery": own(&peer.at("/in"), "") });
    rig.apply(serde_json::from_value(spec).unwrap()).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["a"])).await.unwrap();
    rig.deliver_rounds(PEOPLE, 3).await;
    let record = &rig.all(PEOPLE).await[0];
    assert_eq!((rig.states(PEOPLE).await.as_str(), record.attempts), ("delivered", 1));
    let asked = &peer.asked("/in")[2];
    assert_eq!(
        (asked.header("idempotency-key"), &*asked.body),
        (Some(&*record.call.unwrap().to_string()), r#"[{"id":"a"}]"#)
    );
}

#[tokio::test]
async fn two_records_are_never_posted_apart_under_one_key() {
    struct OneByOne(Own);
    #[async_trait]
    impl Deliverer for OneByOne {
        async fn deliver(&self, call: &Call) -> Result<Reply, Failure> {
            for record in &call.records {
                self.0.0.post("", call, &record.value).await?;
            }
            Ok(Reply::delivered())
        }
    }
    let peer = Peer::accepting().await;
    let rig = Rig::built(|it| it.deliverer("own", |settings, context| build(settings, context).map(OneByOne))).await;
    let spec = json!({ "slug": PEOPLE, "transport": { "kind": "push" }, "delivery": own(&peer.at("/in"), "") });
    rig.apply(serde_json::from_value(spec).unwrap()).await.unwrap();
    rig.push(PEOPLE, &with_ids(&["a", "b"])).await.unwrap();
    assert!(rig.deliver_due(PEOPLE).await.unwrap().fault.unwrap().reason.contains("`call_size`"));
    assert_eq!((rig.states(PEOPLE).await.as_str(), peer.asked("/in").len()), ("waiting waiting", 1));
}
