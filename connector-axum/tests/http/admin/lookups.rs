//! Lookup tables, which a server gets only by upload.

use serde_json::{Value, json};

use super::browser::Browser;
use super::site::{ADMIN_TOKEN, Session, Site, assert_has, between, hidden};

fn template(file: &str) -> Value {
    json!({ "village": { "$path": "$.v", "lookup": { "$table": file, "key": "code", "value": "name" } } })
}

fn pipeline(template: &Value) -> Value {
    let mapping = json!({ "kind": "template", "template": template });
    json!({ "slug": "p", "transport": { "kind": "push" }, "delivery": { "kind": "scripted" }, "mapping": mapping })
}

/// Submits the editor as a browser does, with the content of villages.csv if that is chosen.
async fn submit(session: &Session<'_>, path: &str, fields: &[(&str, &str)], file: Option<&str>) -> (u16, String) {
    let template = format!("{:#}", template("villages.csv")).replace('\n', "\r\n");
    let usual = [
        ("csrf", &*session.csrf),
        ("slug", "p"),
        ("enabled", "true"),
        ("paused", "true"),
        ("transport", "push"),
        ("delivery", "scripted"),
        ("mapping", "template"),
        ("mapping:template.template", &template),
    ];
    let part = |name: &str, more: &str, value: &str| {
        format!("--x\r\nContent-Disposition: form-data; name=\"{name}\"{more}\r\n\r\n{value}\r\n")
    };
    let usual = usual.iter().filter(|(name, _)| fields.iter().all(|(given, _)| given != name));
    let mut body = String::from_iter(fields.iter().chain(usual).map(|(name, value)| part(name, "", value)));
    let name = if file.is_some() { "villages.csv" } else { "" };
    body += &part("tables", &format!("; filename=\"{name}\""), file.unwrap_or_default());
    let request = session.request(&format!("POST {path}")).header("content-type", "multipart/form-data; boundary=x");
    session.follow(request.body(body + "--x--\r\n")).await
}

async fn rows(site: &Site) -> Value {
    json!(site.pipeline("p").await.unwrap().spec)["mapping"]["template"]["village"]["lookup"]["rows"].take()
}

#[tokio::test]
async fn an_upload_is_stored_kept_without_another_and_outlasts_a_trial() {
    const SETTINGS: &str = "/pipelines/p/settings";
    let site = Site::new().await;
    let session = site.sign_in(ADMIN_TOKEN).await;
    let (status, page) = submit(&session, "/new-pipeline", &[], Some("kode,name\n007,Kisi\n")).await;
    assert_eq!(status, 422);
    assert_has(between(&page, r#"id="mapping:template.template~notes""#, "</div>"), "the nearest is");
    assert_has(&submit(&session, "/new-pipeline", &[], Some("code;name\r\n007;Kisi\r\n")).await.1, "is created");
    assert_eq!(rows(&site).await, json!({ "007": "Kisi" }));

    let page = session.get(SETTINGS).await.1;
    let seen = hidden(&page, "seen");
    assert!(page.contains("villages.csv: 1 row") && !page.contains("Kisi"), "{page}");
    assert_has(
        &submit(&session, SETTINGS, &[("revision", "1"), ("seen", &seen)], None).await.1,
        "Saved, with no changes",
    );

    let trial = [("revision", "1"), ("seen", &seen), ("do", "sample"), ("sample", r#"{"v":"008"}"#)];
    let page = submit(&session, SETTINGS, &trial, Some("code,name\n008,Bole\n")).await.1;
    assert_has(&page, "Bole");
    assert_eq!(rows(&site).await, json!({ "007": "Kisi" }));
    let kept = between(&page, r#"name="file~kept" value=""#, "\"");
    assert_has(
        &submit(&session, SETTINGS, &[("revision", "1"), ("seen", &seen), ("file~kept", kept)], None).await.1,
        "Saved. Changed",
    );
    assert_eq!((rows(&site).await, site.pipeline("p").await.unwrap().mapping_version), (json!({ "008": "Bole" }), 2));

    let moved =
        json!({ "village": template("villages.csv")["village"], "again": template("villages.csv") }).to_string();
    let seen = hidden(&session.get(SETTINGS).await.1, "seen");
    let page =
        submit(&session, SETTINGS, &[("revision", "2"), ("seen", &seen), ("mapping:template.template", &moved)], None)
            .await
            .1;
    assert_has(&page, "Saved. Changed");
    assert_eq!(rows(&site).await, json!({ "008": "Bole" }));
}

#[tokio::test]
async fn neither_the_editor_nor_the_api_opens_a_file_that_a_template_names() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("villages.csv");
    std::fs::write(&path, "code,name\n007,Kisi\n").unwrap();
    let template = template(path.to_str().unwrap());
    let site = Site::new().await;
    let (status, answer) = site.api(ADMIN_TOKEN, "POST /api/pipelines", pipeline(&template)).await;
    assert!(status == 422 && answer.to_string().contains("upload it"), "{answer}");
    let typed = [("mapping:template.template", &*template.to_string())];
    let (status, page) = submit(&site.sign_in(ADMIN_TOKEN).await, "/new-pipeline", &typed, None).await;
    assert!(status == 422 && page.contains("upload it"), "{page}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a browser"]
async fn a_file_that_is_chosen_in_a_browser_is_tried_and_then_saved() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("villages (1).csv");
    std::fs::write(&path, "code,name\n008,Bole\n").unwrap();
    let mut template = template("villages.csv");
    template["village"]["lookup"]["rows"] = json!({ "007": "Kisi" });
    let site = Site::new().await;
    site.set_up(pipeline(&template)).await;

    let browser = Browser::signed_in(&site, ADMIN_TOKEN).await;
    browser.open(&format!("{}/pipelines/p/settings", site.url)).await;
    browser.choose("Lookup tables", path.to_str().unwrap()).await;
    browser.fill("A sample payload", r#"{"v":"008"}"#).await;
    browser.press("Try on the sample").await;
    browser.sees("Bole").await;
    browser.press("Save changes").await;
    browser.sees("Saved. Changed").await;
    assert_eq!(rows(&site).await, json!({ "008": "Bole" }));
}
