//! The `connector` binary, run as its users run it.

mod commands;
mod support;
