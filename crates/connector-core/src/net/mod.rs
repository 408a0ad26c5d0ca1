//! Outgoing HTTP, with the rules that every call obeys.
