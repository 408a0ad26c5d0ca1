//! Turns a payload into arrivals: split, opened, identified and digested.
