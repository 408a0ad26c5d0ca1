//! A module for each command, or for a few that belong together.

mod alerts;
mod apply;
mod backup;
mod deliver;
mod demo;
mod fetch;
mod files;
mod governed;
mod import;
mod keys;
mod mappings;
mod move_store;
mod preview;
mod push;
mod records;
mod serve;
mod status;
mod tokens;
mod trace;
mod withdraw;

use std::process::ExitCode;

use clap::CommandFactory;
use connector_core::{Result, manifest};

use crate::environment::Environment;
use crate::output::{self, Output};

#[derive(clap::Args)]
pub(crate) struct Slug {
    /// The pipeline
    slug: String,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run the whole flow on a temporary database, against a local practice registry
    Demo(demo::Demo),
    /// Take webhooks, fetch and deliver, until SIGINT or SIGTERM
    Serve(serve::Serve),
    /// Create or update the pipelines of a manifest, all or none
    Apply(apply::Apply),
    /// Print a pipeline's stored manifest, without its secrets
    Show(Slug),
    /// Show what a manifest makes of a file. Stores nothing
    Preview(preview::Preview),
    /// Hand over a file
    Push(push::Push),
    /// Try the source's login and the registry's address. Sends no record
    Check(Slug),
    /// Read what is new in a pipeline's source, or a stated window of it
    Fetch(fetch::Fetch),
    /// List a pipeline's fetch runs, newest first
    Runs(fetch::Runs),
    /// Have the next run read the source's history again
    Reset(fetch::Reset),
    /// Send what is due, then exit
    Deliver(deliver::Deliver),
    /// Show how each pipeline stands
    Status(status::Status),
    /// Say that a pipeline's refused requests are seen to, so that it counts as healthy again
    Dismiss(Slug),
    /// Try where alerts go
    #[command(subcommand)]
    Alerts(alerts::Alerts),
    /// List a pipeline's records
    Records(records::List),
    /// Tell a record's story
    Trace(trace::Trace),
    /// Send records again: by default, the failed and the dead
    Replay(records::Replay),
    /// Replay one record with other content
    Correct(records::Correct),
    /// Give records up
    Discard(records::Discard),
    /// Take an id back, or confirm those that a source no longer has
    Withdraw(withdraw::Withdraw),
    /// Stop fetching and delivering. What is pushed is still stored
    Pause(Slug),
    /// End a pause, and any back-off
    Resume(Slug),
    /// Accept and fetch again
    Enable(Slug),
    /// Stop accepting and fetching. The backlog is still delivered
    Disable(Slug),
    /// Take a pipeline out of use: its secrets are dropped, and its history stays
    Retire(Slug),
    /// Copy the SQLite database as it is now, also while a server runs
    Backup(backup::Backup),
    /// Copy a stopped SQLite deployment, with its history, to PostgreSQL
    Move(move_store::Move),
    /// List, compare, register, go back to and try mappings
    Mappings(mappings::Mappings),
    /// Print what a pipeline received, and what became of each item
    Report(governed::Report),
    /// Let held records of an export leave
    Release(governed::Release),
    /// Wipe all that is held about one person, by their id. It cannot be undone
    Erase(governed::Erase),
    /// Turn the Python connector's pipelines into a manifest
    Import(import::Import),
    /// Make, list and revoke tokens for the Admin UI and the admin API
    #[command(subcommand)]
    Tokens(tokens::Tokens),
    /// Show, make and change the signing keys and the master key
    #[command(subcommand)]
    Keys(keys::Keys),
    /// Print the JSON Schema of manifests
    Schema,
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub(crate) fn is_long_running(&self) -> bool {
        matches!(self, Self::Serve(_))
    }

    /// The commands that return a status of their own can run without an error and still fail.
    pub(crate) async fn run(self, env: &Environment, out: Output) -> Result<ExitCode> {
        match self {
            Self::Demo(demo) => return demo.run(env, out).await,
            Self::Serve(serve) => serve.run(env).await?,
            Self::Apply(apply) => apply.run(env, out).await?,
            Self::Show(it) => apply::show(&env.open().await?, &it.slug, out).await?,
            Self::Preview(preview) => return preview.run(env).await,
            Self::Push(push) => return push.run(&env.open().await?, out).await,
            Self::Check(it) => return fetch::check(&env.open().await?, &it.slug, out).await,
            Self::Fetch(fetch) => return fetch.run(&env.open().await?, out).await,
            Self::Runs(runs) => runs.run(&env.open().await?, out).await?,
            Self::Reset(reset) => reset.run(&env.open().await?, out).await?,
            Self::Deliver(deliver) => return deliver.run(&env.open().await?, out).await,
            Self::Status(status) => return status.run(&env.open().await?, out).await,
            Self::Dismiss(it) => {
                env.open().await?.dismiss_refusals(&it.slug, None).await.map(|()| it.confirm("dismissed", out))?
            }
            Self::Alerts(alerts) => return alerts.run(env, out).await,
            Self::Records(list) => list.run(&env.open().await?, out).await?,
            Self::Trace(trace) => trace.run(&env.open().await?, out).await?,
            Self::Replay(replay) => replay.run(&env.open().await?, out).await?,
            Self::Correct(correct) => correct.run(&env.open().await?, out).await?,
            Self::Discard(discard) => discard.run(&env.open().await?, out).await?,
            Self::Withdraw(withdraw) => withdraw.run(&env.open().await?, out).await?,
            Self::Pause(it) => env.open().await?.pause(&it.slug).await.map(|()| it.confirm("paused", out))?,
            Self::Resume(it) => env.open().await?.resume(&it.slug).await.map(|()| it.confirm("resumed", out))?,
            Self::Enable(it) => env.open().await?.enable(&it.slug).await.map(|()| it.confirm("enabled", out))?,
            Self::Disable(it) => env.open().await?.disable(&it.slug).await.map(|()| it.confirm("disabled", out))?,
            Self::Retire(it) => env.open().await?.retire(&it.slug).await.map(|()| it.confirm("retired", out))?,
            Self::Backup(backup) => backup.run(env, out).await?,
            Self::Move(command) => command.run(env, out).await?,
            Self::Mappings(mappings) => return mappings.run(&env.open().await?, out).await,
            Self::Report(report) => report.run(&env.open().await?).await?,
            Self::Release(release) => release.run(&env.open().await?, out).await?,
            Self::Erase(erase) => return erase.run(&env.open().await?, out).await,
            Self::Import(import) => import.run(out)?,
            Self::Tokens(tokens) => tokens.run(env, out).await?,
            Self::Keys(keys) => keys.run(env, out).await?,
            Self::Schema => {
                let kinds = env.builder(connector_sqlite::open_in_memory().await?).build().await?.kinds();
                let schema = manifest::json_schema(&kinds);
                output::write(if out.json { format!("{schema}\n") } else { format!("{schema:#}\n") });
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "connector", &mut script);
                output::write(script);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl Slug {
    fn confirm(&self, done: &str, out: Output) {
        out.result(&serde_json::json!({ "slug": self.slug, "outcome": done }), format_args!("{}: {done}", self.slug));
    }
}

fn done_if(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
