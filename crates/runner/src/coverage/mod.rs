//! Takes coverage from a fork.
