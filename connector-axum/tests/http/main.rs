//! The routers, on real SQLite and sockets.

mod admin;
mod health;
mod practice_registry;
mod served;
mod webhook;
