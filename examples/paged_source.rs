//! A paged HTTP source of your own, with the pipeline's login, proxy, limits and address rules.
//!
//! `cargo run --example paged_source`, and for the conformance suite,
//! `cargo test --example paged_source`

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::Query;
use axum::http::{HeaderMap, StatusCode};
use connector_core::net::{HttpClient, HttpSettings};
use connector_core::secret::MasterKey;
use connector_core::transport::{Page, PageRequest};
use connector_core::{Connector, Delivery, Failure, Json, PipelineSpec, PluginSpec, Transport, async_trait};
use serde::Deserialize;
use serde_json::json;

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

/// Reads `GET people?after=N`, which answers `{ "people": […], "last": N, "more": true }`.
struct Census(HttpClient);

#[derive(Deserialize)]
struct Listing {
    last: u64,
    more: bool,
}

#[async_trait]
impl Transport for Census {
    async fn fetch(&self, request: &PageRequest) -> Result<Page, Failure> {
        let reply = self.0.get("people", &json!({ "after": request.position })).await?;
        let listing: Listing = reply.json()?;
        let mut page = Page::of([reply.parcel()]);
        page.position = Some(listing.last.to_string());
        Ok(if listing.more { page.more() } else { page })
    }
}

/// Returns how many people were delivered.
async fn run(url: &str) -> Result<u64> {
    let connector = Connector::builder(connector_sqlite::open_in_memory().await?)
        // A real host keeps this key, since it opens the stored secrets.
        .master_key(MasterKey::generate()?)
        .transport("census", |settings: HttpSettings, context| Ok(Census(HttpClient::new(&settings, context)?)))
        .deliver_fn("nowhere", async |_: Delivery<Json>| Ok(()))
        .build()
        .await?;
    let mut spec = PipelineSpec::new("people", PluginSpec::new("census").with("url", url));
    spec.authentication = Some(PluginSpec::new("static_token").with("token", "practice-token"));
    connector.apply(spec.records_path("$.people").id_path("$.id").deliver_with("nowhere")).await?;

    // A service has `spawn_workers` do these two.
    if let Some(error) = connector.fetch("people").await?.error {
        return Err(error.into());
    }
    Ok(connector.deliver_due("people").await?.delivered)
}

/// A throwaway census on loopback. It is down while it has no list.
struct Server {
    url: String,
    people: Arc<Mutex<Option<Vec<Json>>>>,
}

impl Server {
    async fn start(needs_login: bool) -> Result<Self> {
        let people = Arc::new(Mutex::new(Some(Vec::<Json>::new())));
        let listed = people.clone();
        let list = async move |headers: HeaderMap, Query(query): Query<HashMap<String, usize>>| {
            if needs_login && headers.get("authorization").is_none_or(|login| login != "Bearer practice-token") {
                return Err(StatusCode::UNAUTHORIZED);
            }
            let people = listed.lock().unwrap().clone().ok_or(StatusCode::SERVICE_UNAVAILABLE)?;
            let after = query.get("after").copied().unwrap_or(0);
            let last = people.len().min(after + 20);
            Ok(axum::Json(json!({ "people": people[after..last], "last": last, "more": last < people.len() })))
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}/v1", listener.local_addr()?);
        tokio::spawn(
            axum::serve(listener, axum::Router::new().route("/v1/people", axum::routing::get(list))).into_future(),
        );
        Ok(Self { url, people })
    }

    fn enrol(&self, person: Json) {
        self.people.lock().unwrap().get_or_insert_default().push(person);
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let server = Server::start(true).await?;
    for id in 1..=45 {
        server.enrol(Json::from_serialize(&json!({ "id": id }))?);
    }
    let delivered = run(&server.url).await?;
    assert_eq!(delivered, 45);
    println!("delivered {delivered} people");
    Ok(())
}

#[cfg(test)]
mod tests {
    use connector_core::plugin::BuildContext;
    use connector_core::testing::TestSource;

    use super::*;

    #[async_trait]
    impl TestSource for Server {
        fn transport(&self) -> Box<dyn Transport> {
            let context = BuildContext::new(PipelineSpec::default());
            Box::new(Census(HttpClient::new(&HttpSettings::new(&self.url), &context).unwrap()))
        }

        async fn add(&self, record: Json) {
            self.enrol(record);
        }

        async fn stop(&mut self) -> bool {
            self.people.lock().unwrap().take().is_some()
        }
    }

    connector_core::transport_conformance!(async { Server::start(false).await.unwrap() });

    #[test]
    fn the_example_runs() {
        main().unwrap();
    }
}
