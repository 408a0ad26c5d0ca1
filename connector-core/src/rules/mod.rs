//! The pure decisions: they read no clock and do no I/O. A [`Store`](crate::Store) calls [`classify`] and [`removals`].

mod backoff;
mod calls;
mod duplicates;
mod history;
mod machine;
mod outage;
mod rosters;
mod tombstones;
mod version;
mod wait;

pub(crate) use backoff::{Backoff, doubled};
pub(crate) use calls::{plan_calls, repeats_whole};
pub use duplicates::{IntakePolicy, Redelivery, Verdict, classify};
pub use history::{Earlier, History};
pub(crate) use machine::{Blame, Change, Event, Standing, next};
pub(crate) use outage::{Outage, blame};
pub use rosters::{Occasion, removals};
pub use tombstones::{TombstoneKeys, forget, names_of};
pub(crate) use tombstones::{is_alias, name_of_parent, name_of_part};
pub(crate) use version::{has_newer_version, replaces};
pub(crate) use wait::{Now, Wait};
