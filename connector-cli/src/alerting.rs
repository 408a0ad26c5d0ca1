//! Where alerts go. The addresses are secrets, so they have no flag, which would show them in the list of processes.

use connector_core::model::Span;
use connector_core::net::HttpSettings;
use connector_core::{Builder, Connector, Error, Result};

use crate::environment::text_in;

const WEBHOOK: &str = "CONNECTOR_ALERT_WEBHOOK";
const PROXY: &str = "CONNECTOR_ALERT_PROXY";
const EMAIL: &str = "CONNECTOR_ALERT_EMAIL";
const SMTP_URL: &str = "CONNECTOR_SMTP_URL";
const FROM: &str = "CONNECTOR_ALERT_FROM";
const AFTER: &str = "CONNECTOR_ALERT_AFTER";
pub(crate) const ADMIN_URL: &str = "CONNECTOR_ADMIN_URL";

/// The builder's keys for them.
const KEYS: [(&str, &str); 6] = [
    ("alerts.webhook.url", WEBHOOK),
    ("alerts.webhook.proxy", PROXY),
    ("alerts.email.to", EMAIL),
    ("alerts.email.smtp_url", SMTP_URL),
    ("alerts.email.from", FROM),
    ("admin_url", ADMIN_URL),
];

/// Builds a connector that alerts as the environment says. Its links lead to `own_url`, unless another is set.
pub(crate) async fn build(mut builder: Builder, own_url: &str) -> Result<Connector> {
    builder = builder.admin_url(text_in(ADMIN_URL).as_deref().unwrap_or(own_url));
    if let Some(url) = text_in(WEBHOOK) {
        let mut address = HttpSettings::new(url.trim());
        address.proxy = text_in(PROXY);
        builder = builder.alert_webhook(address);
    }
    match (text_in(EMAIL), text_in(SMTP_URL)) {
        (Some(to), Some(server)) => builder = builder.alert_email(&to, &server, text_in(FROM).as_deref()),
        (Some(_), None) => {
            return Err(Error::setting(
                SMTP_URL,
                format!("{EMAIL} needs it; write it like smtps://user:password@host"),
            ));
        }
        (None, Some(_)) => {
            return Err(Error::setting(EMAIL, format!("{SMTP_URL} needs it; give the addresses to alert")));
        }
        (None, None) => {}
    }
    if let Some(time) = text_in(AFTER) {
        builder = builder.alert_after(time.trim().parse::<Span>().map_err(|error| Error::setting(AFTER, error))?.0);
    }
    builder.build().await.map_err(|error| {
        let named =
            error.problems().iter().find_map(|it| Some((KEYS.iter().find(|(key, _)| *key == it.key)?.1, &it.message)));
        named.map(|(variable, message)| Error::setting(variable, message)).unwrap_or(error.clone())
    })
}

/// The address of a server that listens there, as seen from its own machine.
pub(crate) fn url_of(listening_on: &str) -> String {
    match listening_on.parse::<std::net::SocketAddr>() {
        Ok(address) if address.ip().is_unspecified() => format!("http://localhost:{}", address.port()),
        _ => format!("http://{listening_on}"),
    }
}
