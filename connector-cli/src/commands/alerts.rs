use std::process::ExitCode;

use connector_core::Result;

use super::done_if;
use super::serve::USUAL_ADDRESS;
use crate::alerting;
use crate::environment::{Environment, text_in};
use crate::output::{Output, say};

#[derive(clap::Subcommand)]
pub(crate) enum Alerts {
    /// Send a trial to CONNECTOR_ALERT_WEBHOOK and CONNECTOR_ALERT_EMAIL
    Test,
}

impl Alerts {
    pub(super) async fn run(self, env: &Environment, out: Output) -> Result<ExitCode> {
        // The addresses can be tried before there is a deployment.
        let builder = match env.exists().await? {
            true => env.creating().await?.make_no_keys(),
            false => env.builder(connector_sqlite::open_in_memory().await?),
        };
        let own_url = alerting::url_of(text_in("CONNECTOR_LISTEN").as_deref().unwrap_or(USUAL_ADDRESS));
        let findings = alerting::build(builder, &own_url).await?.acting_as("command line").test_alerts().await?;
        out.result_with(&findings, |findings| {
            for (name, finding) in findings {
                say(format_args!("{name}: {}: {}", if finding.ok { "sent" } else { "failed" }, finding.detail));
            }
        });
        Ok(done_if(findings.values().all(|finding| finding.ok)))
    }
}
