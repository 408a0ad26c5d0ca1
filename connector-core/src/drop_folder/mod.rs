//! A drop folder's files on disk, which the `folder` source takes, and erasure and retention delete.

mod archive;
mod files;

pub(crate) use archive::Archive;
pub(crate) use files::{FileState, Watched};

pub(crate) const DONE: &str = "done";
pub(crate) const REFUSED: &str = "refused";
pub(crate) const WATCHED: &str = "folder.watched";
