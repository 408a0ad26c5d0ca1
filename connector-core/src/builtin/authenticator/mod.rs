//! The built-in logins. All of them speak HTTP.

mod fixed;
mod login;
mod oauth2;
mod parameters;
mod placement;
mod renewing;
mod session;

pub(super) use parameters::with_secrets;

use crate::plugin::Plugins;

pub(super) fn register(plugins: &mut Plugins) {
    plugins.authenticator("static_token", fixed::static_token);
    plugins.authenticator("basic", fixed::basic);
    plugins.authenticator("session", session::build);
    plugins.authenticator("oauth2_client_credentials", oauth2::client_credentials);
    plugins.authenticator("oauth2_password", oauth2::password);
}
