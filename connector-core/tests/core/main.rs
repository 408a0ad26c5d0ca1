//! The engine and its plugins, tested through the public surface on real SQLite and sockets.

mod deliverers;
mod engine;
mod fetch;
mod governed;
mod library;
mod mapping;
mod reading;
mod support;
mod trust;
mod withdrawals;
