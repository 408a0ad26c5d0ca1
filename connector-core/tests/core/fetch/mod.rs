//! Sources, and the runs that read them.

mod cases;
mod ends;
mod faults;
mod folder;
mod links;
mod listing;
mod members;
mod missing;
mod numbers;
mod odk;
mod paging;
mod positions;
mod queue;
mod rig;
mod runs;
mod samples;
mod versions;
mod worker;
