//! Compiles and runs the Rust in the README and the manual. The examples are beside this folder.

#[cfg(test)]
mod readme;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct Embedding;
