//! The `connector` command.

mod alerting;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod commands;
mod environment;
mod filter;
mod logging;
mod output;
mod server;

use std::process::ExitCode;

use clap::Parser;
use connector_core::ErrorKind;

use commands::Command;
use environment::Environment;
use logging::LogFormat;
use output::Output;

/// Takes records from webhooks, APIs and files, and delivers them to a registry with every one accounted for.
#[derive(Parser)]
#[command(name = "connector", version, after_help = "Exit status: 0 done, 1 failed, 2 wrong usage or settings.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, one value a line
    #[arg(long, global = true)]
    json: bool,
    /// How logs are written to standard error. CONNECTOR_LOG sets their level
    #[arg(long, global = true, env = "CONNECTOR_LOG_FORMAT", default_value = "text", hide_short_help = true)]
    log_format: LogFormat,
    #[command(flatten)]
    environment: Environment,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, json, log_format, environment } = Cli::parse();
    logging::start(log_format, command.is_long_running());
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::give_back_freed_memory();
    match command.run(&environment, Output { json }).await {
        Ok(status) => status,
        Err(error) => {
            error.to_string().lines().for_each(|line| output::note(format_args!("error: {line}")));
            ExitCode::from(if matches!(error.kind(), ErrorKind::Settings | ErrorKind::Invalid) { 2 } else { 1 })
        }
    }
}
