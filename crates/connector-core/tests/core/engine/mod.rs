//! Receiving, delivering and replaying.
