//! An alert as a JSON POST, for a chat's incoming webhook.

use async_trait::async_trait;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::{Value, json};
use url::Url;

use crate::alert::{Alert, Notifier};
use crate::net::{HttpClient, HttpSettings, parse_url, request};
use crate::plugin::BuildContext;
use crate::{Failure, Result};

/// Where Teams has its workflows, which post a card and pass over `text`.
const TEAMS_WORKFLOWS: [&str; 2] = [".logic.azure.com", ".api.powerplatform.com"];

pub(crate) struct Webhook {
    client: HttpClient,
    /// Its path is the credential, so no message may quote it.
    url: Url,
}

impl Webhook {
    pub(crate) fn new(settings: &HttpSettings, context: &BuildContext) -> Result<Self> {
        Ok(Self { client: HttpClient::new(settings, context)?, url: parse_url("url", &settings.url)? })
    }
}

fn body(alert: &Alert, host: &str) -> Value {
    let mut body = json!(alert);
    if TEAMS_WORKFLOWS.iter().any(|end| host.ends_with(end)) {
        let lines =
            Vec::from_iter(alert.text.lines().map(|line| json!({ "type": "TextBlock", "text": line, "wrap": true })));
        let card = json!({ "type": "AdaptiveCard", "version": "1.2", "body": lines });
        body["type"] = "message".into();
        body["attachments"] = json!([{ "contentType": "application/vnd.microsoft.card.adaptive", "content": card }]);
    }
    body
}

#[async_trait]
impl Notifier for Webhook {
    async fn notify(&self, alert: &Alert) -> Result<(), Failure> {
        let host = self.url.host_str().unwrap_or_default();
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let post = request(Method::POST, &self.url, headers, body(alert, host).to_string().into())?;
        let cause = match self.client.send(post).await {
            Ok(response) if response.status().is_success() => return Ok(()),
            Ok(response) => format!("{host} answered {}", response.status()),
            // The client's own advice is about a pipeline's settings.
            Err(failure) => failure.reason.split("; ").next().unwrap_or_default().to_owned(),
        };
        Err(Failure::unavailable(format!("{cause}; check the address of the alert webhook")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_teams_workflow_gets_a_card() {
        let alert = json!({
            "text": "one\ntwo", "pipeline": "p", "event": "raised", "cause": "test", "side": "data",
            "since": "2026-01-01T00:00:00Z", "records": 0, "reminder": false, "link": "/",
        });
        let alert = serde_json::from_value(alert).unwrap();
        assert_eq!(
            body(&alert, "prod-1.westeurope.logic.azure.com")["attachments"][0]["content"]["body"][1]["text"],
            "two"
        );
        assert_eq!(body(&alert, "chat.example"), json!(alert));
    }
}
