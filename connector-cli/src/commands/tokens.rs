use connector_core::Result;
use connector_core::engine::{AccessRole, Identity};
use serde_json::json;

use crate::environment::{Environment, from_command_line};
use crate::output::{Output, Table, note, or_dash};

#[derive(clap::Subcommand)]
pub(crate) enum Tokens {
    /// Make a token and print it. It cannot be shown again
    Create {
        /// The person or program that it is for, as the audit log will name them
        name: String,
        /// uploader, viewer, operator or admin
        #[arg(long)]
        role: AccessRole,
        /// The only tenant that it sees
        #[arg(long)]
        tenant: Option<String>,
        /// For an uploader, the pipeline that takes their files
        #[arg(long, value_name = "SLUG")]
        pipeline: Option<String>,
    },
    /// List the tokens that are in force
    List,
    /// End a token, and its sessions
    Revoke {
        /// Its name, or NAME@TENANT
        name: String,
    },
}

impl Tokens {
    pub(super) async fn run(self, env: &Environment, out: Output) -> Result<()> {
        let connector = match self {
            Self::Create { .. } => from_command_line(env.creating().await?).await?,
            _ => env.open().await?,
        };
        match self {
            Self::Create { name, role, tenant, pipeline } => {
                let mut holder = Identity::new(name, role);
                (holder.tenant, holder.pipeline) = (tenant, pipeline);
                let token = connector.create_token(holder.clone()).await?;
                out.result(&json!({ "holder": holder, "token": token.expose() }), token.expose());
                note("Copy it now: only its digest is stored.");
            }
            Self::List => Table::of(&connector.tokens().await?)
                .column("name", |token| token.holder.label())
                .column("role", |token| token.holder.role)
                .column("pipeline", |token| or_dash(token.holder.pipeline.as_ref()))
                .column("made", |token| token.created_at)
                .column("by", |token| &token.created_by)
                .print(out),
            Self::Revoke { name } => {
                connector.revoke_token(&name).await?;
                out.result(&json!({ "name": name, "outcome": "revoked" }), format_args!("{name}: revoked"));
            }
        }
        Ok(())
    }
}
