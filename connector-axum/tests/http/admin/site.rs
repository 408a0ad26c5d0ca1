//! The admin routes, served on loopback under a prefix.

use std::ops::Deref;

use connector_axum::Admin;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::engine::{AccessRole, ApplyOptions, Identity};
use connector_core::manifest::Manifest;
use connector_core::plugin::NoSettings;
use connector_core::secret::MasterKey;
use connector_core::testing::{ScriptedDeliverer, TestClock};
use connector_core::{Builder, Connector};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub(super) const ADMIN_TOKEN: &str = "the-deployments-own-token";
/// It stands in every value of the records that [`Site::stocked`] has.
pub(super) const CANARY: &str = "CANARY";
pub(super) const WEBHOOK_SECRET: &str = "a-partners-secret";

pub(super) struct Site {
    pub(super) connector: Connector,
    pub(super) clock: TestClock,
    /// The deliverer of kind `scripted`.
    pub(super) receiver: ScriptedDeliverer,
    /// Such as `http://127.0.0.1:4000/connector`.
    pub(super) url: String,
    client: reqwest::Client,
}

impl Deref for Site {
    type Target = Connector;

    fn deref(&self) -> &Connector {
        &self.connector
    }
}

pub(super) async fn serve(routes: axum::Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
    url
}

impl Site {
    pub(super) async fn new() -> Self {
        Self::with(|builder, clock| builder.clock(clock), |admin| admin).await
    }

    pub(super) async fn with(
        engine: impl FnOnce(Builder, TestClock) -> Builder,
        admin: impl FnOnce(Admin) -> Admin,
    ) -> Self {
        Self::on(connector_sqlite::open_in_memory().await.unwrap(), engine, admin).await
    }

    pub(super) async fn on(
        store: impl connector_core::Store,
        engine: impl FnOnce(Builder, TestClock) -> Builder,
        admin: impl FnOnce(Admin) -> Admin,
    ) -> Self {
        let clock = TestClock::default();
        let receiver = ScriptedDeliverer::default();
        let scripted = receiver.clone();
        let builder = Connector::builder(store)
            .deliverer("scripted", move |_: NoSettings, _| Ok(scripted.clone()))
            .master_key(MasterKey::generate().unwrap())
            .signing_key(SigningKey::generate(Algorithm::Es256));
        let connector = engine(builder, clock.clone()).build().await.unwrap();
        let routes =
            admin(Admin::new(&connector).admin_token(ADMIN_TOKEN)).router().merge(connector_axum::webhooks(&connector));
        let url = serve(axum::Router::new().nest("/connector", routes)).await + "/connector";
        let client =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
        Self { connector, clock, receiver, url, client: client.build().unwrap() }
    }

    /// The pipeline `people` of the tenant `north`, with `rec-1-1` delivered and `rec-1-2` dead.
    pub(super) async fn stocked() -> Self {
        let site = Self::new().await;
        let verify = json!({ "kind": "shared_token", "secret": WEBHOOK_SECRET });
        site.set_up(json!({
            "slug": "people", "tenant": "north", "id_path": "$.id", "version_path": "$.seen", "quiet_after": "1h",
            "transport": { "kind": "webhook", "verify": verify },
            "mapping": { "kind": "template", "template": { "name": "$.name" } },
            "delivery": { "kind": "scripted", "max_attempts": 1 },
        }))
        .await;
        site.receiver.answer_once(Ok(connector_core::deliverer::Reply::delivered()
            .correlation_id("corr-1")
            .reject(1, format!("{CANARY}-Bo is no name"))));
        let person =
            |name| json!({ "id": format!("{CANARY}-id-{name}"), "name": format!("{CANARY}-{name}"), "seen": CANARY });
        site.push("people", &[person("Al"), person("Bo")]).await.unwrap();
        assert_eq!(site.deliver_due("people").await.unwrap().dead, 1);
        site
    }

