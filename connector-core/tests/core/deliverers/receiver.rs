//! A receiver on a real socket, which answers by a rule and keeps what it heard.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[derive(Clone)]
pub(super) struct Heard {
    pub(super) head: Parts,
    pub(super) body: String,
}

impl Heard {
    pub(super) fn header(&self, name: &str) -> &str {
        self.head.headers[name].to_str().unwrap()
    }

    pub(super) fn is_probe(&self) -> bool {
        self.body.contains("connector_probe")
    }

    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub(super) struct Receiver {
    pub(super) url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Receiver {
    /// It answers a probe as a list model does, and keeps that from the rule and from what it heard.
    pub(super) async fn answering<R: IntoResponse>(rule: impl Fn(&Heard) -> R + Send + Sync + 'static) -> Self {
        Self::start(rule, true).await
    }

    pub(super) async fn answering_probes_too<R: IntoResponse>(
        rule: impl Fn(&Heard) -> R + Send + Sync + 'static,
    ) -> Self {
        Self::start(rule, false).await
    }

    async fn start<R: IntoResponse>(rule: impl Fn(&Heard) -> R + Send + Sync + 'static, passes_probes: bool) -> Self {
        let (listener, url) = listen().await;
        let heard = Arc::<Mutex<Vec<Heard>>>::default();
        let rule = Arc::new(rule);
        let log = heard.clone();
        let answer = async move |request: Request| -> Response {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let heard = Heard { head, body: String::from_utf8(body.into()).unwrap() };
            if passes_probes && heard.is_probe() {
                return registry_error("REQ-VAL-000", "INVALID_REQUEST").into_response();
            }
            log.lock().unwrap().push(heard.clone());
            rule(&heard).into_response()
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { url, heard }
    }

    pub(super) async fn always(status: u16, body: impl ToString) -> Self {
        let answer = (StatusCode::from_u16(status).unwrap(), body.to_string());
        Self::answering(move |_| answer.clone()).await
    }

    pub(super) fn heard(&self) -> Vec<Heard> {
        self.heard.lock().unwrap().clone()
    }
}

pub(super) fn registry_error(code: &str, message: &str) -> String {
    let header = json!({ "response_status": "ERROR", "response_error_code": code, "response_error_message": message });
    json!({ "response_header": header }).to_string()
}

/// A free port on loopback, and its address.
pub(super) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}
