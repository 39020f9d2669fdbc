//! The lcov tracefile format.

mod read;
mod subtract;
mod write;

pub use read::{Function, Record, read};
pub use subtract::subtract;
pub use write::write;
