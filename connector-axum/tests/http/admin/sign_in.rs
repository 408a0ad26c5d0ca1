use std::time::Duration;

use connector_axum::Authorize;
use connector_core::engine::{AccessRole, Identity, TokenAuth};
use connector_core::{Connector, PipelineSpec, Result, async_trait};
use http::request::Parts;

use super::site::{ADMIN_TOKEN, Session, Site, assert_has, cookie, read, with_form};

#[tokio::test]
async fn a_stranger_is_sent_to_sign_in_and_then_back_but_never_off_the_site() {
    let site = Site::new().await;
    let answer = site.request("GET /activity?state=dead").send().await.unwrap();
    assert_eq!(answer.headers()["location"], "/connector/sign-in?next=%2Factivity%3Fstate%3Ddead");
    assert_eq!(read(with_form(site.request("POST /sign-in"), &[("token", "wrong")])).await.0, 401);
    for (next, to) in
        [("/activity?state=dead", "/activity?state=dead"), ("//other.invalid", "/overview"), ("/a\r\nb", "/overview")]
    {
        let form = with_form(site.request("POST /sign-in"), &[("token", ADMIN_TOKEN), ("next", next)]);
        let answer = form.header("x-forwarded-proto", "https").send().await.unwrap();
        assert_eq!(answer.headers()["location"], format!("/connector{to}"));
        let cookie = answer.headers()["set-cookie"].to_str().unwrap();
        assert!(cookie.ends_with("HttpOnly; SameSite=Lax; Secure; Path=/connector") && !cookie.contains(ADMIN_TOKEN));
    }
}

#[tokio::test]
async fn a_session_ends_at_sign_out_with_its_token_and_after_twelve_hours() {
    let site = Site::new().await;
    let token = site.token(AccessRole::Viewer, None).await;
    let leaving = site.sign_in(&token).await;
    let revoked = site.sign_in(&token).await;
    let lasting = site.sign_in(ADMIN_TOKEN).await;
    leaving.post("/sign-out", &[]).await;
    assert_eq!((leaving.get("/overview").await.0, revoked.get("/overview").await.0), (303, 200));
    site.revoke_token("some-viewer").await.unwrap();
    site.token(AccessRole::Viewer, None).await;
    assert_eq!(revoked.get("/overview").await.0, 303);
    site.clock.advance(TokenAuth::SESSION_LIFE - Duration::from_secs(1));
    assert_eq!(lasting.get("/overview").await.0, 200);
    site.clock.advance(Duration::from_secs(1));
    assert_eq!(lasting.get("/overview").await.0, 303);
}

#[tokio::test]
async fn another_process_knows_the_session_and_the_database_holds_neither_it_nor_the_token() {
    let folder = tempfile::tempdir().unwrap();
    let open = async || {
        Connector::builder(connector_sqlite::open(folder.path().join("db")).await.unwrap()).build().await.unwrap()
    };
    let one = open().await;
    let other = open().await;
    let token = one.create_token(Identity::new("clerk", AccessRole::Operator)).await.unwrap();
    let session = one.token_auth().sign_in(token.expose()).await.unwrap().unwrap();
    assert_eq!(other.token_auth().session(session.expose()).await.unwrap().unwrap().name, "clerk");

    let own = one.token_auth().admin_token(&"old".into()).sign_in("old").await.unwrap().unwrap();
    for (present, admitted) in [("old", true), ("new", false), ("", false)] {
        let tokens = other.token_auth().admin_token(&present.into());
        assert_eq!(tokens.session(own.expose()).await.unwrap().is_some(), admitted);
        assert!(tokens.identify("").await.unwrap().is_none());
    }

    let files = std::fs::read_dir(folder.path()).unwrap().filter_map(|file| std::fs::read(file.unwrap().path()).ok());
    let stored = String::from_utf8_lossy(&files.flatten().collect::<Vec<_>>()).into_owned();
    assert!(stored.contains("clerk"));
    assert!(!stored.contains(token.expose().rsplit('_').next().unwrap()) && !stored.contains(session.expose()));
}

#[tokio::test]
async fn a_form_without_its_sessions_proof_or_from_another_site_does_nothing() {
    let site = Site::stocked().await;
    let mine = site.sign_in(ADMIN_TOKEN).await;
    let theirs = site.sign_in(ADMIN_TOKEN).await;
    let pause = |csrf: &str| with_form(mine.request("POST /pipelines/people/pause"), &[("csrf", csrf)]);
    for forged in [pause(""), pause(&theirs.csrf), pause(&mine.csrf).header("sec-fetch-site", "cross-site")] {
        assert_eq!(read(forged).await.0, 403);
    }
    assert!(!site.status("people").await.unwrap().paused);
    assert_eq!(read(pause(&mine.csrf)).await.0, 303);
    assert!(site.status("people").await.unwrap().paused);
}

struct ByCookie;

#[async_trait]
impl Authorize for ByCookie {
    async fn identify(&self, request: &Parts) -> Result<Option<Identity>> {
        let known = request.headers.get_all("cookie").iter().any(|it| it.to_str().unwrap().contains("host=staff"));
        Ok(known.then(|| Identity::new("staff", AccessRole::Operator)))
    }

    fn sign_in_url(&self) -> Option<&str> {
        Some("/login")
    }
}

#[tokio::test]
async fn a_hosts_own_authorisation_replaces_tokens_and_keeps_the_other_guards() {
    let site = Site::with(|builder, _| builder, |admin| admin.authorize(ByCookie)).await;
    site.apply(PipelineSpec::push("p").deliver_with("scripted")).await.unwrap();
    assert_eq!(site.request("GET /overview").send().await.unwrap().headers()["location"], "/login");
    assert_eq!(read(site.request("GET /api/status").bearer_auth(ADMIN_TOKEN)).await.0, 401);

    let staff = |route| site.request(route).header("cookie", "host=staff");
    assert_eq!(read(staff("GET /api/audit")).await.0, 403);
    assert_eq!(read(staff("POST /api/pipelines/p/pause").header("origin", "http://other.invalid")).await.0, 403);
    assert_eq!(read(with_form(staff("POST /pipelines/p/pause"), &[("csrf", "")])).await.0, 403);
    let anchor = cookie(&staff("GET /overview").send().await.unwrap());
    let session = Session::new(&site, format!("host=staff; {anchor}")).await;
    assert_has(&session.post("/pipelines/p/pause", &[]).await.1, "Paused.");
    assert_eq!(site.acts().await, ["program create", "staff pause"]);
}
