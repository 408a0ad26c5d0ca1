//! The `sql` transport, reading a host's table in each kind of database.

mod transactions;

use std::sync::{Arc, Mutex};

use connector_core::engine::{FetchRun, RunOutcome};
use connector_core::model::{MappingSpec, RecordFilter};
use connector_core::secret::MasterKey;
use connector_core::transport::Window;
use connector_core::{Connector, Delivery, ErrorKind, Json, PipelineSpec};
use connector_sql::SqlSource;
use sea_orm::{ConnectionTrait, Database, DatabaseConnection};
use serde_json::{Value, json};

use crate::support::{Place, column};

on_both_stores!(
    new_edited_and_late_rows_arrive_once_through_ties_larger_than_a_page,
    a_row_that_is_edited_between_runs_of_one_window_hides_no_other,
    values_arrive_as_the_database_holds_them,
    a_key_that_looks_like_sql_stays_a_value,
    a_sequence_and_a_backfill_read_only_their_rows,
    times_are_compared_as_times_however_they_are_written,
    a_zone_serves_the_times_that_name_none_and_no_others,
    a_row_that_is_dated_in_the_future_hides_no_other,
    rows_that_could_be_missed_fail_the_run_with_a_hint,
    a_path_to_no_column_fails_its_record,
    a_query_cannot_write,
    a_database_that_is_not_there_is_named_without_its_password,
);

pub(crate) struct Host {
    connector: Connector,
    database: DatabaseConnection,
    url: String,
    inbox: Arc<Mutex<Vec<Json>>>,
    place: Option<Place>,
}

impl Host {
    async fn new(place: &Place) -> Self {
        let place = place.apart().await;
        let mut host = Self::at(place.url()).await;
        host.place = Some(place);
        host
    }

    pub(crate) async fn at(url: String) -> Self {
        let inbox = Arc::<Mutex<Vec<Json>>>::default();
        let list = inbox.clone();
        let connector = Connector::builder(connector_sqlite::open_in_memory().await.unwrap())
            .master_key(MasterKey::generate().unwrap())
            .transport("sql", SqlSource::new)
            .deliver_fn("inbox", move |delivery: Delivery<Json>| {
                list.lock().unwrap().push(delivery.into_value());
                async { Ok(()) }
            });
        let host = Self {
            connector: connector.build().await.unwrap(),
            database: Database::connect(&url).await.unwrap(),
            url,
            inbox,
            place: None,
        };
        host.run("CREATE TABLE people (id text PRIMARY KEY, n int8, changed timestamptz, name text)").await;
        host
    }

    async fn run(&self, sql: &str) {
        self.database.execute_unprepared(sql).await.unwrap();
    }

    /// Has the pipeline reach the table at another address.
    pub(crate) fn read_at(&mut self, url: String) {
        self.url = url;
    }

    /// Gives each of these ids this time of 1 March 2020.
    pub(crate) async fn touch(&self, ids: &str, time: &str) {
        for id in ids.split(' ') {
            let row = format!("INSERT INTO people (id, changed) VALUES ('{id}', '2020-03-01 {time}')");
            self.run(&format!("{row} ON CONFLICT (id) DO UPDATE SET changed = excluded.changed")).await;
        }
    }

    fn spec(&self, more: Value) -> PipelineSpec {
        let mut transport = json!({
            "kind": "sql", "url": self.url, "query": "SELECT * FROM people -- all of them", "key": "id", "page_size": 2,
            "cursor": { "kind": "time", "path": "changed" },
        });
        transport.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let delivery = json!({ "kind": "inbox", "interval": "0s" });
        serde_json::from_value(json!({ "slug": "people", "transport": transport, "delivery": delivery })).unwrap()
    }

    async fn fetch_with(&self, more: Value) -> FetchRun {
        self.connector.apply(self.spec(more)).await.unwrap();
        self.connector.fetch("people").await.unwrap()
    }

