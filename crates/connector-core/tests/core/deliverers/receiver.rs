//! A receiver on a real socket, which answers by a rule and keeps what it heard.

use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::Value;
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

    pub(super) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }
}

pub(super) struct Receiver {
    pub(super) url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Receiver {
    pub(super) async fn answering<R: IntoResponse>(rule: impl Fn(&Heard) -> R + Send + Sync + 'static) -> Self {
        let (listener, url) = listen().await;
        let (heard, rule) = (Arc::<Mutex<Vec<Heard>>>::default(), Arc::new(rule));
        let log = heard.clone();
        let answer = async move |request: Request| -> Response {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let heard = Heard { head, body: String::from_utf8(body.into()).unwrap() };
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

/// A free port on loopback, and its address.
pub(super) async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}
