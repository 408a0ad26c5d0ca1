//! How long each page of the Admin UI takes to answer.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::Result;

const ROUNDS: usize = 11;

/// One page's timings, from sending the request to the last byte.
#[derive(Debug)]
pub struct PageTime {
    /// Its path and query.
    pub path: String,
    /// The middle of eleven requests.
    pub median: Duration,
    /// The slowest of them, the first included.
    pub slowest: Duration,
}

/// Signs in to the server at `url` with an admin's token, and times every page, about its largest pipeline.
pub async fn time_pages(url: &str, token: &str) -> Result<Vec<PageTime>> {
    let client = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
    let api = async |path: &str| -> Result<Value> {
        let answer = client.get(format!("{url}/api{path}")).bearer_auth(token).send().await?;
        Ok(serde_json::from_slice(&answer.error_for_status()?.bytes().await?)?)
    };
    let statuses = api("/status").await?;
    let largest = statuses.as_array().into_iter().flatten().max_by_key(|status| status["received"].as_u64());
    let largest = largest.ok_or("the server has no pipeline")?;
    let slug = largest["slug"].as_str().unwrap_or_default();
    let received = largest["received"].as_u64().unwrap_or(0);
    let newest = api(&format!("/pipelines/{slug}/records?limit=1")).await?;
    let (prefix, _) = newest["items"][0]["id"].as_str().and_then(|id| id.rsplit_once('-')).ok_or("it has no record")?;
    let middle = (received - largest["duplicates"].as_u64().unwrap_or(0)).div_ceil(2);
    let record = api(&format!("/records/{prefix}-{middle}")).await?;

    let signed_in = client.post(format!("{url}/sign-in")).body(format!("token={}", encoded(token))).send().await?;
    let cookie = signed_in.headers().get("set-cookie").ok_or("the token was refused")?.to_str()?;
    let cookie = cookie.split(';').next().unwrap_or_default();
    let mut times = Vec::new();
    for path in paths(slug, &record) {
        let mut took = Vec::new();
        for _ in 0..ROUNDS {
            let began = Instant::now();
            let answer =
                client.get(format!("{url}{path}")).header("cookie", cookie).send().await?.error_for_status()?;
            if answer.headers().get("location").is_some_and(|next| next.as_bytes().starts_with(b"/sign-in")) {
                return Err(format!("{path} did not answer with a page").into());
            }
            answer.bytes().await?;
            took.push(began.elapsed());
        }
        took.sort();
        times.push(PageTime { path, median: took[ROUNDS / 2], slowest: took[ROUNDS - 1] });
    }
    Ok(times)
}

fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

fn paths(slug: &str, record: &Value) -> Vec<String> {
    let field = |name: &str| record[name].as_str().map(encoded);
    let id = field("id").unwrap_or_default();
    let mut paths =
        Vec::from(["/overview", "/activity", "/dead-letters", "/audit", "/tokens", "/new-pipeline"].map(String::from));
    let lists = ["state=waiting", "state=dead", "state=delivered", "category=validation", "until=2000-01-01"];
    paths.extend(lists.map(|query| format!("/activity?{query}")));
    paths.push(format!("/activity?pipeline={slug}&after={slug}~{id}"));
    let tabs = ["", "/runs", "/calls", "/refused", "/mappings", "/settings", "/upkeep", "/replay?state=dead"];
    paths.extend(tabs.map(|tab| format!("/pipelines/{slug}{tab}")));
    let ids = ["id", "external_id", "payload", "correlation_id"].into_iter().filter_map(field);
    paths.extend(ids.chain(["nobody".to_owned()]).map(|id| format!("/search?q={id}")));
    paths.push(format!("/records/{id}"));
    paths
}
