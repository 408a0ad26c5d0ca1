//! The whole flow, over real sockets, on a database that is thrown away.

mod traffic;

use std::process::ExitCode;

use connector_axum::Admin;
use connector_axum::practice_registry::PracticeRegistry;
use connector_core::crypto::{Algorithm, SigningKey};
use connector_core::engine::{ApplyOptions, Paging, random_token};
use connector_core::manifest::Manifest;
use connector_core::model::RecordFilter;
use connector_core::secret::MasterKey;
use connector_core::signer::Signer;
use connector_core::{Error, ErrorKind, Result};
use hmac::{Hmac, KeyInit, Mac};
use tokio::net::TcpListener;

use self::traffic::{LateClock, Traffic};
use super::serve::{USUAL_ADDRESS, admin_token_from_environment};
use super::{done_if, records};
use crate::environment::Environment;
use crate::output::{Output, note, say};
use crate::server::{Server, listen, stop_signal};

const MANIFEST: &str = include_str!("households.yaml");
const HOUSEHOLDS: &str = include_str!("households.json");
const SLUG: &str = "households";
const ANY_PORT: &str = "127.0.0.1:0";

#[derive(clap::Args)]
pub(crate) struct Demo {
    /// Exit when the flow is done
    #[arg(long)]
    exit: bool,
    /// Where the Admin UI listens [default: 127.0.0.1:8050, or else any free port]
    #[arg(long, env = "CONNECTOR_LISTEN", value_name = "ADDRESS")]
    listen: Option<String>,
}

impl Demo {
    pub(super) async fn run(self, env: &Environment, out: Output) -> Result<ExitCode> {
        let stop = stop_signal()?;
        let token = admin_token_from_environment()?.map_or_else(random_token, Ok)?;
        let tell = |line: &str| if out.json { note(line) } else { say(line) };
        let folder = tempfile::tempdir().map_err(failed)?;
        let key = SigningKey::generate(Algorithm::Es256);
        let secret = MasterKey::generate()?.to_text();
        let registry = PracticeRegistry::new(&key.public_key_pem(), "coop-1")?;
        let registry_server = Server::start(listen(ANY_PORT).await?, registry.router());
        tell(&format!("1. A practice registry at {} knows the connector's public key.", registry_server.url));

        let store = connector_sqlite::open(folder.path().join("connector.db")).await?;
        let clock = if self.exit { LateClock::default() } else { LateClock::by_a_day() };
        let builder = env.builder(store).clock(clock.clone()).master_key(MasterKey::generate()?).signing_key(key);
        let connector = builder.build().await?;
        let manifest = MANIFEST.replace("{registry}", &registry_server.url).replace("{secret}", secret.expose());
        connector.apply_all(Manifest::parse(&manifest)?.pipelines(), ApplyOptions::default()).await?;
        let routes =
            Admin::new(&connector).admin_token(token.clone()).router().merge(connector_axum::webhooks(&connector));
        let metrics = connector_axum::metrics_with(&connector, connector.token_auth().admin_token(&token))?;
        let routes = routes.merge(connector_axum::health(&connector)).merge(metrics);
        let server = Server::start(self.listener().await?, routes);
        let webhook = format!("{}/webhook/by-slug/{SLUG}", server.url);
        tell(&format!("2. A partner posts five invented households to {webhook}"));
        tell(&format!("   with a wrong signature:  {}", post(&webhook, "not the secret").await?));
        tell(&format!("   with the right one:      {}", post(&webhook, secret.expose()).await?));
        tell(&format!("   and once more:           {}", post(&webhook, secret.expose()).await?));

        let delivered = connector.deliver_due(SLUG).await?.delivered;
        tell("3. The connector maps and checks them, and sends one signed batch.");
        tell("");
        records::print(&connector.records(SLUG, &RecordFilter::all(), Paging::default()).await?, out);
        tell("");
        tell(&format!("4. The registry verified the signature, and holds {}:", registry.accepted().len()));
        registry.accepted().iter().for_each(|record| tell(&format!("   {}", record.as_str())));
        tell("   The bad one is not lost: it waits in the dead letter queue to be corrected and replayed.");
        tell("");
        tell("Next, with your own data:");
        tell("   connector preview MANIFEST FILE    see what would be sent; samples/ has manifests to start from");
        tell("   connector apply MANIFEST           save the pipelines");
        tell("   connector serve                    take webhooks, fetch and deliver");
        let worked = delivered > 0 && delivered == registry.accepted().len() as u64;
        if !self.exit {
            let mut traffic = Traffic::with_a_day_behind_it(&connector, &clock, &registry_server.url).await?;
            let workers = connector.spawn_workers();
            tell("");
            tell("The Admin UI has a day of invented records, a fetched pipeline, and dead letters to fix.");
            tell(&format!("   Open   {}", server.url));
            tell(&format!("   Token  {}", token.expose()));
            tell("It stays up until Ctrl-C, and keeps nothing.");
            tokio::select! {
                () = stop => {}
                () = traffic.trickle() => {}
            }
            workers.shutdown().await;
        }
        tokio::join!(server.stop(), registry_server.stop());
        Ok(done_if(worked))
    }

    async fn listener(&self) -> Result<TcpListener> {
        match &self.listen {
            _ if self.exit => listen(ANY_PORT).await,
            Some(address) => listen(address).await,
            None => match listen(USUAL_ADDRESS).await {
                Err(_) => listen(ANY_PORT).await,
                free => free,
            },
        }
    }
}

/// Posts as a partner would, and returns the answer.
async fn post(webhook: &str, secret: &str) -> Result<String> {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).map_err(failed)?.chain_update(HOUSEHOLDS);
    let signature = format!("sha256={}", hex::encode(mac.finalize().into_bytes()));
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().map_err(failed)?;
    let request =
        client.post(webhook).header("content-type", "application/json").header("x-hub-signature-256", signature);
    let answer = request.body(HOUSEHOLDS).send().await.map_err(failed)?;
    let status = answer.status();
    let body = if status.is_success() { answer.text().await.map_err(failed)? } else { "nothing is stored".to_owned() };
    Ok(format!("{} {body}", status.as_u16()))
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Unavailable, format!("the demo cannot go on: {error}"))
}
