//! The pure decisions: they read no clock and do no I/O. A [`Store`](crate::Store) calls [`classify`].

mod backoff;
mod calls;
mod duplicates;
mod machine;
mod version;

pub(crate) use backoff::{Backoff, doubled};
pub(crate) use calls::plan_calls;
pub use duplicates::{Earlier, History, IntakePolicy, Redelivery, Verdict, classify};
pub(crate) use machine::{Change, Event, Standing, next};
pub(crate) use version::{is_newer, replaces};
