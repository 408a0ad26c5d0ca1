//! A server on loopback that notes what it is asked, and answers by a rule.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

#[derive(Debug, Clone)]
pub(crate) struct Asked {
    pub(crate) uri: Uri,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

impl Asked {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    pub(crate) fn field(&self, name: &str) -> Option<String> {
        url::form_urlencoded::parse(self.body.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value.into())
    }
}

pub(crate) struct Peer {
    pub(crate) url: String,
    asked: Arc<Mutex<Vec<Asked>>>,
    server: JoinHandle<()>,
}

impl Peer {
    /// The rule also gets the number of this request among those to its path, from 1.
    pub(crate) async fn start(rule: impl Fn(&Asked, usize) -> Response + Send + Sync + 'static) -> Self {
        let asked = Arc::new(Mutex::new(Vec::<Asked>::new()));
        let rule = Arc::new(rule);
        let log = asked.clone();
        let app = axum::Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let request = Asked { uri, headers, body: String::from_utf8_lossy(&body).into() };
            let mut log = log.lock().unwrap();
            log.push(request.clone());
            std::future::ready(rule(&request, log.iter().filter(|it| it.uri.path() == request.uri.path()).count()))
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        Self { url, asked, server: tokio::spawn(async { axum::serve(listener, app).await.unwrap() }) }
    }

    pub(crate) async fn accepting() -> Self {
        Self::start(|_, _| reply(200, "{}")).await
    }

    pub(crate) fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub(crate) fn asked(&self, path: &str) -> Vec<Asked> {
        self.asked.lock().unwrap().iter().filter(|it| it.uri.path() == path).cloned().collect()
    }

    /// The `Authorization` of each request to this path.
    pub(crate) fn credentials(&self, path: &str) -> Vec<String> {
        self.asked(path).iter().map(|it| it.header("authorization").unwrap_or_default().to_owned()).collect()
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.server.abort();
    }
}

pub(crate) fn reply(status: u16, body: impl ToString) -> Response {
    Response::builder().status(status).body(body.to_string().into()).unwrap()
}

pub(crate) fn redirect(status: u16, to: &str) -> Response {
    Response::builder().status(status).header("location", to).body(Default::default()).unwrap()
}
