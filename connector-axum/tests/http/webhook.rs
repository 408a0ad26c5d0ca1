use std::time::Duration;

use connector_axum::WebhookLimits;
use connector_core::PipelineSpec;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use crate::served::{LARGEST_BODY, Served, answer};

const PATH: &str = "/webhook/by-slug/p";
/// Only keeps a broken build from hanging.
const PATIENCE: Duration = Duration::from_secs(60);

impl Served {
    async fn push(&self, path: &str, body: impl Into<reqwest::Body>) -> (u16, Value) {
        answer(self.post(path).header("x-webhook-token", "open").body(body)).await
    }

    /// Sends a request by hand, which may be unfinished.
    async fn begin(&self, framing: &str, body: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(self.address).await.unwrap();
        let head = format!("POST /site{PATH} HTTP/1.1\r\nHost: us\r\nX-Webhook-Token: open\r\n{framing}\r\n\r\n");
        stream.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
        stream
    }

    async fn received(&self) -> u64 {
        self.connector.status("p").await.unwrap().received
    }

    async fn refusals(&self) -> String {
        format!("{:?}", self.connector.refused_requests(Some("p"), None, 100).await.unwrap())
    }
}

async fn status_of(stream: TcpStream) -> String {
    let mut line = String::new();
    timeout(PATIENCE, BufReader::new(stream).read_line(&mut line)).await.unwrap().unwrap();
    line[9..12].to_owned()
}

fn padded(length: usize) -> String {
    let record = r#"{"id":1}"#;
    record.to_owned() + &" ".repeat(length - record.len())
}

