//! A private JSON tree that keeps the text of numbers, and the paths that run over it.

mod node;
mod parse;
mod path;
mod write;

pub(crate) use node::Node;
pub(crate) use path::Path;
