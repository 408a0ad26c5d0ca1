//! Sources, and the runs that read them.

mod cases;
mod faults;
mod folder;
mod listing;
mod odk;
mod paging;
mod property;
mod queue;
mod rig;
mod runs;
mod samples;
mod versions;
mod worker;