    async fn delivered(&self) -> Vec<Json> {
        self.connector.deliver_due("people").await.unwrap();
        std::mem::take(&mut self.inbox.lock().unwrap())
    }

    async fn delivered_ids(&self) -> String {
        let id = |record: &Json| record.parse::<Value>().unwrap()["id"].as_str().unwrap().to_owned();
        self.delivered().await.iter().map(id).collect::<Vec<_>>().join(" ")
    }

    /// The ids that a complete run brings.
    pub(crate) async fn news(&self, more: Value) -> String {
        let run = self.fetch_with(more).await;
        assert_eq!(run.outcome, RunOutcome::Complete, "{run:?}");
        self.delivered_ids().await
    }
}

async fn new_edited_and_late_rows_arrive_once_through_ties_larger_than_a_page(place: &Place) {
    let host = Host::new(place).await;
    host.touch("Z", "07:00:00").await;
    host.touch("E D C B A", "08:00:00.123456").await;
    assert_eq!(host.news(json!({})).await, "Z A B C D E");
    assert_eq!(host.connector.status("people").await.unwrap().position.unwrap(), "2020-03-01T08:00:00.123456Z");
    host.touch("late", "07:58:00").await;
    host.touch("B F", "09:00:00").await;
    assert_eq!(host.news(json!({})).await, "late B F");
    let again = host.fetch_with(json!({})).await;
    assert_eq!((again.records, again.duplicates), (0, 0));
}

async fn a_row_that_is_edited_between_runs_of_one_window_hides_no_other(place: &Place) {
    let host = Host::new(place).await;
    host.touch("A B C", "08:00:00").await;
    assert_eq!(host.fetch_with(json!({ "max_pages": 1 })).await.outcome, RunOutcome::Partial);
    host.touch("A", "09:00:00").await;
    assert_eq!(host.news(json!({ "max_pages": 1 })).await, "A B C A");
}

