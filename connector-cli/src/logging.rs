use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

pub(crate) fn start(format: LogFormat, long_running: bool) {
    // A command that ends by itself prints its own outcome.
    let usual = if long_running { "warn,connector=info" } else { "error" };
    let filter = EnvFilter::try_from_env("CONNECTOR_LOG").unwrap_or_else(|_| usual.into());
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // Reporting a failed write would panic when standard error is on a full disk.
    let logs = logs.log_internal_errors(false);
    match format {
        LogFormat::Text => logs.with_ansi(std::io::stderr().is_terminal()).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
    // The usual hook prints the panic's message, which may quote a record.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "a panic; please report it");
    }));
}
