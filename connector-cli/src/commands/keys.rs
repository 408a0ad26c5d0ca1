use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use connector_core::crypto::{Algorithm, PublicKey, SigningKey};
use connector_core::secret::MasterKey;
use connector_core::{Connector, Error, ErrorKind, PipelineSpec, Result};

use super::files;
use crate::environment::{Environment, MASTER_KEY, SIGNING_KEY, from_command_line, text_in};
use crate::output::{self, Output, counted, note};

#[derive(clap::Args)]
pub(crate) struct KeyOwner {
    /// That pipeline's key, in place of the connector's
    #[arg(long, value_name = "SLUG")]
    pipeline: Option<String>,
    /// That tenant's key, likewise
    #[arg(long, value_name = "NAME", conflicts_with = "pipeline")]
    tenant: Option<String>,
}

impl KeyOwner {
    /// A key may be made ahead of a tenant's first pipeline, but more often the name is mistyped.
    async fn note_unknown_tenant(&self, connector: &Connector) -> Result<()> {
        if let Some(tenant) = self.tenant()
            && connector.for_tenant(tenant).pipelines().await?.is_empty()
        {
            note(format_args!("No pipeline has the tenant `{tenant}`, so nothing signs with this key yet."));
        }
        Ok(())
    }

    /// Unless it is the default one, which signs with the connector's key.
    fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref().filter(|tenant| *tenant != PipelineSpec::DEFAULT_TENANT)
    }

    async fn public(&self, connector: &Connector) -> Result<PublicKey> {
        let Some(tenant) = self.tenant() else {
            let key = connector.public_key(self.pipeline.as_deref()).await?;
            return key.ok_or_else(|| Error::new(ErrorKind::NotFound, "there is no signing key; run `keys rotate`"));
        };
        self.note_unknown_tenant(connector).await?;
        match connector.for_tenant(tenant).public_key(None).await? {
            Some(key) => Ok(key),
            None => connector.rotate_tenant_key(tenant, None).await,
        }
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum Keys {
    /// Print the signing key's public half: PEM, or a JWK under --json
    Public(KeyOwner),
    /// Write a new private key to a file, and print its public half. Nothing signs with it until it is imported
    Generate {
        /// The file to make
        file: PathBuf,
        /// ES256, EdDSA or RS256
        #[arg(long, default_value_t)]
        algorithm: Algorithm,
    },
    /// Sign with this private key from now on, and print its public half
    Import {
        /// The key as PEM, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        owner: KeyOwner,
    },
    /// Make a new key, sign with it at once, and print its public half
    Rotate {
        #[command(flatten)]
        owner: KeyOwner,
        /// ES256, EdDSA or RS256 [default: that of the old key]
        #[arg(long)]
        algorithm: Option<Algorithm>,
    },
    /// Encrypt every stored secret again under a new master key
    RotateMaster {
        /// The new key, or - for standard input [default: one is made, or is the first line of CONNECTOR_MASTER_KEY]
        #[arg(long, value_name = "FILE")]
        to: Option<PathBuf>,
        /// The old key is lost: go on without it, and name the pipelines whose secrets must be given again
        #[arg(long)]
        lost: bool,
    },
}

impl Keys {
    pub(super) async fn run(self, env: &Environment, out: Output) -> Result<()> {
        let public = match self {
            Self::Public(owner) => owner.public(&from_command_line(env.creating().await?).await?).await?,
            Self::Generate { file, algorithm } => generate(&file, algorithm)?,
            Self::Import { file, owner } => {
                let key = SigningKey::from_pem(&text_of(&file)?)?;
                let connector = open_despite_lost_keys(env).await?;
                owner.note_unknown_tenant(&connector).await?;
                match owner.tenant() {
                    Some(tenant) => connector.import_tenant_key(tenant, &key).await?,
                    None => connector.import_signing_key(owner.pipeline.as_deref(), &key).await?,
                }
                if owner.pipeline.is_none() && owner.tenant().is_none() {
                    remind_of(SIGNING_KEY);
                }
                key.public_key().clone()
            }
            Self::Rotate { owner, algorithm } => {
                let connector = open_despite_lost_keys(env).await?;
                owner.note_unknown_tenant(&connector).await?;
                let key = match owner.tenant() {
                    Some(tenant) => connector.rotate_tenant_key(tenant, algorithm).await?,
                    None => connector.rotate_signing_key(owner.pipeline.as_deref(), algorithm).await?,
                };
                note("Deliveries are now signed with this key, so the receiver must know it.");
                key
            }
            Self::RotateMaster { to, lost } => return rotate_master(env, to.as_deref(), lost, out).await,
        };
        match out.json {
            true => output::json(&public.to_jwk()),
            false => output::write(public.to_pem()),
        }
        Ok(())
    }
}

/// Opens the database even without its keys, since these commands are how lost ones are replaced.
async fn open_despite_lost_keys(env: &Environment) -> Result<Connector> {
    from_command_line(env.creating().await?.allow_missing_keys()).await
}

fn text_of(file: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(connector_core::encoding::without_bom(&files::read(file)?[..])).into_owned())
}

fn remind_of(variable: &str) {
    if text_in(variable).is_some() {
        note(format_args!("Every process now needs the new key in {variable}."));
    }
}

fn generate(file: &Path, algorithm: Algorithm) -> Result<PublicKey> {
    let key = SigningKey::generate(algorithm);
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let made = options.write(true).create_new(true).open(file);
    made.and_then(|mut made| made.write_all(key.to_pem().expose().as_bytes())).map_err(|error| {
        Error::new(ErrorKind::Invalid, format!("{} cannot be made: {error}; choose another name", file.display()))
    })?;
    Ok(key.public_key().clone())
}

async fn rotate_master(env: &Environment, to: Option<&Path>, lost: bool, out: Output) -> Result<()> {
    let new = to.map(|file| text_of(file)?.parse::<MasterKey>()).transpose()?;
    let connector = open_despite_lost_keys(env).await?;
    let done = if lost { connector.abandon_master_key(new).await? } else { connector.rotate_master_key(new).await? };
    let secrets = counted(done.secrets as u64, "secret");
    out.result(&done, format_args!("master key {} is in force; {secrets} encrypted again", done.fingerprint));
    for slug in &done.unreadable {
        note(format_args!("{slug}: its stored secrets cannot be opened; apply it again with them"));
    }
    for tenant in &done.tenant_keys_lost {
        note(format_args!("{tenant}: its signing key is lost too; register `connector keys public --tenant {tenant}`"));
    }
    if done.tombstones_lost {
        note("Erased ids are no longer recognised, as their key is lost too. Erase again any that come back.");
    }
    remind_of(MASTER_KEY);
    Ok(())
}
