//! The routers, on real SQLite and sockets.

mod health;
mod practice_registry;
mod served;
mod webhook;
