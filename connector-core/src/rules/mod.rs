//! The pure decisions: they read no clock and do no I/O. A [`Store`](crate::Store) calls [`classify`].

mod backoff;
mod calls;
mod duplicates;
mod machine;
mod outage;
mod tombstones;
mod version;
mod wait;

pub(crate) use backoff::{Backoff, doubled};
pub(crate) use calls::{plan_calls, repeats_whole};
pub use duplicates::{Earlier, History, IntakePolicy, Redelivery, Verdict, classify};
pub(crate) use machine::{Blame, Change, Event, Standing, next};
pub(crate) use outage::{Outage, blame};
pub use tombstones::{TombstoneKeys, forget, names_of};
pub(crate) use tombstones::{is_alias, name_of_part};
pub(crate) use version::{has_newer_version, replaces};
pub(crate) use wait::{Now, Wait};
