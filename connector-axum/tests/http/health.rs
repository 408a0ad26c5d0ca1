use connector_core::PipelineSpec;
use connector_core::model::PluginSpec;
use serde_json::json;

use crate::served::{Served, answer};

#[tokio::test]
async fn readiness_fails_while_the_database_is_away_and_health_does_not() {
    let served = Served::start(Default::default()).await;
    assert_eq!(answer(served.get("/health/ready")).await.0, 200);
    served.database.close_by_ref().await.unwrap();
    assert_eq!(answer(served.get("/health/ready")).await.0, 503);
    assert_eq!(answer(served.get("/health")).await.0, 200);
}

#[tokio::test]
async fn a_pipelines_own_key_is_published_apart_from_the_connectors() {
    let served = Served::start(Default::default()).await;
    let receiver = PluginSpec::new("http").with("url", "https://registry.example/in");
    served.connector.apply(PipelineSpec::push("own").deliver_with(receiver)).await.unwrap();
    let own = served.connector.rotate_signing_key(Some("own"), None).await.unwrap();
    let shared = served.connector.public_key(None).await.unwrap().unwrap();
    for (query, key) in [("", &shared), ("?pipeline=p", &shared), ("?pipeline=own", &own)] {
        let published = answer(served.get(&format!("/.well-known/jwks.json{query}"))).await;
        assert_eq!(published, (200, json!({ "keys": [key.to_jwk()] })));
        assert!(published.1["keys"][0].get("d").is_none());
    }
    assert_eq!(answer(served.get("/.well-known/jwks.json?pipeline=unknown")).await.0, 404);
}

#[tokio::test]
async fn a_tenants_key_is_published_alone_and_a_stranger_has_none_made() {
    let served = Served::start(Default::default()).await;
    let receiver = PluginSpec::new("http").with("url", "https://registry.example/in");
    served.connector.apply(PipelineSpec::push("theirs").tenant("south").deliver_with(receiver)).await.unwrap();
    let published = async |query: &str| answer(served.get(&format!("/.well-known/jwks.json{query}"))).await;
    let theirs = published("?tenant=south").await;
    assert_eq!(theirs.1["keys"].as_array().unwrap().len(), 1);
    assert!(theirs == published("?pipeline=theirs").await && theirs != published("").await);
    assert_eq!(published("?tenant=nobody").await.0, 404);
}
