//! `session`: a user name and password, posted as JSON in return for a token.

use async_trait::async_trait;
use http::request::Parts;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::login::{Grant, Login, LoginClient, post, shown};
use super::placement::Placement;
use super::renewing::Renewing;
use crate::builtin::settings::required;
use crate::json::{Node, Path};
use crate::net::{Credentials, parse_url};
use crate::plugin::BuildContext;
use crate::secret::{Parameter, Parameters, Secret};
use crate::{Error, Failure, Result};

const USUAL_PATH: &str = "/v1/sessions";

/// Logs in with a user name and password, and sends the token that comes back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    /// The user name or email address.
    username: String,
    /// The password.
    password: Secret,
    /// Where to log in. Left empty, /v1/sessions on the same server, which suits ODK Central.
    url: Option<String>,
    /// Parameters for that address, by name. Write a secret as { env: NAME } or { secret: TEXT }.
    #[serde(default)]
    query: Parameters,
    /// What the login calls the user name. Left empty: email for an email address or at /v1/sessions, else username.
    username_field: Option<String>,
    /// Where the token is in the reply, such as data.access_token. Left empty, token.
    token_path: Option<String>,
    /// The header that carries the token. Left empty, Authorization.
    header: Option<String>,
    /// The word before the token. Left empty, Bearer in Authorization and none elsewhere.
    prefix: Option<String>,
}

pub(super) struct Session {
    url: Url,
    username_field: String,
    username: String,
    password: Secret,
    token_path: Path,
}

pub(super) fn build(settings: Settings, context: &BuildContext) -> Result<Renewing<Session>> {
    required("password", &settings.password)?;
    let url = match &settings.url {
        Some(url) => parse_url("url", url)?,
        None => context.peer_url.as_deref().and_then(usual_address).ok_or_else(|| {
            Error::setting("url", "there is no server address to work this out from; give the address of the login")
        })?,
    };
    let by_email = settings.username.contains('@') || url.path().ends_with(USUAL_PATH);
    let session = Session {
        username_field: settings.username_field.unwrap_or_else(|| if by_email { "email" } else { "username" }.into()),
        token_path: Path::parse("token_path", settings.token_path.as_deref().unwrap_or("token"))?,
        url: Parameter::in_address(&settings.query, url),
        username: settings.username,
        password: settings.password,
    };
    Renewing::new(session, Placement::header(settings.header.as_deref(), settings.prefix.as_deref())?, context)
}

/// The usual login of the server at `peer`, which may be given as its root or as any address in its API.
fn usual_address(peer: &str) -> Option<Url> {
    let mut url = parse_url("url", peer).ok()?;
    let path = format!("{}/", url.path().trim_end_matches('/'));
    let root = path.split_once("/v1/").map_or(path.trim_end_matches('/'), |(root, _)| root);
    url.set_path(&format!("{root}{USUAL_PATH}"));
    url.set_query(None);
    url.set_fragment(None);
    Some(url)
}

#[async_trait]
impl Login for Session {
    async fn log_in(&self, client: &LoginClient<'_>) -> Result<Grant, Failure> {
        let body = json!({ &self.username_field: self.username, "password": self.password.expose() });
        let reply = client.send(&self.url, post(&self.url, "application/json"), body.to_string()).await?;
        let at = shown(&self.url);
        let status = reply.status();
        if !status.is_success() {
            let reason = format!("the login at {at} was refused ({status}); check `username` and `password`");
            return Err(Failure::blocked(reason));
        }
        let tree = str::from_utf8(reply.body()).ok().and_then(|text| Node::parse(text).ok()).unwrap_or_default();
        let token = self.token_path.first(&tree).and_then(Node::scalar_text).map(Secret::from).ok_or_else(|| {
            let path = &self.token_path;
            Failure::blocked(format!("the reply of {at} has no token at `{path}`; check `url` and `token_path`"))
        })?;
        let fields: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        Ok(Grant { token, lasts: client.lifetime(&reply, &fields) })
    }

    fn note_secrets(&self, request: &mut Parts) {
        Credentials::note(request, self.password.expose());
    }
}
