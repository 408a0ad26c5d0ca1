//! Where the data is, and the limits: the settings of the deployment.

use std::path::PathBuf;

use connector_core::crypto::SigningKey;
use connector_core::model::Limits;
use connector_core::secret::MasterKey;
use connector_core::{Builder, Connector, Error, ErrorKind, Result};
use connector_sql::{SqlSource, SqlStore};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Deployment")]
pub(crate) struct Environment {
    /// The folder of the SQLite file, and of the keys and the token that are made on first use
    #[arg(long, global = true, env = "CONNECTOR_DATA_DIR", default_value = "./connector-data", value_name = "DIR")]
    pub(crate) data_dir: PathBuf,
    /// postgres://… or sqlite:PATH, in place of the file in that folder
    #[arg(long, global = true, env = "CONNECTOR_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// The most bytes in a payload, after inflating
    #[arg(long, global = true, env = "CONNECTOR_MAX_PAYLOAD_BYTES", default_value_t = Limits::default().payload_bytes)]
    #[arg(hide_short_help = true, value_name = "N")]
    max_payload_bytes: usize,
    /// The most bytes in a record
    #[arg(long, global = true, env = "CONNECTOR_MAX_RECORD_BYTES", default_value_t = Limits::default().record_bytes)]
    #[arg(hide_short_help = true, value_name = "N")]
    max_record_bytes: usize,
    /// The most levels of nesting in a record
    #[arg(long, global = true, env = "CONNECTOR_MAX_DEPTH", default_value_t = Limits::default().depth)]
    #[arg(hide_short_help = true, value_name = "N")]
    max_depth: usize,
    /// Let outgoing calls reach link-local addresses
    #[arg(long, global = true, env = "CONNECTOR_ALLOW_LINK_LOCAL", hide_short_help = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    allow_link_local: bool,
    /// The loopback and private ranges that tenants may call, such as 10.20.0.0/16,fd00:20::/64
    #[arg(long, global = true, env = "CONNECTOR_TENANT_NETWORKS", hide_short_help = true)]
    #[arg(value_delimiter = ',', value_name = "CIDR")]
    tenant_networks: Vec<String>,
}

pub(crate) enum Database<'a> {
    Sqlite(PathBuf),
    Postgres(&'a str),
}

impl<'a> Database<'a> {
    pub(crate) fn at(url: &'a str) -> Result<Self> {
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url)),
            Some(("sqlite", path)) => Ok(Self::Sqlite(path.strip_prefix("//").unwrap_or(path).into())),
            _ => Err(Error::setting("CONNECTOR_DATABASE_URL", "start it with postgres:// or sqlite:")),
        }
    }
}

