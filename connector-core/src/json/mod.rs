//! A private JSON tree that keeps the text of numbers, and the paths that run over it.

#[cfg(feature = "signing")]
pub(crate) mod canonical;
mod compare;
mod condition;
pub(crate) mod constant;
#[cfg(any(feature = "jmespath", feature = "signing"))]
pub(crate) mod float;
mod node;
mod parse;
mod path;
mod query;
pub(crate) mod raw;
mod route;
mod select;
mod write;

#[cfg(feature = "jmespath")]
pub(crate) use compare::compare_numbers;
pub(crate) use condition::{Condition, spell as spell_in_filter};
pub(crate) use node::{Case, Node};
pub(crate) use path::{Hop, Path, is_plain_name};
pub(crate) use route::Route;
pub(crate) use write::write_string;