async fn values_arrive_as_the_database_holds_them(place: &Place) {
    let host = Host::new(place).await;
    host.run(r#"INSERT INTO people (id, n, name) VALUES ('007', 9007199254740993, 'Zoë "Z"')"#).await;
    let bytes = if matches!(place, Place::Sqlite(_)) { "x'00ff'" } else { r"'\x00ff'::bytea" };
    let query = format!("SELECT id, n, name, changed, 0.25 AS share, {bytes} AS photo FROM people;");
    host.fetch_with(json!({ "query": query, "cursor": null })).await;
    let row = r#"{"id":"007","n":9007199254740993,"name":"Zoë \"Z\"","changed":null,"share":0.25,"photo":"\\x00ff"}"#;
    assert_eq!(host.delivered().await[0].as_str(), row);
}

async fn a_key_that_looks_like_sql_stays_a_value(place: &Place) {
    let host = Host::new(place).await;
    host.touch("a'');--?$1 b''OR''1''=''1 c", "08:00:00").await;
    assert_eq!(host.news(json!({ "page_size": 1 })).await, "a');--?$1 b'OR'1'='1 c");
}

async fn a_sequence_and_a_backfill_read_only_their_rows(place: &Place) {
    let host = Host::new(place).await;
    host.run("INSERT INTO people (id, n) VALUES ('A', 8), ('B', 9), ('C', 10), ('D', 11), ('E', 100)").await;
    assert_eq!(host.news(json!({ "cursor": { "kind": "sequence", "path": "n", "start": 11 } })).await, "D E");
    let window = Window::new(Some("9".into()), Some("11".into()));
    let run = host.connector.fetch_with("people", Some(window), |_| {}).await.unwrap();
    assert_eq!((host.delivered_ids().await.as_str(), run.position_after.as_deref()), ("B C", Some("100")));
}

async fn times_are_compared_as_times_however_they_are_written(place: &Place) {
    let host = Host::new(place).await;
    host.touch("A", "01:00:00").await;
    host.news(json!({})).await;
    let times =
        "('B', '2020-02-29T22:00:00-05:00'), ('C', '2020-03-01T04:00:00Z'), ('old', '2020-03-01 03:00:00+03:00')";
    host.run(&format!("INSERT INTO people (id, changed) VALUES {times}")).await;
    assert_eq!(host.news(json!({})).await, "B C");
}

async fn a_zone_serves_the_times_that_name_none_and_no_others(place: &Place) {
    // Three times of which the second is the latest, and the third is within the overlap.
    let wall = ["2020-03-01 08:00:00", "2020-03-01 08:00:01", "2020-03-01 07:58:00"];
    let zoned = ["2020-03-01 08:00:00+00:00", "2020-03-01T11:00:01+03:00", "2020-03-01T07:58:00Z"];
    for (kind, [first, later, late]) in [("timestamptz", zoned), ("timestamp", wall), ("text", zoned), ("text", wall)] {
        let host = Host::new(place).await;
        for (table, zone) in [("east", "Africa/Nairobi"), ("west", "America/Lima")] {
            host.run(&format!(
                "CREATE TABLE {table} (id text, at {kind}); INSERT INTO {table} VALUES ('{table}', '{first}')"
            ))
            .await;
            let cursor = json!({ "kind": "time", "path": "at", "zone": zone });
            let settings = json!({ "query": format!("SELECT * FROM {table}"), "cursor": cursor });
            assert_eq!(host.news(settings.clone()).await, table);
            let old = first.replace("08:", "07:");
            host.run(&format!(
                "INSERT INTO {table} VALUES ('{table}1', '{later}'), ('{table}2', '{late}'), ('old', '{old}')"
            ))
            .await;
            assert_eq!(host.fetch_with(settings).await.records, 2, "{kind} {first} {zone}");
            host.delivered().await;
        }
    }
}

async fn a_row_that_is_dated_in_the_future_hides_no_other(place: &Place) {
    for kind in ["date", "text"] {
        let host = Host::new(place).await;
        host.run(&format!(
            "CREATE TABLE visits (id text, day {kind}); INSERT INTO visits VALUES ('slip', '2202-03-01')"
        ))
        .await;
        let settings = json!({ "query": "SELECT * FROM visits", "cursor": { "kind": "time", "path": "day" } });
        assert_eq!(host.news(settings.clone()).await, "slip");
        for (id, day) in [("A", "'2020-03-01'"), ("B", "'2020-03-01'"), ("C", "CURRENT_DATE"), ("D", "CURRENT_DATE")] {
            host.run(&format!("INSERT INTO visits VALUES ('{id}', {day})")).await;
            assert_eq!(host.news(settings.clone()).await, id, "{kind}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_columns_of_one_name_fail_the_run() {
    let host = Host::new(&Place::postgres().await).await;
    host.touch("A", "08:00:00").await;
    for cursor in [json!(null), json!({ "kind": "time", "path": "changed" })] {
        let run = host.fetch_with(json!({ "query": "SELECT *, 'Kivuli' AS name FROM people", "cursor": cursor })).await;
        assert!(run.error.unwrap().contains("two columns are named `name`"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_domain_of_text_and_an_infinite_time_hold_up_nothing() {
    let host = Host::new(&Place::postgres().await).await;
    host.run("CREATE DOMAIN stamp AS text; INSERT INTO people (id, changed) VALUES ('never', 'infinity')").await;
    let settings = json!({ "query": "SELECT id, (changed AT TIME ZONE 'UTC')::stamp AS changed FROM people" });
    for (id, time, news) in [("A", "09:00:00", "A never"), ("B", "10:00:00", "B")] {
        host.touch(id, time).await;
        assert_eq!(host.news(settings.clone()).await, news);
        assert_eq!(host.connector.status("people").await.unwrap().position.unwrap(), format!("2020-03-01T{time}Z"));
    }
}

#[tokio::test]
async fn a_reference_that_comes_to_name_another_database_restarts_the_position() {
    let folder = tempfile::tempdir().unwrap();
    let (first, second) = (Host::new(&Place::sqlite()).await, Host::new(&Place::sqlite()).await);
    first.touch("new", "09:00:00").await;
    second.touch("old", "08:00:00").await;
    for (nth, (source, news)) in [(&first, "new"), (&second, "old")].into_iter().enumerate() {
        std::fs::write(folder.path().join("url"), &source.url).unwrap();
        // A secret is read when its pipeline is built.
        let settings = json!({ "url": { "file": folder.path().join("url") }, "page_size": nth + 1 });
        assert_eq!(first.news(settings).await, news);
    }
}

async fn a_path_to_no_column_fails_its_record(place: &Place) {
    let host = Host::new(place).await;
    host.touch("A", "08:00:00").await;
    let map = async |name: &str| {
        let mapping = MappingSpec::template(json!({ "id": "$.ID", "name": name }));
        host.connector.apply(host.spec(json!({})).mapping(mapping)).await.unwrap();
    };
    map("$.nmae").await;
    host.connector.fetch("people").await.unwrap();
    assert_eq!(host.delivered_ids().await, "");
    let failed = host.connector.records("people", &RecordFilter::all(), Default::default()).await.unwrap();
    assert!(failed[0].error.as_ref().unwrap().contains("the nearest is `$.name`"));
    map("$.name").await;
    host.connector.replay("people", &RecordFilter::all(), Default::default()).await.unwrap();
    assert_eq!(host.delivered_ids().await, "A");
}

async fn rows_that_could_be_missed_fail_the_run_with_a_hint(place: &Place) {
    let host = Host::new(place).await;
    host.touch("A B C", "08:00:00").await;
    let faults = [
        (json!({ "query": "SELECT id, NULLIF(changed, changed) AS changed FROM people" }), "COALESCE"),
        (json!({ "query": "SELECT CAST('x' AS text) AS id, changed FROM people" }), "choose a `key`"),
        (json!({ "key": "number" }), "check `query`, `key`"),
        (json!({ "cursor": { "kind": "sequence", "path": "id" } }), "a whole number"),
    ];
    for (settings, hint) in faults {
        let run = host.fetch_with(settings).await;
        assert!(run.error.as_ref().is_some_and(|error| error.contains(hint)) && run.records == 0, "{run:?}");
    }
}

async fn a_query_cannot_write(place: &Place) {
    let host = Host::new(place).await;
    host.touch("A", "08:00:00").await;
    let query = if matches!(place, Place::Sqlite(_)) {
        "SELECT * FROM people WHERE 1 = 0); DELETE FROM people; SELECT * FROM (SELECT * FROM people"
    } else {
        host.run("CREATE FUNCTION wipe() RETURNS int AS 'DELETE FROM people RETURNING 1' LANGUAGE sql").await;
        "SELECT *, wipe() FROM people"
    };
    let run = host.fetch_with(json!({ "query": query })).await;
    assert!(run.error.as_ref().is_some_and(|error| error.contains("only reads")), "{run:?}");
    assert_eq!(column::<String>(&host.database, "SELECT id FROM people").await, ["A"]);
}

async fn a_database_that_is_not_there_is_named_without_its_password(place: &Place) {
    let host = Host::new(place).await;
    let url = match place {
        Place::Sqlite(folder) => format!("sqlite://{}/missing.db", folder.path().display()),
        Place::Postgres(_) => format!("{}&dbname=missing&password=CANARY", host.url),
    };
    let error = host.fetch_with(json!({ "url": url })).await.error.unwrap();
    let shown = format!("{error} {:?}", host.connector.check("people").await.unwrap());
    let settings = json!(host.connector.pipeline("people").await.unwrap()).to_string();
    assert!(error.contains("missing") && !shown.contains("CANARY") && !settings.contains("CANARY"), "{shown}");

    let by_tenant = host.connector.for_tenant("default").apply(host.spec(json!({}))).await;
    assert_eq!(by_tenant.unwrap_err().kind(), ErrorKind::Settings);
}