    pub(super) async fn set_up(&self, pipeline: Value) {
        let manifest = Manifest::parse(&json!({ "pipelines": [pipeline] }).to_string()).unwrap();
        self.apply_all(manifest.pipelines(), ApplyOptions::default()).await.unwrap();
    }

    pub(super) async fn token(&self, role: AccessRole, tenant: Option<&str>) -> String {
        let mut holder = Identity::new(format!("some-{role}"), role);
        holder.tenant = tenant.map(str::to_owned);
        self.create_token(holder).await.unwrap().expose().to_owned()
    }

    /// `route` reads like `GET /api/status`.
    pub(super) fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        self.client.request(method.parse::<Method>().unwrap(), format!("{}{path}", self.url))
    }

    pub(super) async fn api(&self, token: &str, route: &str, body: Value) -> (u16, Value) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (status, text) = read(self.request(route).bearer_auth(token).body(body)).await;
        (status, serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    pub(super) async fn sign_in(&self, token: &str) -> Session<'_> {
        let answer = with_form(self.request("POST /sign-in"), &[("token", token)]).send().await.unwrap();
        Session::new(self, cookie(&answer)).await
    }

    /// Each audited act as `actor action`, oldest first.
    pub(super) async fn acts(&self) -> Vec<String> {
        let log = self.audit_log(None, None, 1000).await.unwrap();
        log.iter().rev().map(|entry| format!("{} {}", entry.what.actor, entry.what.action)).collect()
    }
}

pub(super) struct Session<'a> {
    site: &'a Site,
    pub(super) cookie: String,
    pub(super) csrf: String,
}

impl<'a> Session<'a> {
    pub(super) async fn new(site: &'a Site, cookie: String) -> Self {
        let mut session = Self { site, cookie, csrf: String::new() };
        session.csrf = hidden(&session.follow(session.request("GET /overview")).await.1, "csrf");
        session
    }

    pub(super) fn request(&self, route: &str) -> RequestBuilder {
        self.site.request(route).header("cookie", &self.cookie)
    }

    pub(super) async fn get(&self, path: &str) -> (u16, String) {
        read(self.request(&format!("GET {path}"))).await
    }

    /// Submits a form. Where that leads to another page, this is the page, with its notice.
    pub(super) async fn post(&self, path: &str, fields: &[(&str, &str)]) -> (u16, String) {
        let fields = [fields, &[("csrf", &self.csrf)]].concat();
        self.follow(with_form(self.request(&format!("POST {path}")), &fields)).await
    }

    pub(super) async fn follow(&self, request: RequestBuilder) -> (u16, String) {
        let answer = request.send().await.unwrap();
        let Some(next) = answer.headers().get("location") else {
            return (answer.status().as_u16(), answer.text().await.unwrap());
        };
        let next = next.to_str().unwrap().strip_prefix("/connector").unwrap();
        let notice = answer.headers().contains_key("set-cookie").then(|| cookie(&answer));
        read(self.request(&format!("GET {next}")).header("cookie", notice.unwrap_or_default())).await
    }
}

pub(super) fn with_form(request: RequestBuilder, fields: &[(&str, &str)]) -> RequestBuilder {
    let body = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    request.header("content-type", "application/x-www-form-urlencoded").body(body)
}

pub(super) fn cookie(answer: &Response) -> String {
    answer.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
}

pub(super) async fn read(request: RequestBuilder) -> (u16, String) {
    let answer = request.send().await.unwrap();
    (answer.status().as_u16(), answer.text().await.unwrap())
}

pub(super) fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text.split_once(start).unwrap_or_else(|| panic!("`{start}` is not in {text}"));
    rest.split(end).next().unwrap()
}

#[track_caller]
pub(super) fn assert_has(page: &str, wanted: &str) {
    assert!(page.contains(wanted), "`{wanted}` is not in {page}");
}

/// The value of a page's hidden field.
pub(super) fn hidden(page: &str, name: &str) -> String {
    between(page, &format!(r#"name="{name}" value=""#), "\"").replace("&#38;", "&")
}
