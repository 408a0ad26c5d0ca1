//! Write-only settings, and the references that stand for them.

mod value;

pub use value::Secret;