#[tokio::test]
async fn a_push_is_answered_with_its_receipt_by_slug_and_by_id() {
    let served = Served::start(Default::default()).await;
    let (status, mut reply) = served.push(PATH, r#"[{"id":1},{"id":2},7]"#).await;
    assert!(reply["payload_id"].take().is_string());
    let counts = json!({ "accepted": true, "payload_id": null, "records": 2, "duplicates": 0, "rejects": 1 });
    assert_eq!((status, reply), (200, counts));

    let id = served.connector.pipeline("p").await.unwrap().spec.id.unwrap();
    for path in [format!("/webhook/{id}"), format!("/webhook/{id}/"), format!("{PATH}/")] {
        let (status, reply) = served.push(&path, r#"{"id":1}"#).await;
        assert_eq!((status, &reply["duplicates"]), (200, &json!(1)), "{path}");
    }
}

#[tokio::test]
async fn an_unverified_push_gets_401_and_stores_nothing() {
    let served = Served::start(Default::default()).await;
    let refused = answer(served.post(PATH).header("x-webhook-token", "guess").body(r#"{"id":1}"#)).await;
    assert_eq!(refused, (401, json!({ "accepted": false, "error": "the token is wrong" })));
    assert_eq!(served.received().await, 0);
    assert!(served.refusals().await.contains("the token is wrong"));
}

#[tokio::test]
async fn unknown_disabled_and_closed_pipelines_all_get_the_same_404_and_a_paused_one_accepts() {
    let served = Served::start(Default::default()).await;
    served.connector.pause("p").await.unwrap();
    assert_eq!(served.push(PATH, r#"{"id":1}"#).await.0, 200);
    served.connector.disable("p").await.unwrap();
    served.connector.apply(PipelineSpec::push("inner").deliver_with("sink")).await.unwrap();
    let unknown = served.push("/webhook/by-slug/unknown", "{}").await;
    assert_eq!(unknown.0, 404);
    for path in [PATH, "/webhook/by-slug/inner", "/webhook/p"] {
        assert_eq!(served.push(path, "{}").await, unknown, "{path}");
    }
}

#[tokio::test]
async fn a_verified_body_that_cannot_be_read_gets_400_and_is_kept() {
    let served = Served::start(Default::default()).await;
    let (status, reply) = served.push(PATH, r#"{"id":"#).await;
    assert_eq!((status, &reply["accepted"], &reply["rejects"]), (400, &json!(false), &json!(1)));
    assert!(reply["error"].is_string() && reply["payload_id"].is_string());
    assert_eq!(served.received().await, 1);
}

#[tokio::test]
async fn a_body_past_the_limit_gets_413_however_it_is_sent() {
    let served = Served::start(Default::default()).await;
    assert_eq!(served.push(PATH, padded(LARGEST_BODY + 1)).await.0, 413);
    assert_eq!(status_of(served.begin("Content-Length: 99999999999", b"").await).await, "413");
    let unending = format!("{:x}\r\n{}\r\n", LARGEST_BODY + 1, padded(LARGEST_BODY + 1));
    assert_eq!(status_of(served.begin("Transfer-Encoding: chunked", unending.as_bytes()).await).await, "413");
    assert_eq!(served.received().await, 0);
    assert!(served.refusals().await.contains("over 65536 bytes"));
    assert_eq!(served.push(PATH, padded(LARGEST_BODY)).await.0, 200);
}

#[tokio::test]
async fn a_client_that_reads_only_after_sending_everything_still_hears_the_413() {
    let served = Served::start(Default::default()).await;
    let body = padded(8 << 20);
    let stream = served.begin(&format!("Content-Length: {}", body.len()), body.as_bytes()).await;
    assert_eq!(status_of(stream).await, "413");
}

#[tokio::test]
async fn a_body_that_stalls_is_given_up_with_503() {
    let mut bounds = WebhookLimits::default();
    bounds.read_time = Duration::from_millis(50);
    let served = Served::start(bounds).await;
    assert_eq!(status_of(served.begin("Content-Length: 100", br#"{"id":1}"#).await).await, "503");
    assert_eq!(served.received().await, 0);
    assert!(served.refusals().await.contains("to arrive"));
}

#[tokio::test]
async fn a_sender_that_goes_silent_is_dropped_long_before_its_time_is_up() {
    let mut bounds = WebhookLimits::default();
    bounds.read_time = 10 * PATIENCE;
    let served = Served::start(bounds).await;
    assert_eq!(status_of(served.begin("Content-Length: 100", br#"{"id":1}"#).await).await, "503");
    assert!(served.refusals().await.contains("nothing of the body came for 10 s"));
}

#[tokio::test]
async fn past_the_bytes_in_flight_a_push_gets_503_until_there_is_room_again() {
    let mut bounds = WebhookLimits::default();
    bounds.bytes_in_flight = 2 * LARGEST_BODY;
    let served = Served::start(bounds).await;
    let framing = format!("Content-Length: {LARGEST_BODY}");
    let push_until = async |status| {
        while served.push(PATH, padded(LARGEST_BODY)).await.0 != status {
            sleep(Duration::from_millis(5)).await;
        }
    };

    let _only_announced = served.begin(&framing, b"").await;
    assert_eq!(served.push(PATH, padded(LARGEST_BODY)).await.0, 200);

    let nearly_sent = served.begin(&framing, padded(LARGEST_BODY - 1).as_bytes()).await;
    // One thread runs both ends, so the server reads what was sent while we ask it for something else.
    answer(served.get("/health/ready")).await;
    timeout(PATIENCE, push_until(503)).await.unwrap();
    assert!(served.refusals().await.contains("in flight"));
    assert_eq!(served.push(PATH, r#"{"id":2}"#).await.0, 200, "a small one still has room");
    drop(nearly_sent);
    timeout(PATIENCE, push_until(200)).await.unwrap();
}

#[tokio::test]
async fn with_the_database_away_a_push_gets_503_and_learns_nothing_of_the_cause() {
    let served = Served::start(Default::default()).await;
    served.database.close_by_ref().await.unwrap();
    let told = json!({ "accepted": false, "error": "the request cannot be taken at present; send it again" });
    assert_eq!(served.push(PATH, r#"{"id":1}"#).await, (503, told));
}
