//! Reads the keys of a Redis server, and compares two readings.

mod compare;
mod connection;
mod keys;

pub use compare::compare;
pub use keys::{Databases, read};
