//! An alert as a mail.

use std::net::IpAddr;

use async_trait::async_trait;
use lettre::message::header::ContentType;
use lettre::message::{Mailbox, Mailboxes};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::alert::{Alert, Notifier};
use crate::{Error, Failure, Result};

pub(crate) struct Mail {
    server: AsyncSmtpTransport<Tokio1Executor>,
    from: Mailbox,
    to: Mailbox,
}

impl Mail {
    /// One for each recipient, since a server that refuses one address takes the mail for none.
    ///
    /// With no `from`, that is the login if it is an address, and else the first recipient.
    pub(crate) fn to_each(to: &str, smtp_url: &str, from: Option<&str>) -> Result<Vec<Self>> {
        let no_address = |key| Error::setting(key, "this is no mail address; write it like name@host.example");
        let to: Mailboxes = to.trim().parse().map_err(|_| no_address("to"))?;
        // What the parsers say of it could quote the password.
        let wrong = || {
            let forms = "smtps://user:password@host, or smtp://host:25 with ?tls=required for STARTTLS";
            Error::setting("smtp_url", format!("write it like {forms}, and percent-encode a # / ? or % in the login"))
        };
        let url = with_tls_for_a_password(smtp_url.trim().parse().map_err(|_| wrong())?);
        let server = AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|_| wrong())?.build();
        let from: Mailbox = match from {
            Some(from) => from.trim().parse().map_err(|_| no_address("from"))?,
            None => {
                let login = percent_decode_str(url.username()).decode_utf8_lossy().parse().ok();
                let address = login.or(to.iter().next().map(|first| first.email.clone()));
                Mailbox::new(Some("Connector".to_owned()), address.ok_or_else(|| no_address("to"))?)
            }
        };
        Ok(to.into_iter().map(|to| Self { server: server.clone(), from: from.clone(), to }).collect())
    }

    pub(crate) fn name(&self) -> String {
        format!("email to {}", self.to.email)
    }
}

/// A password leaves this machine only encrypted.
fn with_tls_for_a_password(mut url: Url) -> Url {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    if url.scheme() == "smtp" && url.password().is_some() && !is_local {
        url.set_query(Some("tls=required"));
    }
    url
}

#[async_trait]
impl Notifier for Mail {
    async fn notify(&self, alert: &Alert) -> Result<(), Failure> {
        let mail = Message::builder()
            .from(self.from.clone())
            .to(self.to.clone())
            .subject(alert.text.lines().next().unwrap_or_default())
            .message_id(None)
            .header(ContentType::TEXT_PLAIN)
            .body(alert.text.clone())
            .map_err(Failure::configuration)?;
        let failed = |error| {
            Failure::unavailable(format!("the mail server did not take it: {error}; check its address and login"))
        };
        self.server.send(mail).await.map(drop).map_err(failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_sent_to_another_machine_only_over_tls() {
        for (url, query) in [
            ("smtp://u:p@mail.example", Some("tls=required")),
            ("smtp://u:p@mail.example?tls=opportunistic", Some("tls=required")),
            ("smtp://u:p@127.0.0.1:25", None),
            ("smtp://mail.example", None),
            ("smtps://u:p@mail.example", None),
        ] {
            assert_eq!(with_tls_for_a_password(url.parse().unwrap()).query(), query, "{url}");
        }
    }
}
