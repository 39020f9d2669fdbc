//! The lcov tracefile format.

mod write;

pub use write::write;