impl Environment {
    pub(crate) fn database(&self) -> Result<Database<'_>> {
        let url = self.database_url.as_deref().filter(|url| !url.is_empty());
        url.map_or_else(|| Ok(Database::Sqlite(self.data_dir.join("connector.db"))), Database::at)
    }

    pub(crate) async fn store(&self) -> Result<SqlStore> {
        match self.database()? {
            Database::Sqlite(path) => connector_sqlite::open(path).await,
            Database::Postgres(url) => connector_postgres::open(url).await,
        }
    }

    /// Whether the database has Connector's tables. Looking makes nothing.
    pub(crate) async fn exists(&self) -> Result<bool> {
        match self.database()? {
            Database::Sqlite(path) => connector_sqlite::exists(path).await,
            Database::Postgres(url) => connector_postgres::exists(url).await,
        }
    }

    /// The connector of a deployment that is there already. It makes no key.
    pub(crate) async fn open(&self) -> Result<Connector> {
        self.require_deployment().await?;
        from_command_line(self.creating().await?.make_no_keys()).await
    }

    pub(crate) async fn require_deployment(&self) -> Result<()> {
        if !self.exists().await? {
            let place = match self.database()? {
                Database::Sqlite(path) => format!("at {}", std::path::absolute(&path).unwrap_or(path).display()),
                Database::Postgres(url) => {
                    let name = reqwest::Url::parse(url)
                        .map(|url| format!("{}{}", url.host_str().unwrap_or_default(), url.path()));
                    format!("in the database {} of CONNECTOR_DATABASE_URL", name.unwrap_or_default())
                }
            };
            let hint = "set CONNECTOR_DATA_DIR and CONNECTOR_DATABASE_URL as the server has them, \
                       or make one with `connector apply`";
            return Err(Error::new(ErrorKind::NotFound, format!("there is no deployment {place}; {hint}")));
        }
        Ok(())
    }

    /// Makes the database and the keys if there are none.
    pub(crate) async fn creating(&self) -> Result<Builder> {
        let master_keys = master_keys()?;
        let signing_keys = signing_keys()?;
        let builder = self.builder(self.store().await?).keys_in(&self.data_dir);
        let builder = master_keys.into_iter().fold(builder, Builder::master_key);
        Ok(signing_keys.into_iter().fold(builder, Builder::signing_key))
    }

    /// A connector on no lasting database. It signs with the deployment's newest key if there is one, and writes none.
    pub(crate) async fn scratch(&self) -> Result<Connector> {
        let builder = self.builder(connector_sqlite::open_in_memory().await?).master_key(MasterKey::generate()?);
        let builder = match signing_keys()?.into_iter().next() {
            Some(key) => builder.signing_key(key),
            None if self.data_dir.join("signing.pem").exists() => builder.keys_in(&self.data_dir),
            None => builder.signing_key(SigningKey::generate(Default::default())),
        };
        builder.build().await
    }

    /// A builder with the deployment's kinds and limits, and no keys.
    pub(crate) fn builder(&self, store: SqlStore) -> Builder {
        let mut limits = Limits::default();
        (limits.payload_bytes, limits.record_bytes) = (self.max_payload_bytes, self.max_record_bytes);
        limits.depth = self.max_depth;
        Connector::builder(store)
            .transport("sql", SqlSource::new)
            .limits(limits)
            .allow_link_local(self.allow_link_local)
            .tenant_networks(self.tenant_networks.iter().filter(|range| !range.trim().is_empty()))
    }
}

/// Builds a connector whose acts are audited as done from the command line.
pub(crate) async fn from_command_line(builder: Builder) -> Result<Connector> {
    Ok(builder.build().await?.acting_as("command line"))
}

// Keys have no flag, which would show them in the list of processes.
pub(crate) const MASTER_KEY: &str = "CONNECTOR_MASTER_KEY";
pub(crate) const SIGNING_KEY: &str = "CONNECTOR_SIGNING_KEY";

/// The text of a variable, unless it is unset or blank.
pub(crate) fn text_in(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|text| !text.trim().is_empty())
}

/// One on each line: during a rotation there are two.
fn master_keys() -> Result<Vec<MasterKey>> {
    let text = text_in(MASTER_KEY).unwrap_or_default();
    let keys = text.lines().filter(|line| !line.trim().is_empty()).map(str::parse);
    keys.collect::<Result<_>>().map_err(|error| Error::setting(MASTER_KEY, error))
}

fn signing_keys() -> Result<Vec<SigningKey>> {
    let Some(text) = text_in(SIGNING_KEY) else { return Ok(Vec::new()) };
    // Both the first and the last line of a key end so.
    let ends = text.match_indices("PRIVATE KEY-----").skip(1).step_by(2).map(|(at, end)| at + end.len());
    let starts = std::iter::once(0).chain(ends).filter(|start| *start == 0 || text[*start..].contains("-----BEGIN"));
    let keys = starts.map(|start| SigningKey::from_pem(&text[start..]));
    keys.collect::<Result<_>>().map_err(|error| Error::setting(SIGNING_KEY, error))
}
