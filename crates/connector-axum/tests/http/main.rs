//! The routers, on real SQLite and sockets.

mod health;
mod served;
mod webhook;
