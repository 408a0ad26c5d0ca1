//! A private JSON tree that keeps the text of numbers, and the paths that run over it.

mod node;
mod parse;
mod path;
pub(crate) mod raw;
mod route;
mod write;

pub(crate) use node::Node;
pub(crate) use path::Path;
pub(crate) use route::Route;
pub(crate) use write::write_string;
