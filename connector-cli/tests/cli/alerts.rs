//! Health and alerts, with a real mail server and a real socket.

use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use serde_json::Value;

use crate::support::Site;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
const MANIFEST: &str = "
pipelines:
  - slug: p
    id_path: $.id
    schema: { required: [name] }
    transport: { kind: push }
    delivery: { kind: file, path: out.jsonl, max_attempts: 1 }
";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// aiosmtpd, its address, and each mail as it prints it.
fn mail_server() -> (Running, String, mpsc::Receiver<String>) {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let mut command = Command::new("aiosmtpd");
    command.args(["--nosetuid", "--listen", &address]).env("PYTHONUNBUFFERED", "1").stdout(Stdio::piped());
    let mut server = Running(command.spawn().expect("aiosmtpd on PATH"));
    let (mails, received) = mpsc::channel();
    let mut lines = BufReader::new(server.0.stdout.take().unwrap()).lines().map_while(Result::ok).peekable();
    std::thread::spawn(move || {
        while lines.peek().is_some() {
            mails.send(Vec::from_iter(lines.by_ref().take_while(|line| !line.contains("END MESSAGE"))).join("\n")).ok();
        }
    });
    while TcpStream::connect(&address).is_err() {
        assert!(server.0.try_wait().unwrap().is_none(), "aiosmtpd has stopped");
        std::thread::sleep(Duration::from_millis(50));
    }
    (server, format!("smtp://{address}"), received)
}

/// Its address, and each body that is posted there.
async fn chat() -> (String, mpsc::Receiver<Value>) {
    let (bodies, received) = mpsc::channel();
    let take = async move |axum::Json(body): axum::Json<Value>| bodies.send(body).unwrap_or_default();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/hooks/SECRET", listener.local_addr().unwrap());
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/hooks/SECRET", axum::routing::post(take))).into_future(),
    );
    (url, received)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs aiosmtpd"]
async fn a_trial_and_then_dead_letters_reach_the_chat_and_the_mailbox() {
    let ((_server, smtp_url, mails), (url, posts)) = (mail_server(), chat().await);
    let site = Site::new();
    let command = |arguments| {
        let mut command = site.command(arguments);
        command.env("CONNECTOR_ALERT_WEBHOOK", &url).env("CONNECTOR_SMTP_URL", &smtp_url);
        command.env("CONNECTOR_ALERT_EMAIL", "desk@agency.example, night@agency.example");
        command.env("CONNECTOR_ALERT_AFTER", "1s").env("CONNECTOR_ADMIN_URL", "https://ui.example");
        command
    };
    assert!(command("alerts test").output().unwrap().status.success());
    assert_eq!(posts.recv_timeout(PATIENCE).unwrap()["cause"], "test");
    for recipient in ["To: desk@agency.example\n", "To: night@agency.example\n"] {
        assert!(mails.recv_timeout(PATIENCE).unwrap().contains(recipient));
    }

    site.apply(MANIFEST);
    site.ok("status --check");
    site.write("in.json", r#"[{"id": "PLANTED-1"}, {"id": "PLANTED-2"}]"#);
    site.ok("push p in.json");
    site.run("deliver");
    let checked = site.run("status --check");
    assert!(checked.status == 1 && checked.stdout.contains("p: 2 dead letters (the data is at fault"), "{checked:?}");

    let _serving = Running(command("serve --listen 127.0.0.1:0").stderr(Stdio::null()).spawn().unwrap());
    let (post, mail) = (posts.recv_timeout(PATIENCE).unwrap(), mails.recv_timeout(PATIENCE).unwrap());
    assert_eq!(
        [&post["pipeline"], &post["event"], &post["link"]],
        ["p", "raised", "https://ui.example/dead-letters?pipeline=p"]
    );
    assert!(mail.contains("Subject: Connector, pipeline p: 2 dead letters"), "{mail}");
    assert!(!format!("{post} {mail}").contains("PLANTED"));
}

#[tokio::test(flavor = "multi_thread")]
async fn wrong_settings_and_a_failed_trial_name_the_cause_and_no_secret() {
    let (site, (url, _)) = (Site::new(), chat().await);
    let gone = format!("{url}/gone");
    let mail = ("CONNECTOR_ALERT_EMAIL", "desk@agency.example");
    let cases = [
        (&[][..], 2, "nowhere to send"),
        (&[("CONNECTOR_ALERT_WEBHOOK", "hooks/SECRET")], 2, "CONNECTOR_ALERT_WEBHOOK"),
        (&[("CONNECTOR_ALERT_WEBHOOK", &gone)], 1, "answered 404"),
        (&[mail], 2, "CONNECTOR_SMTP_URL"),
        (&[mail, ("CONNECTOR_SMTP_URL", "smtp://user:SECRET#1@127.0.0.1")], 2, "CONNECTOR_SMTP_URL"),
        (&[("CONNECTOR_ALERT_EMAIL", "desk"), ("CONNECTOR_SMTP_URL", "smtp://127.0.0.1")], 2, "CONNECTOR_ALERT_EMAIL"),
    ];
    for (variables, status, cause) in cases {
        let ran = site.command("alerts test").envs(variables.iter().copied()).output().unwrap();
        let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
        assert!(ran.status.code() == Some(status) && said.contains(cause) && !said.contains("SECRET"), "{said}");
    }
}
