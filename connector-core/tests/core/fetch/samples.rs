//! Each manifest in samples/, against a fake with the quirks of its system. None has met the real one.

use std::sync::{Arc, Mutex};

use axum::response::Response;
use connector_core::engine::{Address, ApplyOptions};
use connector_core::manifest::Manifest;
use connector_core::model::Category;
use connector_core::{PipelineSpec, http};
use serde_json::{Value, json};

use super::listing::instant;
use super::rig::*;

/// With every secret set to `s3cret`.
pub(super) fn sample(name: &str, source: &str, registry: &str) -> Vec<PipelineSpec> {
    let text = std::fs::read_to_string(format!("{}/../samples/{name}.yaml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let text = text.replace("https://source.example", source).replace("https://registry.example", registry);
    let mut pieces = text.split("{ env: ");
    let first = pieces.next().unwrap().to_owned();
    let text = pieces.fold(first, |text, rest| text + "s3cret" + rest.split_once('}').unwrap().1);
    Manifest::parse(&text).unwrap().pipelines().to_vec()
}

struct System {
    rig: Rig,
    server: Peer,
    rows: Arc<Mutex<Vec<Value>>>,
}

impl System {
    /// The fake refuses any other `Authorization` than this.
    async fn start(name: &str, authorization: &'static str, fake: fn(&Asked, usize, Vec<Value>) -> Response) -> Self {
        let rig = Rig::new().await;
        let rows = Arc::<Mutex<Vec<Value>>>::default();
        let served = rows.clone();
        let server = rig
            .source(move |asked, nth| match asked.header("authorization") {
                _ if asked.uri.path() == "/oauth/token" => ok(json!({ "access_token": "granted" })),
                Some(given) if given == authorization => fake(asked, nth, served.lock().unwrap().clone()),
                _ => reply(401, ""),
            })
            .await;
        let mut specs = sample(name, &server.url, &server.url);
        rig.connector.apply_all(&specs, ApplyOptions::default().dry_run(true)).await.unwrap();
        let mut spec = specs.remove(0).deliver_with("scripted");
        spec.slug = SLUG.into();
        rig.connector.apply(spec).await.unwrap();
        Self { rig, server, rows }
    }

    /// Gives the system these rows, and returns one field of what a run then delivers.
    async fn after(&self, rows: impl IntoIterator<Item = Value>, field: &str) -> String {
        *self.rows.lock().unwrap() = rows.into_iter().collect();
        self.rig.complete().await;
        self.rig.delivered_field(field).await
    }
}

/// This request's address on another host, with the place of the next page.
fn next_link(asked: &Asked, host: &str, name: &str, place: usize) -> String {
    let others = asked.uri.query().unwrap().split('&').filter(|pair| !pair.starts_with(&format!("{name}=")));
    format!("{host}{}?{}&{name}={place}", asked.uri.path(), others.collect::<Vec<_>>().join("&"))
}

/// Two rows from the place in this parameter, whatever size was asked for, and the link to the rest.
fn two_of(rows: &[Value], asked: &Asked, host: &str, name: &str) -> (Vec<Value>, Option<String>) {
    let start = number(asked, name).unwrap_or(0);
    let link = (start + 2 < rows.len()).then(|| next_link(asked, host, name, start + 2));
    (rows.iter().skip(start).take(2).cloned().collect(), link)
}

fn mongo_bound(asked: &Asked, field: &str) -> Option<String> {
    let query: Value = serde_json::from_str(&param(asked, "query")?).unwrap();
    Some(query[field]["$gte"].as_str().unwrap().to_owned())
}

#[tokio::test]
async fn kobo_is_caught_up_by_fetch_and_a_submission_that_arrives_both_ways_is_one_record() {
    let kobo = System::start("kobo", "Token s3cret", |asked, _, mut rows| {
        // Compared as text.
        rows.retain(|row| row["_submission_time"].as_str() >= mongo_bound(asked, "_submission_time").as_deref());
        let (results, next) = two_of(&rows, asked, "http://kpi.invalid", "start");
        ok(json!({ "count": rows.len(), "next": next, "results": results }))
    })
    .await;
    let row = |id: u32, hour: u32, size: &str| json!({ "_id": id, "_submission_time": format!("2027-01-14T{hour:02}:00:00"), "head/name": "Ada", "head/size": size });
    let request = http::Request::post("/").header("authorization", "Basic a29ibzpzM2NyZXQ=").body(()).unwrap();
    let head = request.into_parts().0;
    let pushed = with(row(2, 2, "4"), json!({ "_attachments": [] }));
    kobo.rig.connector.receive(&Address::Slug(SLUG.into()), &head, pushed.to_string().into()).await.unwrap();

    let mut rows = vec![row(1, 1, "4"), row(2, 2, "4"), row(3, 2, "4"), row(4, 2, "4"), row(5, 3, "4")];
    assert_eq!(kobo.after(rows.clone(), "household_id").await, "2 1 3 4 5");
    rows[0] = row(1, 1, "6");
    rows.push(row(6, 3, "2"));
    assert_eq!(kobo.after(rows.clone(), "household_id").await, "6");
    kobo.rig.pass(86_400);
    assert_eq!(kobo.after(rows, "size").await, "6");
}

#[tokio::test]
async fn dhis2_is_asked_in_its_own_wall_time_and_in_rising_order() {
    let dhis2 = System::start("dhis2", "ApiToken s3cret", |asked, _, mut rows| {
        rows.retain(|row| row["updatedAt"].as_str() >= param(asked, "updatedAfter").as_deref());
        if !param(asked, "order").is_some_and(|order| order.starts_with("updatedAt:asc")) {
            rows.reverse();
        }
        let page = number(asked, "page").unwrap_or(1);
        let size = number(asked, "pageSize").unwrap();
        if page == 0 {
            return reply(400, json!({ "message": "page must be greater than or equal to 1" }));
        }
        let rows: Vec<_> = rows.into_iter().skip((page - 1) * size).take(size).collect();
        ok(json!({ "pager": { "page": page, "pageSize": size }, "trackedEntities": rows }))
    })
    .await;
    let row = |id: u32, time: &str| {
        let attributes =
            json!([{ "attribute": "other", "value": "x" }, { "attribute": "w75KJ2mc4zz", "value": format!("n{id}") }]);
        json!({ "trackedEntity": format!("te{id}"), "updatedAt": format!("2027-01-15T{time}.120"), "attributes": attributes })
    };
    // More than a page of them share one time, which is in our future unless it is read as Nairobi's.
    let tied = || (0..205).map(|id| row(id, "10:00:00"));
    assert_eq!(dhis2.after(tied(), "given_name").await.split(' ').count(), 205);
    assert_eq!(dhis2.rig.status().await.position.unwrap(), "2027-01-15T07:00:00.120Z");
    assert_eq!(dhis2.after(tied().chain([row(900, "10:00:01")]), "given_name").await, "n900");
}

#[tokio::test]
async fn commcare_is_read_through_its_rate_limit_and_a_reindexed_case_is_no_change() {
    let commcare = System::start("commcare", "ApiKey s3cret", |asked, nth, mut rows| {
        if nth == 2 {
            return with_header(reply(429, ""), "retry-after", "0.5");
        }
        rows.retain(|row| {
            Some(instant(&row["indexed_on"])) >= param(asked, "indexed_on.gte").map(|it| instant(&it.into()))
        });
        let (cases, next) = two_of(&rows, asked, "https://commcare.invalid", "cursor");
        ok(json!({ "matching_records": rows.len(), "cases": cases, "next": next }))
    })
    .await;
    let case = |id: &str, modified: u32, indexed: u32, age: &str| {
        let at = |hour: u32| format!("2027-01-14T{hour:02}:00:00.123456Z");
        let parent = json!({ "parent": { "case_id": "h1" } });
        let properties = json!({ "age": age });
        json!({ "case_id": id, "server_last_modified": at(modified), "indexed_on": at(indexed), "indices": parent, "properties": properties })
    };
    assert_eq!(
        commcare.after([case("a", 1, 1, "30"), case("b", 2, 2, "31"), case("c", 3, 3, "32")], "age").await,
        "30 31 32"
    );
    let later = [case("c", 3, 3, "32"), case("a", 1, 5, "30"), case("slow", 1, 6, "40"), case("b", 7, 7, "41")];
    assert_eq!(commcare.after(later, "age").await, "40 41");
}

#[tokio::test]
async fn ona_is_paged_by_number_and_its_404_past_the_last_page_is_the_end() {
    let ona = System::start("ona", "Token s3cret", |asked, _, mut rows| {
        let Ok(bound) = mongo_bound(asked, "_date_modified").map(|text| text.parse()).transpose() else {
            return reply(400, "a fraction needs an offset");
        };
        rows.retain(|row| Some(instant(&row["_date_modified"])) >= bound);
        match number(asked, "page").unwrap_or(1).checked_sub(1).and_then(|nth| rows.chunks(2).nth(nth)) {
            Some(page) => with_header(ok(json!(page)), "link", r#"</api/v1/data/1234.json?page=9>; rel="next""#),
            None => reply(404, json!({ "detail": "Invalid page." })),
        }
    })
    .await;
    let row = |id: u32, time: &str, size: &str| json!({ "_id": id, "_uuid": time, "_date_modified": format!("2027-01-14T{time}+00:00"), "head/size": size });
    let mut rows =
        vec![row(1, "01:00:00", "1"), row(2, "02:00:00.5", "2"), row(3, "02:00:00.5", "3"), row(4, "03:00:00", "4")];
    assert_eq!(ona.after(rows.clone(), "household_id").await, "1 2 3 4");
    rows.remove(0);
    rows.push(row(1, "04:00:00.000001", "9"));
    assert_eq!(ona.after(rows, "size").await, "9");
}

#[tokio::test]
async fn surveycto_is_asked_by_epoch_seconds_and_its_409_is_passing() {
    let cto = System::start("surveycto", "Basic YXBpQGV4YW1wbGUub3JnOnMzY3JldA==", |asked, nth, mut rows| {
        let Some(date) = number(asked, "date").filter(|_| nth > 1) else { return reply(409, "") };
        rows.retain(|row| row["epoch"].as_str().unwrap().parse::<usize>().unwrap() >= date);
        ok(json!(rows))
    })
    .await;
    assert_eq!(cto.rig.fetch().await.category, Some(Category::Transient));
    let row =
        |key: &str, date: &str, epoch: &str| json!({ "KEY": key, "CompletionDate": date, "epoch": epoch, "size": "" });
    let mut rows =
        vec![row("a", "Sep 30, 2026 11:59:00 PM", "1790812740"), row("b", "Oct 1, 2026 12:01:00 AM", "1790812860")];
    assert_eq!(cto.after(rows.clone(), "household_id").await, "a b");
    rows.push(row("c", "Oct 1, 2026 1:05:09 PM", "1790859909"));
    assert_eq!(cto.after(rows, "household_id").await, "c");
    let asked = cto.server.asked("/api/v2/forms/data/wide/json/household");
    assert_eq!(asked.iter().map(|it| number(it, "date").unwrap()).collect::<Vec<_>>(), [0, 0, 1_790_812_560]);
}

#[tokio::test]
async fn fhir_is_followed_past_an_empty_bundle_and_its_notices_are_no_records() {
    let fhir = System::start("fhir", "Bearer granted", |asked, _, mut rows| {
        assert_eq!(asked.header("prefer"), Some("handling=strict"));
        let bound = param(asked, "_lastUpdated").map(|text| instant(&text.strip_prefix("ge").unwrap().into()));
        rows.retain(|row| Some(instant(&row["meta"]["lastUpdated"])) >= bound);
        let links = |next: Option<String>| {
            let next = next.map(|url| json!({ "relation": "next", "url": url }));
            [json!({ "relation": "self", "url": "/fhir/Patient" })].into_iter().chain(next).collect::<Value>()
        };
        if param(asked, "_offset").is_none() {
            return ok(json!({ "resourceType": "Bundle", "link": links(Some(next_link(asked, "", "_offset", 0))) }));
        }
        let (mut resources, next) = two_of(&rows, asked, "http://inner.invalid:443", "_offset");
        resources.push(json!({ "resourceType": "OperationOutcome", "id": "notice" }));
        let entries: Value = resources.iter().map(|resource| json!({ "resource": resource })).collect();
        ok(json!({ "resourceType": "Bundle", "link": links(next), "entry": entries }))
    })
    .await;
    let patient = |id: &str, version: &str, hour: u32| {
        let meta = json!({ "versionId": version, "lastUpdated": format!("2027-01-14T{hour:02}:00:00.000+03:00") });
        json!({ "resourceType": "Patient", "id": id, "meta": meta, "name": [{ "family": format!("{id}{version}") }] })
    };
    let first = [patient("a", "9", 4), patient("b", "1", 5), patient("c", "1", 6)];
    assert_eq!(fhir.after(first, "family_name").await, "a9 b1 c1");
    assert_eq!(fhir.after([patient("c", "1", 6), patient("a", "10", 7)], "family_name").await, "a10");
    assert_eq!(fhir.rig.status().await.count(connector_core::State::Dead), 0);
}

#[tokio::test]
async fn odata_is_followed_by_either_name_of_its_link_and_keeps_its_long_keys() {
    let odata = System::start("odata", "Bearer s3cret", |asked, nth, mut rows| {
        assert!(!asked.uri.query().unwrap().contains('+'), "a space must be %20");
        let bound = param(asked, "$filter").map(|text| instant(&text.strip_prefix("Modified ge ").unwrap().into()));
        rows.retain(|row| Some(instant(&row["Modified"])) >= bound);
        let (value, next) = two_of(&rows, asked, "", "$skiptoken");
        let mut page = json!({ "value": value });
        if let Some(next) = next {
            page[["@odata.nextLink", "@nextLink"][nth % 2]] = next.into();
        }
        ok(page)
    })
    .await;
    let row = |nth: u64| json!({ "Id": 9_007_199_254_740_990 + nth, "Modified": "2027-01-14T08:00:00.1234567Z", "Hectares": 2.5 });
    let ids = |range: std::ops::Range<u64>| range.map(|nth| row(nth)["Id"].to_string()).collect::<Vec<_>>().join(" ");
    assert_eq!(odata.after((0..7).map(row), "farmer_id").await, ids(0..7));
    assert_eq!(odata.after((0..8).map(row), "farmer_id").await, ids(7..8));
}
