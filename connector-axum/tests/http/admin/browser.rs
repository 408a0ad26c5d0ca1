//! Chromium, driven through chromedriver. Both are found on PATH.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::site::Site;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Asks until there is an answer.
pub(super) async fn eventually<T>(what: &str, mut ask: impl AsyncFnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match ask().await {
            Ok(answer) => return answer,
            Err(last) => assert!(began.elapsed() < PATIENCE, "waited in vain for {what}: {last}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub(super) struct Browser {
    driver: Child,
    address: String,
    session: String,
    client: reqwest::Client,
}

impl Browser {
    pub(super) async fn signed_in(site: &Site, token: &str) -> Self {
        let mut driver =
            Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn().expect("chromedriver on PATH");
        let mut log = BufReader::new(driver.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port =
            log.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned()));
        std::thread::spawn(|| log.count());
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let mut browser =
            Self { driver, address: format!("127.0.0.1:{}", port.unwrap()), session: String::new(), client };

        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --window-size=1280,900";
        let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
        let flags: Vec<_> = flags.split_whitespace().chain(is_root.then_some("--no-sandbox")).collect();
        let wanted = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let session = browser.send("", json!({ "capabilities": { "alwaysMatch": wanted } })).await.unwrap();
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());

        browser.open(&site.url).await;
        browser.fill("Your token", token).await;
        browser.press("Sign in").await;
        browser.sees("Sign out").await;
        browser
    }

    async fn send(&self, command: &str, body: Value) -> Result<Value, String> {
        let request = self.client.post(format!("http://{}/session{}{command}", self.address, self.session));
        let answer = request.body(body.to_string()).send().await.unwrap().bytes().await.unwrap();
        let value = serde_json::from_slice::<Value>(&answer).unwrap()["value"].take();
        if value.get("error").is_some() { Err(value["message"].to_string()) } else { Ok(value) }
    }

    pub(super) async fn open(&self, url: &str) {
        self.send("/url", json!({ "url": url })).await.unwrap();
    }

    pub(super) async fn back(&self) {
        self.send("/back", json!({})).await.unwrap();
    }

    /// Presses a button twice over a slow link, so that the first answer is never seen. The script would stop the second.
    pub(super) async fn press_twice(&self, text: &str) {
        let script = "const [text, done] = arguments;
            const button = [...document.querySelectorAll('button')].find((it) => it.textContent == text);
            fetch(button.form.action, { method: 'POST', body: new FormData(button.form, button), redirect: 'manual' }).then(() => done());";
        self.sees(text).await;
        self.send("/execute/async", json!({ "script": script, "args": [text] })).await.unwrap();
        self.press(text).await;
    }

    /// What the field with this id holds.
    pub(super) async fn value(&self, id: &str) -> Value {
        self.run(&format!("return document.getElementById('{id}').value")).await.unwrap()
    }

    /// The mistakes that stand beside the field with this id.
    pub(super) async fn beside(&self, id: &str) -> String {
        let script = format!(
            "return [...document.getElementById('{id}~notes').querySelectorAll('.mistake')].map((it) => it.textContent).join()"
        );
        self.run(&script).await.unwrap().as_str().unwrap().to_owned()
    }

    /// Ends the session, as signing out in another tab does.
    pub(super) async fn sign_out_elsewhere(&self) {
        let script = "const form = document.querySelector('form.who');
            fetch(form.action, { method: 'POST', body: new URLSearchParams(new FormData(form)) }).then(() => arguments[0]());";
        self.send("/execute/async", json!({ "script": script, "args": [] })).await.unwrap();
    }

    pub(super) async fn run(&self, script: &str) -> Result<Value, String> {
        self.send("/execute/sync", json!({ "script": script, "args": [] })).await
    }

    /// Sends commands to the first element at this XPath that a person can see.
    async fn with_element(&self, xpath: &str, commands: &[(&str, Value)]) {
        let find = "const found = document.evaluate(arguments[0], document, null, 7);
            const all = Array.from({ length: found.snapshotLength }, (_, nth) => found.snapshotItem(nth));
            const seen = all.find((element) => element.checkVisibility());
            seen?.scrollIntoView({ block: 'center' });
            return seen?.matches('label[for]:not(.choice > *)') ? seen.control : seen;";
        eventually(xpath, async || {
            let element = self.send("/execute/sync", json!({ "script": find, "args": [xpath] })).await?;
            let id = element.as_object().and_then(|it| it.values().next()?.as_str()).ok_or("it is not on the page")?;
            for (command, body) in commands {
                self.send(&format!("/element/{id}/{command}"), body.clone()).await?;
            }
            Ok(())
        })
        .await;
    }

    /// Clicks the link, button, choice or fold that says this.
    pub(super) async fn press(&self, text: &str) {
        let xpath = format!(
            "//*[self::a or self::button or self::summary or self::label][normalize-space(text()[1])=\"{text}\"]"
        );
        self.with_element(&xpath, &[("click", json!({}))]).await;
    }

    /// Types into the field that has this label.
    pub(super) async fn fill(&self, label: &str, text: &str) {
        let xpath = format!("//label[normalize-space(text()[1])=\"{label}\"][not(parent::*[@class='choice'])]");
        self.with_element(&xpath, &[("clear", json!({})), ("value", json!({ "text": text }))]).await;
    }

    pub(super) async fn choose(&self, label: &str, option: &str) {
        let xpath = format!("//label[normalize-space(text()[1])=\"{label}\"]");
        self.with_element(&xpath, &[("value", json!({ "text": option }))]).await;
    }

    pub(super) async fn search(&self, id: &str) {
        self.with_element(
            "//input[@type='search']",
            &[("clear", json!({})), ("value", json!({ "text": format!("{id}\u{e007}") }))],
        )
        .await;
    }

    /// Waits until the page shows this text, and returns all that it shows.
    pub(super) async fn sees(&self, text: &str) -> String {
        eventually(text, async || {
            let shown = self.run("return document.body.innerText").await?.as_str().unwrap_or_default().to_owned();
            if shown.contains(text) { Ok(shown) } else { Err(shown) }
        })
        .await
    }

    /// Script errors, and whatever the content security policy blocked.
    pub(super) async fn complaints(&self) -> Vec<Value> {
        let log = self.send("/se/log", json!({ "type": "browser" })).await.unwrap();
        log.as_array().unwrap().iter().filter(|entry| entry["source"] != "network").cloned().collect()
    }
}

/// Killed outright, chromedriver would leave its browser running.
impl Drop for Browser {
    fn drop(&mut self) {
        if let Ok(mut driver) = std::net::TcpStream::connect(&self.address) {
            write!(driver, "DELETE /session{} HTTP/1.1\r\nHost: {}\r\n\r\n", self.session, self.address).ok();
            driver.set_read_timeout(Some(PATIENCE)).ok();
            driver.read_exact(&mut [0]).ok();
        }
        self.driver.kill().ok();
        self.driver.wait().ok();
    }
}
