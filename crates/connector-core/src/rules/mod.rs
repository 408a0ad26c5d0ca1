//! The pure decisions: they read no clock and do no I/O. A [`Store`](crate::Store) calls [`classify`].

mod duplicates;
mod version;

pub use duplicates::{Earlier, History, IntakePolicy, Redelivery, Verdict, classify};
pub(crate) use version::is_newer;
